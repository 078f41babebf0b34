//! Evaluates an expression of one category once for each label, instead of once for each row.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, RecordBatch, UInt32Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Field, FieldRef, Schema, UInt32Type};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, IsNotNullExpr, IsNullExpr};
use datafusion::physical_expr::utils::collect_columns;
use parking_lot::Mutex;
use pulse_format::label_type;
use pulse_operators::function::pack_bits;
use pulse_operators::is_same_dictionary;

use super::operator::Expression;

/// Wraps each largest part of `expression` that depends on one category alone.
pub(super) fn on_dictionaries(expression: &Expression, schema: &Schema) -> Result<Expression> {
    let rewritten = expression.clone().transform_down(|part| {
        let columns = collect_columns(&part);
        let is_label = |column: &Column| *schema.field(column.index()).data_type() == label_type();
        let is_free = part.is::<Column>() || part.is::<IsNullExpr>() || part.is::<IsNotNullExpr>();
        match columns.iter().next() {
            _ if part.is::<OnDictionary>() || !columns.iter().any(is_label) => {
                Ok(Transformed::new(part, false, TreeNodeRecursion::Jump))
            }
            Some(column) if columns.len() == 1 && !is_free => {
                let wrapped = OnDictionary::new(column.clone(), part, schema)?;
                Ok(Transformed::new(
                    Arc::new(wrapped) as _,
                    true,
                    TreeNodeRecursion::Jump,
                ))
            }
            _ => Ok(Transformed::no(part)),
        }
    });
    Ok(rewritten?.data)
}

#[derive(Debug)]
struct OnDictionary {
    column: Expression,
    /// Over a batch whose only column is the category.
    of_label: Expression,
    field: FieldRef,
    memo: Arc<Mutex<Option<Memo>>>,
}

#[derive(Debug)]
struct Memo {
    dictionary: ArrayRef,
    rows_seen: usize,
    results: Option<Arc<Results>>,
}

/// The result for each label, and last for null.
#[derive(Debug)]
struct Results {
    values: ArrayRef,
    /// Of a predicate that no label makes null: a byte is quicker to look up than a bit.
    truths: Option<Vec<bool>>,
}

impl OnDictionary {
    fn new(column: Column, expression: Expression, schema: &Schema) -> Result<Self> {
        let field = expression.return_field(schema)?;
        let only: Expression = Arc::new(Column::new(column.name(), 0));
        let of_label = expression.transform_up(|part| {
            Ok(if part.is::<Column>() {
                Transformed::yes(only.clone())
            } else {
                Transformed::no(part)
            })
        });
        Ok(Self {
            column: Arc::new(column),
            of_label: of_label?.data,
            field,
            memo: Arc::default(),
        })
    }

    fn evaluate_on(&self, keys: UInt32Array, labels: ArrayRef) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::new(vec![Field::new("label", label_type(), true)]));
        let batch = RecordBatch::try_new(
            schema,
            vec![Arc::new(DictionaryArray::try_new(keys, labels)?)],
        )?;
        self.of_label.evaluate(&batch)?.into_array(batch.num_rows())
    }

    /// Absent while the dictionary is much longer than the rows met with it, or if some label
    /// fails the expression: no row may hold that label.
    fn results(&self, dictionary: &ArrayRef, rows: usize) -> Option<Arc<Results>> {
        let mut guard = self.memo.lock();
        guard.take_if(|memo| !is_same_dictionary(&memo.dictionary, dictionary));
        let memo = guard.get_or_insert_with(|| Memo {
            dictionary: dictionary.clone(),
            rows_seen: 0,
            results: None,
        });
        memo.rows_seen += rows;
        if memo.results.is_none() && dictionary.len() <= 4 * memo.rows_seen {
            let keys = (0..dictionary.len() as u32)
                .map(Some)
                .chain([None])
                .collect();
            let Ok(values) = self.evaluate_on(keys, dictionary.clone()) else {
                memo.rows_seen = 0;
                return None;
            };
            let truths = values
                .as_boolean_opt()
                .filter(|truths| truths.slice(0, dictionary.len()).null_count() == 0);
            memo.results = Some(Arc::new(Results {
                truths: truths.map(|truths| truths.values().iter().collect()),
                values,
            }));
        }
        memo.results.clone()
    }
}

impl Results {
    fn gather(&self, keys: &UInt32Array) -> Result<ArrayRef> {
        let of_null = self.values.len() - 1;
        let Some(truths) = &self.truths else {
            let keys = match keys.nulls() {
                Some(_)
                    if !self
                        .values
                        .logical_nulls()
                        .is_some_and(|nulls| nulls.is_null(of_null)) =>
                {
                    &UInt32Array::from_iter_values(
                        keys.iter().map(|key| key.unwrap_or(of_null as u32)),
                    )
                }
                _ => keys,
            };
            return Ok(take(&self.values, keys, None)?);
        };
        let truths = truths.as_slice();
        let values = match truths.len() {
            // A few labels' results fit in a register, where looking one up vectorises.
            ..=32 => {
                let bits = truths
                    .iter()
                    .rev()
                    .fold(0u32, |bits, &truth| bits << 1 | u32::from(truth));
                pack_bits(keys.values(), move |code| bits.wrapping_shr(code) & 1 == 1)
            }
            // A byte cannot be out of this table's bounds.
            33..=256 => {
                let mut table = [false; 256];
                table[..truths.len()].copy_from_slice(truths);
                pack_bits(keys.values(), move |code| table[usize::from(code as u8)])
            }
            _ => pack_bits(keys.values(), move |code| {
                truths.get(code as usize) == Some(&true)
            }),
        };
        Ok(Arc::new(match keys.nulls() {
            Some(nulls) if self.values.is_null(of_null) => {
                BooleanArray::new(values, Some(nulls.clone()))
            }
            Some(nulls) if truths[of_null] => BooleanArray::new(&values | &!nulls.inner(), None),
            Some(nulls) => BooleanArray::new(&values & nulls.inner(), None),
            None => BooleanArray::new(values, None),
        }))
    }
}

impl PhysicalExpr for OnDictionary {
    fn return_field(&self, _: &Schema) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let labels = self.column.evaluate(batch)?.into_array(batch.num_rows())?;
        let labels = labels.as_dictionary::<UInt32Type>();
        let result = match self.results(labels.values(), labels.len()) {
            Some(results) => results.gather(labels.keys())?,
            None => {
                let own =
                    UInt32Array::new((0..labels.len() as u32).collect(), labels.nulls().cloned());
                self.evaluate_on(own, take(labels.values(), labels.keys(), None)?)?
            }
        };
        Ok(result.into())
    }

    fn children(&self) -> Vec<&Expression> {
        vec![&self.column]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expression>) -> Result<Expression> {
        let (of_label, field, memo) =
            (self.of_label.clone(), self.field.clone(), self.memo.clone());
        Ok(Arc::new(Self {
            column: children.swap_remove(0),
            of_label,
            field,
            memo,
        }))
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.of_label.fmt_sql(formatter)
    }
}

impl fmt::Display for OnDictionary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "per_label({})", self.of_label)
    }
}

impl PartialEq for OnDictionary {
    fn eq(&self, other: &Self) -> bool {
        (&self.column, &self.of_label) == (&other.column, &other.of_label)
    }
}

impl Eq for OnDictionary {}

impl Hash for OnDictionary {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.column, &self.of_label).hash(state);
    }
}
