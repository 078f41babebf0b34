//! Arrow columns seen a cell at a time, for the formats that are written row by row.

use std::collections::HashSet;

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::*;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, Schema};

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Bool(bool),
    Whole(u64),
    F32(f32),
    F64(f64),
    /// The digits, and how many of them follow the point.
    Decimal(i128, u8),
    /// Days since 1970.
    Date(i32),
    /// Seconds since 1970, in UTC.
    Instant(i64),
    Label(&'a str),
    Set(Items<'a>),
    Vector(Items<'a>),
}

/// The members of one set, or the elements of one vector.
#[derive(Clone, Copy)]
pub(super) struct Items<'a> {
    column: &'a Column<'a>,
    start: usize,
    end: usize,
}

pub(super) struct Column<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
}

enum Values<'a> {
    Bool(&'a BooleanBuffer),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Decimal(&'a [i128], u8),
    Date(&'a [i32]),
    Instant(&'a [i64]),
    Label(&'a [u32], &'a StringArray),
    Set(&'a [i32], Box<Column<'a>>),
    Vector(usize, Box<Column<'a>>),
}

impl<'a> Column<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        fn slice<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let values = match array.data_type() {
            DataType::Boolean => Values::Bool(array.as_boolean().values()),
            DataType::UInt8 => Values::U8(slice::<UInt8Type>(array)),
            DataType::UInt16 => Values::U16(slice::<UInt16Type>(array)),
            DataType::UInt32 => Values::U32(slice::<UInt32Type>(array)),
            DataType::UInt64 => Values::U64(slice::<UInt64Type>(array)),
            DataType::Float32 => Values::F32(slice::<Float32Type>(array)),
            DataType::Float64 => Values::F64(slice::<Float64Type>(array)),
            DataType::Decimal128(_, scale @ 0..) => {
                Values::Decimal(slice::<Decimal128Type>(array), *scale as u8)
            }
            DataType::Date32 => Values::Date(slice::<Date32Type>(array)),
            DataType::Timestamp(TimeUnit::Second, _) => {
                Values::Instant(slice::<TimestampSecondType>(array))
            }
            DataType::List(_) => {
                let sets = array.as_list::<i32>();
                Values::Set(sets.value_offsets(), Box::new(Self::new(sets.values())?))
            }
            DataType::FixedSizeList(_, dim) => {
                let elements = Self::new(array.as_fixed_size_list().values())?;
                Values::Vector(*dim as usize, Box::new(elements))
            }
            other if *other == pulse_format::label_type() => {
                let labels = array.as_dictionary::<UInt32Type>();
                Values::Label(labels.keys().values(), labels.values().as_string())
            }
            other => return Err(Diagnostic::internal(format!("no field is a {other}"))),
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values, nulls })
    }

    pub fn all(batch: &'a RecordBatch) -> Result<Vec<Self>> {
        let columns = batch.columns().iter();
        columns.map(|column| Self::new(column)).collect()
    }

    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::Null;
        }
        match &self.values {
            Values::Bool(values) => Cell::Bool(values.value(row)),
            Values::U8(values) => Cell::Whole(values[row].into()),
            Values::U16(values) => Cell::Whole(values[row].into()),
            Values::U32(values) => Cell::Whole(values[row].into()),
            Values::U64(values) => Cell::Whole(values[row]),
            Values::F32(values) => Cell::F32(values[row]),
            Values::F64(values) => Cell::F64(values[row]),
            Values::Decimal(values, scale) => Cell::Decimal(values[row], *scale),
            Values::Date(values) => Cell::Date(values[row]),
            Values::Instant(values) => Cell::Instant(values[row]),
            Values::Label(keys, labels) => Cell::Label(labels.value(keys[row] as usize)),
            Values::Set(offsets, column) => Cell::Set(Items {
                column,
                start: offsets[row] as usize,
                end: offsets[row + 1] as usize,
            }),
            Values::Vector(dim, column) => Cell::Vector(Items {
                column,
                start: row * dim,
                end: (row + 1) * dim,
            }),
        }
    }

    /// How many columns this one becomes in a format with no lists.
    pub fn flat_width(&self) -> usize {
        match self.values {
            Values::Vector(dim, _) => dim,
            _ => 1,
        }
    }
}

impl<'a> Cell<'a> {
    pub fn float(self) -> Option<f64> {
        match self {
            Self::F32(number) => Some(number.into()),
            Self::F64(number) => Some(number),
            _ => None,
        }
    }

    /// One element of a vector, where NaN means missing. Any other cell is itself.
    #[inline(always)]
    pub fn flat(self, element: usize) -> Self {
        let Self::Vector(items) = self else {
            return self;
        };
        let cell = items.column.cell(items.start + element);
        if cell.float().is_some_and(f64::is_nan) {
            Self::Null
        } else {
            cell
        }
    }
}

impl<'a> Items<'a> {
    pub fn iter(self) -> impl Iterator<Item = Cell<'a>> {
        (self.start..self.end).map(move |row| self.column.cell(row))
    }

    pub fn labels(self) -> impl Iterator<Item = &'a str> {
        self.iter().filter_map(|cell| match cell {
            Cell::Label(label) => Some(label),
            _ => None,
        })
    }
}

pub(super) fn flat_names(schema: &Schema) -> Result<Vec<String>> {
    let names: Vec<String> = schema.fields.iter().flat_map(Field::flat_names).collect();
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        let message = format!(
            "two columns would be named {name:?}; leave one of their fields out, or export to Parquet, Arrow or JSON"
        );
        let code = codes::PULSE_EXPORT_COLUMN_COLLISION;
        return Err(Diagnostic::new(code, message).with("column", name));
    }
    Ok(names)
}
