//! The dense aggregate and the top-N give the rows that the stock operators and a plain loop do.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, UInt32Type};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::memory_pool::UnboundedMemoryPool;
use datafusion::logical_expr::{LogicalPlanBuilder, ident, lit};
use datafusion::physical_plan::displayable;
use proptest::prelude::*;
use pulse_operators::summary::{Moment, QuantilePart, Rank, Scaling, Summary};
use pulse_tests::{scramble, seeded};

use super::*;

/// Enough that a grid just too large to be direct is still worth having.
const BATCH_ROWS: u64 = 2500;

#[derive(Clone, Debug)]
struct Key {
    data_type: DataType,
    /// A few values give a direct index, 18,000 an indirect one, and more a hashed one.
    span: u64,
    /// Rising or falling keys outgrow the index with each batch.
    drift: i64,
    /// In tenths of the rows of each batch in turn.
    nulls: [u64; 2],
}

impl Key {
    fn any() -> impl Strategy<Value = Self> {
        use DataType::*;
        let types = vec![
            UInt64,
            Int32,
            Date32,
            Int64,
            Float64,
            Boolean,
            pulse_format::label_type(),
        ];
        (
            prop::sample::select(types),
            prop::sample::select(vec![1, 7, 7, 18_000, 18_000, 1 << 28]),
            -1..=1i64,
            prop::sample::select(vec![[0, 0], [0, 2], [3, 0], [10, 1], [10, 10]]),
        )
            .prop_map(|(data_type, span, drift, nulls)| Self {
                data_type,
                span,
                drift,
                nulls,
            })
    }

    fn column(&self, batch: u64, seed: u64) -> ArrayRef {
        let least = if self.data_type == DataType::UInt64 {
            1 << 40
        } else {
            -3
        };
        let span = if self.data_type == DataType::Date32 {
            self.span.min(1 << 20)
        } else {
            self.span
        };
        let value = |draw: u64| {
            // At most 50 values in a batch, so that groups have several rows.
            let offset = scramble(draw % 50) % span;
            let value = least + self.drift * (batch * span) as i64 + offset as i64;
            (scramble(draw) % 10 >= self.nulls[batch as usize % 2]).then_some(value)
        };
        let values: Int64Array = draws(batch, seed).map(value).collect();
        match &self.data_type {
            // Each batch gets a dictionary of its own.
            DataType::Dictionary(..) => {
                let labels = cast(&values, &DataType::Utf8).unwrap();
                Arc::new(
                    labels
                        .as_string::<i32>()
                        .iter()
                        .collect::<DictionaryArray<UInt32Type>>(),
                )
            }
            DataType::Boolean => {
                Arc::new(BooleanArray::from_unary(&values, |value| value % 2 == 0))
            }
            data_type => cast(&values, data_type).unwrap(),
        }
    }
}

fn draws(batch: u64, seed: u64) -> impl Iterator<Item = u64> {
    (0..BATCH_ROWS).map(move |row| scramble(scramble(seed) ^ (batch * BATCH_ROWS + row)))
}

/// Four batches of `x`, which has nulls, `dial`, from 0 to 99, and then the keys.
fn batches(keys: &[Key], seed: u64) -> Vec<RecordBatch> {
    let batch = |batch| {
        let x = draws(batch, seed).map(|draw| (draw % 7 > 0).then_some((draw % 40) as f64 / 4.0));
        let dial = draws(batch, seed + 1).map(|draw| draw % 100);
        let columns: [ArrayRef; 2] = [
            Arc::new(x.collect::<Float64Array>()),
            Arc::new(dial.collect::<UInt64Array>()),
        ];
        let keys = keys
            .iter()
            .zip(seed + 2..)
            .map(|(key, seed)| key.column(batch, seed));
        let columns = ["x", "dial", "a", "b"]
            .into_iter()
            .zip(columns.into_iter().chain(keys));
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
            .unwrap()
    };
    (0..4).map(batch).collect()
}

fn scan(batches: &[RecordBatch], partitions: usize) -> LogicalPlanBuilder {
    let parts = batches
        .chunks(batches.len().div_ceil(partitions))
        .map(<[_]>::to_vec);
    let table = MemTable::try_new(batches[0].schema(), parts.collect()).unwrap();
    LogicalPlanBuilder::scan("records", provider_as_source(Arc::new(table)), None).unwrap()
}

/// Every cell as text, with null as the empty string.
fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let row = |batch: &RecordBatch, row| {
        let columns = batch.columns().iter();
        columns
            .map(|column| array_value_to_string(column, row).unwrap())
            .collect()
    };
    let rows = batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index)));
    rows.collect()
}

