//! How values are written as JSON.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::*;
use datafusion::arrow::util::display::ArrayFormatter;
use pulse_operators::Exact;
use pulse_operators::function::labels::ISO;
use serde::{Serialize, Serializer, ser};
use serde_json::Value;

/// JSON readers hold numbers as floats, which are exact only this far.
const LARGEST_EXACT: u128 = 1 << 53;

#[derive(Clone, Copy, Default)]
pub(super) struct Spelling {
    /// Significant digits of a float.
    pub precision: Option<usize>,
    pub is_decimal: bool,
}

impl Spelling {
    fn integer<S: Serializer>(value: i128, serializer: S) -> Result<S::Ok, S::Error> {
        if value.unsigned_abs() <= LARGEST_EXACT {
            serializer.serialize_i64(value as i64)
        } else {
            serializer.collect_str(&value)
        }
    }

    /// A whole value has no fraction, and one that is not finite is null.
    fn float<S: Serializer>(self, value: f64, serializer: S) -> Result<S::Ok, S::Error> {
        let rounded = self
            .precision
            .and_then(|digits| format!("{value:.*e}", digits - 1).parse().ok())
            .unwrap_or(value);
        if rounded == rounded as i64 as f64 && rounded.abs() <= LARGEST_EXACT as f64 {
            serializer.serialize_i64(rounded as i64)
        } else {
            serializer.serialize_f64(rounded)
        }
    }

    fn exact<S: Serializer>(self, number: Exact, serializer: S) -> Result<S::Ok, S::Error> {
        match number.bracket(0) {
            (below, above) if below == above => Self::integer(below, serializer),
            (below, _) if below.unsigned_abs() >= LARGEST_EXACT / 2 => {
                serializer.collect_str(&number)
            }
            _ => self.float(number.to_string().parse().unwrap_or(f64::NAN), serializer),
        }
    }
}

/// One value of an array.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub array: &'a dyn Array,
    pub row: usize,
    pub spelling: Spelling,
}

impl Cell<'_> {
    pub fn value(array: &dyn Array, row: usize) -> Value {
        serde_json::to_value(Cell {
            array,
            row,
            spelling: Spelling::default(),
        })
        .unwrap_or_default()
    }

    fn of<'a>(self, array: &'a dyn Array, row: usize) -> Cell<'a> {
        Cell {
            array,
            row,
            spelling: self.spelling,
        }
    }

    fn native<T: ArrowPrimitiveType>(self) -> T::Native {
        self.array.as_primitive::<T>().value(self.row)
    }

    fn list<S: Serializer>(self, items: &dyn Array, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..items.len()).map(|row| self.of(items, row)))
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            array,
            row,
            spelling,
        } = *self;
        if array.is_null(row) {
            return serializer.serialize_none();
        }
        match array.data_type() {
            DataType::Boolean => serializer.serialize_bool(array.as_boolean().value(row)),
            DataType::UInt8 => serializer.serialize_u8(self.native::<UInt8Type>()),
            DataType::UInt16 => serializer.serialize_u16(self.native::<UInt16Type>()),
            DataType::UInt32 => serializer.serialize_u32(self.native::<UInt32Type>()),
            DataType::Int32 => serializer.serialize_i32(self.native::<Int32Type>()),
            DataType::UInt64 => Spelling::integer(self.native::<UInt64Type>().into(), serializer),
            DataType::Int64 => Spelling::integer(self.native::<Int64Type>().into(), serializer),
            // By its own shortest digits: 0.1, not 0.10000000149011612.
            DataType::Float32 => spelling.float(
                self.native::<Float32Type>()
                    .to_string()
                    .parse()
                    .unwrap_or(f64::NAN),
                serializer,
            ),
            DataType::Float64 => spelling.float(self.native::<Float64Type>(), serializer),
            &DataType::Decimal128(_, scale) if !spelling.is_decimal => spelling.exact(
                Exact {
                    digits: self.native::<Decimal128Type>(),
                    scale: scale as u32,
                },
                serializer,
            ),
            DataType::Utf8 => serializer.serialize_str(array.as_string::<i32>().value(row)),
            DataType::Dictionary(..) => {
                let labels = array.as_dictionary::<UInt32Type>();
                self.of(labels.values(), labels.keys().value(row) as usize)
                    .serialize(serializer)
            }
            DataType::List(_) => self.list(&array.as_list::<i32>().value(row), serializer),
            DataType::FixedSizeList(..) => {
                self.list(&array.as_fixed_size_list().value(row), serializer)
            }
            DataType::Struct(fields) => {
                let parts = fields.iter().zip(array.as_struct().columns());
                serializer
                    .collect_map(parts.map(|(field, part)| (field.name(), self.of(part, row))))
            }
            DataType::Map(..) => {
                let entries = array.as_map().value(row);
                let labels = entries.column(0).as_string::<i32>().iter().flatten();
                let mut entries: Vec<_> = labels
                    .enumerate()
                    .map(|(row, label)| (label, self.of(entries.column(1), row)))
                    .collect();
                entries.sort_by_key(|(label, _)| *label);
                serializer.collect_map(entries)
            }
            _ => {
                let text = ArrayFormatter::try_new(array, &ISO)
                    .and_then(|text| text.value(row).try_to_string());
                serializer.serialize_str(&text.map_err(ser::Error::custom)?)
            }
        }
    }
}

/// A JSON value whose numbers are written as cells are.
pub(super) struct Spelt<'a>(pub &'a Value, pub Option<usize>);

impl Serialize for Spelt<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, precision) = *self;
        match value {
            Value::Number(number) => match number.as_i128() {
                Some(integer) => Spelling::integer(integer, serializer),
                None => Spelling {
                    precision,
                    is_decimal: false,
                }
                .float(number.as_f64().unwrap_or(f64::NAN), serializer),
            },
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|item| Spelt(item, precision)))
            }
            Value::Object(object) => serializer.collect_map(
                object
                    .iter()
                    .map(|(key, item)| (key, Spelt(item, precision))),
            ),
            plain => plain.serialize(serializer),
        }
    }
}
