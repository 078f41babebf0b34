//! Groupers. Each lowers to a key that sorts in the grouper's order and is cheap to group by;
//! the key's text is spelt only for the rows of the answer.

mod dates;
mod numbers;
mod quantile;
mod values;

use std::sync::LazyLock;

use datafusion_expr::Expr;
use serde_json::{Map, Value};

use crate::{Column, Family, Kind, Operator, Slot};

type Grouper = Operator<Grouping>;
type Object = Map<String, Value>;
type OfKey<T> = Box<dyn Fn(Expr) -> T + Send + Sync>;

pub struct Grouping {
    pub key: Expr,
    pub can_be_null: bool,
    /// The key is a list, and a record joins one group for each of its items.
    pub fans_out: bool,
    /// The key is a window function, to be partitioned by the keys before it.
    pub fits_within: bool,
    pub text: OfKey<Expr>,
    /// The texts to keep, in the order to give them.
    pub include: Option<Vec<String>>,
    /// What the components say of a bucket after its `key` and `count`, given the key's column.
    pub bucket: OfKey<Vec<(&'static str, Expr)>>,
    /// Turns those buckets, in order, into the grouper's components.
    pub components: Box<dyn Fn(Vec<Object>) -> Value + Send + Sync>,
}

impl Grouping {
    fn new(
        key: Expr,
        can_be_null: bool,
        text: impl Fn(Expr) -> Expr + Send + Sync + 'static,
    ) -> Self {
        Self {
            key,
            can_be_null,
            fans_out: false,
            fits_within: false,
            text: Box::new(text),
            include: None,
            bucket: Box::new(|_| Vec::new()),
            components: Box::new(|_| Value::Null),
        }
    }

    fn bucket(
        self,
        bucket: impl Fn(Expr) -> Vec<(&'static str, Expr)> + Send + Sync + 'static,
    ) -> Self {
        Self {
            bucket: Box::new(bucket),
            ..self
        }
    }

    fn components(self, components: impl Fn(Vec<Object>) -> Value + Send + Sync + 'static) -> Self {
        Self {
            components: Box::new(components),
            ..self
        }
    }
}

fn with_labels(mut buckets: Vec<Object>) -> Vec<Object> {
    for bucket in &mut buckets {
        bucket.insert("label".into(), bucket["key"].clone());
    }
    buckets
}

pub static GROUPERS: LazyLock<Family<Grouping>> = LazyLock::new(|| Family {
    list: "groups",
    keys: &["nulls"],
    operators: vec![
        values::category(),
        numbers::range(),
        numbers::rounded(),
        quantile::quantile(),
        numbers::numeric_ranges(),
        dates::date(),
        dates::date_ranges(),
        values::set_value(),
        values::set_per_element(),
    ],
    unsupported: &["GROUP_KMEANS"],
});

/// Fills in the grouper that a column gets when its slot names none.
pub fn apply_default(slot: &mut Slot, column: &Column) {
    let name = match column.kind() {
        Kind::Integer | Kind::Float | Kind::Decimal => {
            slot.interval.get_or_insert(10.0);
            "GROUP_RANGE"
        }
        Kind::Date | Kind::DateTime => {
            slot.params
                .get_or_insert_default()
                .entry("component")
                .or_insert("day".into());
            "GROUP_DATE"
        }
        Kind::Category | Kind::Boolean => "GROUP_CATEGORY",
        Kind::Set => "GROUP_SET_PER_ELEMENT",
        Kind::Vector | Kind::Object => return,
    };
    slot.operator = Some(name.into());
}
