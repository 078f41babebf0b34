//! Functions of a partition's rows in order.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::SortOptions;
use datafusion::common::{ScalarValue, resources_err};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::window::{StandardWindowExpr, WindowExpr};
use datafusion::physical_plan::windows::WindowUDFExpr;
use pulse_operators::function::Arguments;
use pulse_operators::ordered::{OrderedFunction, Partitions, constant_of};

use super::buckets::{Dealt, bucket_count, moved};
use super::held::{Held, Pieces, Results, Values, join, row_bytes};
use super::keys::{Key, plain};
use super::sort::{self, Word};
use super::workers::Workers;

/// What sorting a row and a function's own work take, beside copies of its columns.
const WORKING_BYTES: usize = 32;

#[derive(Debug)]
pub(super) struct OrderedCall {
    function: OrderedFunction,
    arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Argument {
    Constant(ScalarValue),
    /// A position among the operator's values. Arguments come before its keys.
    Value(usize),
}

impl OrderedCall {
    /// Nothing unless all of `calls` are of this kind.
    pub fn of_all(calls: &[Arc<dyn WindowExpr>], values: &mut Values) -> Result<Option<Vec<Self>>> {
        let function = |call: &Arc<dyn WindowExpr>| {
            let standard = call.as_any().downcast_ref::<StandardWindowExpr>()?;
            let declared = standard
                .get_standard_func_expr()
                .as_any()
                .downcast_ref::<WindowUDFExpr>()?;
            OrderedFunction::behind(declared.fun())
        };
        let Some(functions) = calls.iter().map(function).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut argument = |argument| match constant_of(&argument) {
            Some(constant) => Ok(Argument::Constant(constant)),
            None => values.add(&argument).map(Argument::Value),
        };
        let calls = calls.iter().zip(functions).map(|(call, function)| {
            let arguments = call
                .expressions()
                .into_iter()
                .map(&mut argument)
                .collect::<Result<_>>()?;
            Ok(Self {
                function,
                arguments,
            })
        });
        calls.collect::<Result<_>>().map(Some)
    }
}

/// The columns that are dealt out, and what each is for. The partition's keys come first.
struct Layout {
    are_codes: Vec<bool>,
    order_by: Vec<(usize, SortOptions)>,
    /// The column of each value that is an argument.
    arguments: Vec<usize>,
}

impl Layout {
    fn new(
        calls: &[OrderedCall],
        partition_by: &[usize],
        order_by: &[(usize, SortOptions)],
        values: &[Pieces],
    ) -> Result<(Self, Vec<Pieces>)> {
        let keys = |keys: &mut dyn Iterator<Item = (usize, Option<SortOptions>)>| {
            let keys = keys.map(|(value, order)| plain(&values[value], order));
            keys.collect::<Result<Vec<Vec<Key>>>>()
                .map(|keys| keys.concat())
        };
        let partition_by = keys(&mut partition_by.iter().map(|&value| (value, None)))?;
        let mut order_by = keys(&mut order_by.iter().map(|&(value, order)| (value, Some(order))))?;
        // The sort is stable, so it keeps the order that the rows came in for nothing.
        while order_by.pop_if(|key| key.is_in_order()).is_some() {}
        let are_codes = partition_by.iter().map(|key| key.is_code).collect();
        let mut columns: Vec<Pieces> = partition_by.into_iter().map(|key| key.pieces).collect();
        let mut add = |pieces: &Pieces| {
            let known = columns.iter().position(|known| {
                known
                    .iter()
                    .zip(pieces)
                    .all(|(one, other)| Arc::ptr_eq(one, other))
            });
            known.unwrap_or_else(|| {
                columns.push(pieces.clone());
                columns.len() - 1
            })
        };
        let order_by = order_by
            .iter()
            .map(|key| (add(&key.pieces), key.options))
            .collect();
        let read = calls
            .iter()
            .flat_map(|call| &call.arguments)
            .map(|argument| match argument {
                Argument::Constant(_) => 0,
                Argument::Value(value) => value + 1,
            });
        let arguments = values[..read.max().unwrap_or(0)].iter().map(add).collect();
        Ok((
            Self {
                are_codes,
                order_by,
                arguments,
            },
            columns,
        ))
    }

