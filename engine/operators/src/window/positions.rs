//! Windows that number the rows.

use arrow::datatypes::DataType;
use datafusion_expr::lit;
use pulse_diagnostics::Result;

use super::{order, ordered, tied_order};
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::ordered::OrderedFunction;
use crate::ordered::ranks::{DENSE_RANK, ROW_POSITION, SPARSE_RANK};
use crate::{Derivation, Input};

pub(super) fn row_number() -> Deriver {
    ordered(
        "WIN_ROW_NUMBER",
        "1, 2, 3 and so on, with ties in the order of the rows.",
    )
    .lowers(|input, NoParams {}| {
        let position = order(input)?.call(ROW_POSITION, [lit(1u8)]);
        Ok(Derivation::one(
            input.slot.output_name(),
            DataType::UInt32,
            position,
        ))
    })
}

fn ranked(input: &Input, function: OrderedFunction) -> Result<Derivation> {
    let over = tied_order(input)?;
    let rank = over.call(function, over.order_by.iter().map(|key| key.expr.clone()));
    Ok(Derivation::one(
        input.slot.output_name(),
        DataType::UInt32,
        rank,
    ))
}

pub(super) fn rank() -> Deriver {
    ordered(
        "WIN_RANK",
        "Ties share a rank and leave a gap: 1, 2, 2, 4. Nulls rank last.",
    )
    .lowers(|input, NoParams {}| ranked(input, SPARSE_RANK))
}

pub(super) fn dense_rank() -> Deriver {
    ordered(
        "WIN_DENSE_RANK",
        "Ties share a rank and leave no gap: 1, 2, 2, 3. Nulls rank last.",
    )
    .lowers(|input, NoParams {}| ranked(input, DENSE_RANK))
}
