use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, Float32Type, UInt32Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result as Run};
use datafusion_expr::{Expr, WindowFunctionDefinition, lit};
use datafusion_physical_expr::aggregate::AggregateExprBuilder;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Schema, label_type};
use pulse_operators::formula::{Site, compile};
use pulse_operators::{Column, RangeTable, Scope, Settings};
use serde_json::{from_value, json};

pub const ATTRIBUTE: Site = Site::Attribute { weight: None };
const REGIONS: [&str; 3] = ["North", "South-East", "Østland"];
const TAGS: [&str; 3] = ["sale", "gift", "new"];

fn labels(codes: UInt32Array, labels: [&str; 3]) -> ArrayRef {
    Arc::new(DictionaryArray::<UInt32Type>::new(
        codes,
        Arc::new(StringArray::from(labels.to_vec())),
    ))
}

fn decimals(digits: [Option<i128>; 4], scale: i8) -> ArrayRef {
    Arc::new(
        Decimal128Array::from(digits.to_vec())
            .with_precision_and_scale(38, scale)
            .unwrap(),
    )
}

pub fn batch() -> RecordBatch {
    let item = Arc::new(Field::new_list_field(label_type(), true));
    let members = labels(vec![0, 1, 2].into(), TAGS);
    let tags = ListArray::new(
        item,
        OffsetBuffer::from_lengths([2, 1, 0, 0]),
        members,
        Some(vec![true, true, true, false].into()),
    );
    let vectors = [
        Some([3.0, 4.0, f32::NAN]),
        Some([1.0, 2.0, 3.0]),
        Some([f32::NAN; 3]),
        None,
    ];
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(
        vectors.map(|row| row.map(|row| row.map(Some))),
        3,
    );
    // 2025-03-09, a Sunday, and the day after; the first time is 23:30 on that Sunday.
    let times = TimestampSecondArray::from(vec![
        Some(1_741_563_000),
        Some(1_741_564_800),
        Some(-1),
        None,
    ]);
    let columns: [(&str, ArrayRef); 13] = [
        (
            "n",
            Arc::new(UInt8Array::from(vec![Some(7), Some(2), Some(0), None])),
        ),
        ("wide", Arc::new(UInt32Array::from(vec![u32::MAX, 1, 2, 3]))),
        (
            "id",
            Arc::new(UInt64Array::from(vec![
                Some((1 << 53) + 1),
                Some(1 << 53),
                Some(5),
                None,
            ])),
        ),
        (
            "x",
            Arc::new(Float64Array::from(vec![
                Some(2.5),
                Some(-1.5),
                Some(f64::NAN),
                None,
            ])),
        ),
        (
            "unit price",
            Arc::new(Float32Array::from(vec![0.1, 0.5, -0.0, 4.0])),
        ),
        (
            "paid",
            Arc::new(BooleanArray::from(vec![
                Some(true),
                Some(false),
                Some(true),
                None,
            ])),
        ),
        ("fee", decimals([Some(250), Some(-350), Some(10), None], 2)),
        (
            "huge",
            decimals([Some(10i128.pow(37)), Some(10), Some(20), None], 1),
        ),
        (
            "day",
            Arc::new(Date32Array::from(vec![
                Some(20_156),
                Some(20_157),
                Some(-1),
                None,
            ])),
        ),
        ("time", Arc::new(times.with_timezone("UTC"))),
        (
            "region",
            labels(vec![Some(0), Some(1), Some(2), None].into(), REGIONS),
        ),
        ("tags", Arc::new(tags)),
        ("v", Arc::new(vectors)),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn scope() -> Scope {
    let sizes = json!([{"label": "low", "end": 2}, {"label": "mid", "start": 2, "end": 5}]);
    let settings = Settings {
        time_zone: Some(chrono_tz::Europe::Oslo),
        params: from_value(
            json!({"rate": 0.1, "places": ["North"], "key": 9_007_199_254_740_993u64}),
        )
        .unwrap(),
        range_tables: Arc::new(
            [(
                "sizes".to_owned(),
                RangeTable::new(from_value(sizes).unwrap()).unwrap(),
            )]
            .into(),
        ),
        ..Settings::default()
    };
    let mut scope = Scope::new(Arc::new(Schema::default()), settings);
    for field in batch().schema().fields() {
        let labels = match field.name().as_str() {
            "region" => Some(REGIONS.into_iter().collect()),
            "tags" => Some(TAGS.into_iter().collect()),
            _ => None,
        };
        scope
            .add(Column {
                labels,
                ..Column::derived(field.name(), field.data_type().clone())
            })
            .unwrap();
    }
    scope
}

fn physical(expr: &Expr, batch: &RecordBatch) -> Run<Arc<dyn PhysicalExpr>> {
    create_physical_expr(
        expr,
        &DFSchema::try_from(batch.schema())?,
        &Default::default(),
        &Default::default(),
    )
}

fn evaluate(expr: &Expr, batch: &RecordBatch) -> Run<ArrayRef> {
    physical(expr, batch)?
        .evaluate(batch)?
        .into_array(batch.num_rows())
}

/// Puts its value in the place of each window function, as the engine does.
fn with_totals(expr: Expr, batch: &RecordBatch) -> Run<Expr> {
    let replace = |part: Expr| {
        let Expr::WindowFunction(call) = &part else {
            return Ok(Transformed::no(part));
        };
        let WindowFunctionDefinition::AggregateUDF(function) = &call.fun else {
            panic!("{part}")
        };
        let inputs = call.params.args.iter();
        let arguments = inputs
            .clone()
            .map(|input| physical(input, batch))
            .collect::<Run<_>>()?;
        let aggregate = AggregateExprBuilder::new(function.clone(), arguments)
            .schema(batch.schema())
            .alias("total");
        let mut state = aggregate.build()?.create_accumulator()?;
        state.update_batch(
            &inputs
                .map(|input| evaluate(input, batch))
                .collect::<Run<Vec<_>>>()?,
        )?;
        Ok(Transformed::yes(lit(state.evaluate()?)))
    };
    Ok(expr.transform_up(replace)?.data)
}

pub fn run_on(batch: &RecordBatch, text: &str, site: Site) -> Result<String> {
    let formula = compile(text, &scope(), site)?;
    let values = with_totals(formula.expr, batch).and_then(|expr| evaluate(&expr, batch));
    let values = values.map_err(Diagnostic::recover)?;
    assert_eq!(values.data_type(), &formula.data_type, "{text}");
    let cells = ArrayFormatter::try_new(&values, &FormatOptions::new().with_null("-")).unwrap();
    let cell = |row| match values.as_primitive_opt::<arrow::datatypes::Float64Type>() {
        Some(floats) if floats.is_valid(row) => (floats.value(row) + 0.0).to_string(),
        _ => cells.value(row).to_string(),
    };
    Ok((0..values.len()).map(cell).collect::<Vec<_>>().join(" "))
}

pub fn run(text: &str) -> Result<String> {
    run_on(&batch(), text, ATTRIBUTE)
}

/// Each line is `formula => values`, or `formula => part of the error`.
pub fn check(cases: &str) {
    let wrong = |line: &str| {
        let (text, expected) = line.trim().rsplit_once(" => ")?;
        match run(text) {
            Ok(values) if values == expected => None,
            Err(fault) if expected.len() > 10 && fault.to_string().contains(expected) => None,
            other => Some(format!("{text}: wanted {expected}, found {other:?}")),
        }
    };
    let failures: Vec<String> = cases.lines().filter_map(wrong).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