    /// Each call's results for one bucket, in the order that its rows came in.
    fn evaluate(
        &self,
        calls: &[OrderedCall],
        columns: &[ArrayRef],
        rows: usize,
        workers: &Workers,
    ) -> Result<Vec<ArrayRef>> {
        let partition_keys = columns[..self.are_codes.len()].iter();
        let mut words: Vec<Word> = partition_keys
            .flat_map(|key| sort::words(key, SortOptions::default()))
            .collect();
        let partition_words = words.len();
        words.extend(
            self.order_by
                .iter()
                .flat_map(|&(key, options)| sort::words(&columns[key], options)),
        );
        workers.check_wanted()?;
        let order = sort::order(&words, workers)?;
        let bounds = sort::bounds(&words[..partition_words], order.as_deref(), rows);
        drop(words);
        let places = order.as_deref().map(sort::inverse).map(UInt32Array::from);
        let order = order.map(UInt32Array::from);
        let sorted = self
            .arguments
            .iter()
            .map(|&column| moved(columns[column].clone(), order.as_ref()));
        let sorted = sorted.collect::<Result<Vec<_>>>()?;
        let partitions = Partitions {
            bounds: &bounds,
            is_abandoned: &|| workers.is_abandoned(),
        };
        let argument = |argument: &Argument| match argument {
            Argument::Constant(constant) => ColumnarValue::Scalar(constant.clone()),
            Argument::Value(value) => ColumnarValue::Array(sorted[*value].clone()),
        };
        let evaluate = |call: &OrderedCall| {
            workers.check_wanted()?;
            let arguments = Arguments {
                values: call.arguments.iter().map(argument).collect(),
                rows,
            };
            let results = (call.function.run)(&arguments, &partitions)?;
            workers.memory().try_grow(rows * row_bytes(&results))?;
            moved(results, places.as_ref())
        };
        calls.iter().map(evaluate).collect()
    }
}

pub(super) async fn compute(
    calls: Arc<[OrderedCall]>,
    partition_by: &[usize],
    order_by: &[(usize, SortOptions)],
    Held { values, lengths }: Held,
    workers: &Workers,
) -> Result<Results> {
    let (layout, columns) = Layout::new(&calls, partition_by, order_by, &values)?;
    let (layout, rows) = (Arc::new(layout), lengths.iter().sum());
    let buckets = if partition_by.is_empty() {
        1
    } else {
        bucket_count(rows)
    };
    let width: usize = columns.iter().map(|pieces| row_bytes(&pieces[0])).sum();
    let copies = workers.memory().new_empty();
    if buckets > 1 {
        copies.try_grow(rows * width)?;
        workers.memory().try_grow(rows * size_of::<u32>())?;
    }
    let of_batch = |(batch, &rows): (usize, &usize)| {
        (
            columns.iter().map(|pieces| pieces[batch].clone()).collect(),
            rows,
        )
    };
    let batches = lengths.iter().enumerate().map(of_batch).collect();
    let are_codes = layout.are_codes.clone();
    let deal = move |_: &Workers, (columns, rows)| Dealt::new(columns, &are_codes, rows, buckets);
    let dealt = Arc::new(workers.map(batches, deal).await?);

    let (batches, call_count) = (dealt.clone(), calls.len());
    let evaluate = move |workers: &Workers, bucket| {
        let mut starts = vec![0];
        starts.extend(batches.iter().scan(0, |end, batch| {
            *end += batch.rows(bucket).len();
            Some(*end)
        }));
        let rows = starts[batches.len()];
        if rows == 0 {
            return Ok((starts, Vec::new()));
        }
        if rows > i32::MAX as usize {
            return resources_err!("a window's partition has too many rows");
        }
        let working = workers.memory().new_empty();
        working.try_grow(rows * (2 * width + WORKING_BYTES))?;
        let column = |column: usize| {
            let pieces = batches
                .iter()
                .map(|batch| (&batch.columns[column], batch.rows(bucket)));
            join(
                pieces
                    .filter(|(_, rows)| !rows.is_empty())
                    .map(|(values, rows)| values.slice(rows.start, rows.len())),
            )
        };
        let columns = (0..batches[0].columns.len())
            .map(column)
            .collect::<Result<Vec<_>>>()?;
        Ok((starts, layout.evaluate(&calls, &columns, rows, workers)?))
    };
    let evaluated = workers.map((0..buckets).collect(), evaluate).await?;

    let places: Vec<_> = dealt.iter().map(|batch| batch.places.clone()).collect();
    Ok(Box::new(move |batch| {
        let results = |call: usize| {
            let buckets = evaluated
                .iter()
                .filter(|(starts, _)| starts[batch] < starts[batch + 1]);
            let pieces = buckets.map(|(starts, results)| {
                results[call].slice(starts[batch], starts[batch + 1] - starts[batch])
            });
            moved(join(pieces)?, places[batch].as_ref())
        };
        (0..call_count).map(results).collect()
    }))
}
