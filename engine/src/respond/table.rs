//! The rows of an answer as a typed table, for a file.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options, nullif};
use datafusion::arrow::datatypes::{DataType, Float64Type, SchemaRef};
use datafusion::arrow::error::ArrowError;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Decimal, Field, FieldType, Schema};

use super::cell::Cell;
use super::totals::Totals;
use crate::plan::{Analysis, Output, Program};

pub(crate) struct ResultTable {
    pub schema: Schema,
    arrow_schema: SchemaRef,
    /// For each field, its position among the rows' columns and how its values are made.
    columns: Vec<(usize, Values)>,
}

#[derive(Clone, Copy)]
enum Values {
    Stored,
    Cast,
    /// A figure that is not finite is null.
    Finite,
    JsonText,
}

impl ResultTable {
    pub fn new(analysis: &Analysis, program: &Program) -> Self {
        let planned = program.rows.plan.schema();
        let stored = analysis
            .cohort
            .fields
            .fields
            .iter()
            .filter(|_| !analysis.is_aggregated());
        let stored: HashMap<_, _> = stored.map(|field| (&field.name, field)).collect();
        let outputs = program.outputs.iter().enumerate();
        let (fields, columns) = outputs
            .filter(|(_, output)| output.role.is_none())
            .map(|(position, output)| {
                let column = planned.field(position);
                let (field, values) = match stored.get(&output.name) {
                    Some(&field) if analysis.labelling_of(&field.name).is_some() => {
                        let (shown, values) = derived(output, column.data_type());
                        let description = field.description.clone();
                        (
                            Field {
                                description,
                                ..shown
                            },
                            values,
                        )
                    }
                    Some(&field) if field.data_type() == *column.data_type() => {
                        let nullable = field.nullable || column.is_nullable();
                        (
                            Field {
                                nullable,
                                ..field.clone()
                            },
                            Values::Stored,
                        )
                    }
                    _ => derived(output, column.data_type()),
                };
                (field, (position, values))
            })
            .unzip();
        let schema = Schema::new(fields);
        Self {
            arrow_schema: Arc::new(schema.to_arrow()),
            schema,
            columns,
        }
    }

    /// How many rows there will be, and the warnings, once the stages before the rows have run.
    pub fn accounting(analysis: &Analysis, program: &Program) -> (u64, Vec<Diagnostic>) {
        let (totals, request) = (Totals { analysis, program }, &analysis.request);
        let rows = totals.rows().saturating_sub(request.offset.unwrap_or(0));
        (
            rows.min(request.limit.unwrap_or(u64::MAX)),
            [analysis.warnings.clone(), totals.warnings()].concat(),
        )
    }

    /// The whole-number figures that are decimals only in case they are negative or very large.
    pub fn wide_integers(&self, program: &Program) -> Vec<usize> {
        let is_wide = |&index: &usize| {
            let (field, output) = (
                &self.schema.fields[index],
                &program.outputs[self.columns[index].0],
            );
            matches!(field.data_type(), DataType::Decimal128(_, 0)) && !output.style.is_decimal
        };
        (0..self.columns.len()).filter(is_wide).collect()
    }

    pub fn fits_unsigned(&self, index: usize, rows: &RecordBatch) -> bool {
        convert(
            rows.column(self.columns[index].0),
            Values::Cast,
            &DataType::UInt64,
        )
        .is_ok()
    }

    pub fn make_unsigned(&mut self, indexes: &[usize]) {
        for &index in indexes {
            let field = &mut self.schema.fields[index];
            *field = Field::new(&field.name, FieldType::U64, true);
        }
        self.arrow_schema = Arc::new(self.schema.to_arrow());
    }

    /// A batch of the program's rows, in the types of [`Self::schema`].
    pub fn batch(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.columns.iter().zip(self.arrow_schema.fields());
        let columns = columns.map(|(&(position, values), field)| {
            convert(rows.column(position), values, field.data_type())
        });
        let batch = columns
            .collect::<Result<_, _>>()
            .and_then(|columns| RecordBatch::try_new(self.arrow_schema.clone(), columns));
        batch.map_err(Diagnostic::internal)
    }
}

fn derived(output: &Output, data_type: &DataType) -> (Field, Values) {
    use FieldType::*;
    let field = |field_type| Field::new(&output.name, field_type, true);
    let decimal = |precision, scale| Field {
        decimal: self::Decimal { precision, scale },
        ..field(Decimal)
    };
    let field = match data_type {
        DataType::Float32 => return (field(F32), Values::Finite),
        DataType::Float64 => return (field(F64), Values::Finite),
        DataType::Boolean => field(Bool),
        whole if whole.is_unsigned_integer() || (whole.is_integer() && output.style.is_count) => {
            field(U64)
        }
        // A cohort has no signed integers.
        whole if whole.is_integer() => decimal(19, 0),
        &DataType::Decimal128(precision, scale @ 0..) => decimal(precision, scale as u8),
        DataType::Date32 => field(Date),
        DataType::Timestamp(..) => field(DateTime),
        DataType::Utf8 | DataType::Dictionary(..) | DataType::Null => field(Category32),
        _ => return (field(Category32), Values::JsonText),
    };
    (field, Values::Cast)
}

fn convert(column: &ArrayRef, values: Values, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let checked = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    match values {
        Values::Stored => Ok(column.clone()),
        Values::Cast => cast_with_options(column, wanted, &checked),
        Values::Finite => {
            let floats = cast_with_options(column, &DataType::Float64, &checked)?;
            nullif(
                column,
                &BooleanArray::from_unary(floats.as_primitive::<Float64Type>(), |float| {
                    !float.is_finite()
                }),
            )
        }
        Values::JsonText => {
            let text = |row| {
                column
                    .is_valid(row)
                    .then(|| Cell::value(column, row).to_string())
            };
            cast_with_options(
                &(0..column.len()).map(text).collect::<StringArray>(),
                wanted,
                &checked,
            )
        }
    }
}