/// The rows of `plan`, and whether our operator of that `name` had a part in them.
fn run(session: &SessionState, plan: LogicalPlanBuilder, name: &str) -> (Vec<Vec<String>>, bool) {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let plan = session
            .create_physical_plan(&plan.build().unwrap())
            .await
            .unwrap();
        let is_used = displayable(&*plan).indent(false).to_string().contains(name);
        let batches = datafusion::physical_plan::collect(plan, session.task_ctx()).await;
        (cells(&batches.unwrap()), is_used)
    })
}

fn runner(partitions: usize) -> Runner {
    Runner::new(
        Arc::new(UnboundedMemoryPool::default()),
        partitions,
        Limits::default(),
    )
    .unwrap()
}

fn figures() -> Vec<datafusion::logical_expr::Expr> {
    let of = |summary: Summary| summary.of([ident("x")]);
    let median = Summary::Rank(Rank::Quantile(QuantilePart::Value, Scaling::None));
    let figures = [
        Summary::count_rows(),
        pulse_operators::aggregate::count_where(Some(ident("x").is_null())),
        of(Summary::Total),
        of(Summary::Minimum),
        of(Summary::Moment(Moment::PopulationVariance)),
        median.of([ident("x"), lit(0.5)]),
        of(Summary::Rank(Rank::DistinctCount)),
    ];
    let named = figures.into_iter().enumerate();
    named
        .map(|(index, figure)| figure.alias(index.to_string()))
        .collect()
}

/// What [`figures`] asks for.
fn naive_figures(values: &[Option<f64>]) -> [Option<f64>; 7] {
    let mut present: Vec<f64> = values.iter().flatten().copied().collect();
    present.sort_by(f64::total_cmp);
    let (count, sum) = (present.len(), present.iter().sum::<f64>());
    let squares = present
        .iter()
        .map(|value| (value - sum / count as f64).powi(2));
    [
        Some(values.len() as f64),
        Some((values.len() - count) as f64),
        Some(sum),
        present.first().copied(),
        (count > 0).then(|| squares.sum::<f64>() / count as f64),
        (count > 0).then(|| (present[(count - 1) / 2] + present[count / 2]) / 2.0),
        Some(present.chunk_by(f64::eq).count() as f64),
    ]
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn both_aggregates_agree_with_a_plain_loop(
        keys in prop::collection::vec(Key::any(), 0..=2),
        // No row, a sparse mask, a dense one, and every row.
        below in prop::sample::select(vec![0u64, 2, 60, 60, 100]),
        partitions in 1..=2usize,
        seed in 0..1000u64,
        // Without the count of rows, the table must note for itself which cells are occupied.
        skipped in 0..=1usize,
    ) {
        let batches = batches(&keys, seed);
        let mut expected: BTreeMap<Vec<String>, Vec<Option<f64>>> = BTreeMap::new();
        if keys.is_empty() {
            expected.insert(Vec::new(), Vec::new());
        }
        for row in cells(&batches).into_iter().filter(|row| row[1].parse::<u64>().unwrap() < below) {
            expected.entry(row[2..].to_vec()).or_default().push(row[0].parse().ok());
        }
        let plan = scan(&batches, partitions).filter(ident("dial").lt(lit(below))).unwrap();
        let plan = plan.aggregate(["a", "b"].map(ident).into_iter().take(keys.len()), figures().split_off(skipped)).unwrap();
        let runner = runner(partitions);
        for (session, is_dense) in [(&runner.fast, true), (&runner.spilling, false)] {
            let (mut rows, is_used) = run(session, plan.clone(), "DenseAggregateExec");
            prop_assert_eq!(is_used, is_dense);
            prop_assert_eq!(rows.len(), expected.len(), "dense: {}", is_dense);
            rows.sort();
            for (row, (key, values)) in rows.iter().zip(&expected) {
                prop_assert_eq!(&row[..keys.len()], key);
                for (cell, figure) in row[keys.len()..].iter().zip(naive_figures(values).into_iter().skip(skipped)) {
                    let is_same = figure.map_or(cell.is_empty(), |figure| {
                        cell.parse().is_ok_and(|found: f64| (found - figure).abs() <= 1e-12 * figure.max(1.0))
                    });
                    prop_assert!(is_same, "dense: {is_dense}, {figure:?} in {row:?}");
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_top_rows_are_the_start_of_the_full_sort(
        key in Key::any(),
        ascends: [bool; 2],
        fetch in prop::sample::select(vec![1, 10, 1500, 3000, 15_000]),
        partitions in 1..=2usize,
    ) {
        let order = [("a", ascends[0]), ("x", ascends[1]), ("dial", true)];
        let order = order.map(|(name, ascends)| ident(name).sort(ascends, false));
        let sorted = scan(&batches(&[key], 0), partitions).sort(order).unwrap();
        let session = &runner(partitions).fast;
        let (mut all, is_used) = run(session, sorted.clone(), "TopRowsExec");
        prop_assert!(!is_used);
        all.truncate(fetch);
        prop_assert!(run(session, sorted.limit(0, Some(fetch)).unwrap(), "TopRowsExec") == (all, true));
    }
}
