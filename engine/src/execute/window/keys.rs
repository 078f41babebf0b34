//! Keys of any scalar type as integers and floats, which are cheap to compare and to move.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::compute::{SortOptions, cast, rank, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type, UInt64Type};
use datafusion::error::Result;
use pulse_format::label_type;
use pulse_operators::LabelCoder;
use pulse_operators::summary::sort_keys;

use super::held::Pieces;

#[derive(Clone)]
pub(super) struct Key {
    pub pieces: Pieces,
    pub options: SortOptions,
    /// Its values are the codes of labels, and so are dense.
    pub is_code: bool,
}

pub(super) fn is_plain(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Boolean
            | UInt8
            | UInt16
            | UInt32
            | UInt64
            | Int32
            | Int64
            | Float32
            | Float64
            | Date32
            | Timestamp(..)
            | Decimal128(..)
            | Utf8
    ) || *data_type == label_type()
}

/// One key, or two for long decimals. Without `order`, only which values are equal is kept.
pub(super) fn plain(pieces: &Pieces, order: Option<SortOptions>) -> Result<Vec<Key>> {
    let key = |pieces| Key {
        pieces,
        options: order.unwrap_or_default(),
        is_code: false,
    };
    let each = |map: &dyn Fn(&ArrayRef) -> ArrayRef| key(pieces.iter().map(map).collect());
    Ok(match pieces[0].data_type() {
        DataType::Boolean => {
            let numbers = pieces
                .iter()
                .map(|truths| Ok(cast(truths, &DataType::UInt8)?));
            vec![key(numbers.collect::<Result<_>>()?)]
        }
        DataType::Dictionary(..) | DataType::Utf8 => {
            vec![Key {
                is_code: true,
                ..key(codes(pieces, order.is_some())?)
            }]
        }
        DataType::Decimal128(..) => {
            let decimals = |piece: &ArrayRef| piece.as_primitive::<Decimal128Type>().clone();
            let is_short = |piece| {
                decimals(piece)
                    .values()
                    .iter()
                    .all(|&digits| i64::try_from(digits).is_ok())
            };
            let signed = |shift| {
                each(&|piece| {
                    Arc::new(
                        decimals(piece).unary::<_, Int64Type>(|digits| (digits >> shift) as i64),
                    )
                })
            };
            if pieces.iter().all(is_short) {
                vec![signed(0)]
            } else {
                let low = each(&|piece| {
                    Arc::new(decimals(piece).unary::<_, UInt64Type>(|digits| digits as u64))
                });
                vec![signed(64), low]
            }
        }
        _ => vec![key(pieces.clone())],
    })
}

fn codes(pieces: &Pieces, are_ordered: bool) -> Result<Pieces> {
    let mut coder = LabelCoder::default();
    let encode = |labels| Ok(Arc::new(coder.encode(&cast(labels, &label_type())?)) as ArrayRef);
    let codes: Pieces = pieces
        .iter()
        .map(AsRef::as_ref)
        .map(encode)
        .collect::<Result<_>>()?;
    if !are_ordered || coder.is_empty() {
        return Ok(codes);
    }
    let ranks = UInt32Array::from(rank(&coder.labels(), None)?);
    codes
        .iter()
        .map(|codes| Ok(take(&ranks, codes, None)?))
        .collect()
}

/// Replaces `words` with numbers that order as the values of a plain key do.
pub(super) fn encode(key: &dyn Array, descending: bool, words: &mut Vec<u64>) {
    sort_keys(key, &mut LabelCoder::default(), words);
    if descending {
        words.iter_mut().for_each(|word| *word = !*word);
    }
}

impl Key {
    /// Whether the rows are in this key's order as they stand. With a null, they count as not.
    pub fn is_in_order(&self) -> bool {
        let (mut words, mut last) = (Vec::new(), 0);
        self.pieces.iter().all(|piece| {
            encode(piece, self.options.descending, &mut words);
            let follows = std::mem::replace(&mut last, words[words.len() - 1]) <= words[0];
            follows && piece.null_count() == 0 && words.is_sorted()
        })
    }
}
