//! Filters: each lowers to a predicate, and a record passes where that is true.

mod expression;
mod sets;
mod values;

use std::sync::LazyLock;

use datafusion_expr::Expr;

use crate::{Family, Operator};

type Filter = Operator<Expr>;

pub static FILTERS: LazyLock<Family<Expr>> = LazyLock::new(|| Family {
    list: "filterers",
    keys: &[],
    operators: vec![
        values::include(),
        values::exclude(),
        values::range(),
        values::null(),
        values::is_true(),
        values::is_false(),
        values::date_ranges(),
        expression::expression(),
        sets::contains_any(),
        sets::contains_all(),
        sets::contains_none(),
        sets::equals(),
    ],
    unsupported: &[],
});
