//! Tables as plain values, to and from Arrow, and a generator of tables with every type.
//! The tests of the foreign formats share this file.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{self, *};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use pulse_format::{Decimal, Field, FieldType, Schema};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Whole(u64),
    /// Any float but NaN, which would not equal itself.
    Float(f64),
    NaN,
    /// The digits, and how many follow the point.
    Decimal(i128, u8),
    Date(i32),
    Instant(i64),
    Label(String),
    /// In the order of the alphabet.
    Set(Vec<String>),
    Vector(Vec<Value>),
}

#[derive(Clone, Debug)]
pub struct Table {
    pub schema: Schema,
    pub columns: Vec<Vec<Value>>,
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    }
}

impl Value {
    pub fn float(number: f64) -> Self {
        if number.is_nan() {
            Self::NaN
        } else {
            Self::Float(number)
        }
    }

    pub fn label(text: &str) -> Self {
        Self::Label(text.into())
    }

    pub fn set<'a>(members: impl IntoIterator<Item = &'a str>) -> Self {
        let mut members: Vec<String> = members.into_iter().map(String::from).collect();
        members.sort();
        Self::Set(members)
    }
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = (Field, Vec<Value>)>) -> Self {
        let (fields, columns) = columns.into_iter().unzip();
        let schema = Schema::new(fields);
        Self { schema, columns }
    }

    pub fn arrays(&self) -> Vec<ArrayRef> {
        let columns = self.schema.fields.iter().zip(&self.columns);
        columns
            .map(|(field, values)| array(field, values))
            .collect()
    }
}

pub fn labelled(name: &str, field_type: FieldType, labels: &[&str]) -> Field {
    Field {
        dictionary: labels.iter().collect(),
        ..Field::new(name, field_type, true)
    }
}

fn array(field: &Field, values: &[Value]) -> ArrayRef {
    let nulls: NullBuffer = values.iter().map(|value| *value != Value::Null).collect();
    let item = |items: &ArrayRef| {
        Arc::new(datatypes::Field::new_list_field(
            items.data_type().clone(),
            true,
        ))
    };
    let id = |label: &String| {
        field
            .dictionary
            .iter()
            .position(|entry| entry == label)
            .unwrap() as u32
    };
    let labels = |ids: UInt32Array| -> ArrayRef {
        Arc::new(DictionaryArray::new(ids, field.dictionary.values().clone()))
    };
    macro_rules! pick {
        ($pattern:pat => $value:expr) => {
            values.iter().map(|value| {
                if let $pattern = value {
                    Some($value)
                } else {
                    None
                }
            })
        };
    }
    let floats = |values: &[Value], data_type: &DataType| {
        let floats = values.iter().map(|value| match value {
            Value::Null => None,
            Value::Float(number) => Some(*number),
            _ => Some(f64::NAN),
        });
        arrow::compute::cast(&Float64Array::from_iter(floats), data_type).unwrap()
    };
    match field.data_type() {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(pick!(Value::Bool(v) => *v))),
        DataType::Date32 => Arc::new(Date32Array::from_iter(pick!(Value::Date(v) => *v))),
        DataType::Timestamp(..) => Arc::new(
            TimestampSecondArray::from_iter(pick!(Value::Instant(v) => *v)).with_timezone("UTC"),
        ),
        decimal @ DataType::Decimal128(..) => Arc::new(
            Decimal128Array::from_iter(pick!(Value::Decimal(v, _) => *v)).with_data_type(decimal),
        ),
        DataType::Dictionary(..) => labels(pick!(Value::Label(label) => id(label)).collect()),
        DataType::List(_) => {
            let ids = |members: &Vec<String>| {
                let mut ids: Vec<u32> = members.iter().map(id).collect();
                ids.sort();
                ids
            };
            let sets = pick!(Value::Set(members) => ids(members)).map(Option::unwrap_or_default);
            let offsets = OffsetBuffer::from_lengths(sets.clone().map(|set| set.len()));
            let members = labels(sets.flatten().collect());
            Arc::new(ListArray::new(
                item(&members),
                offsets,
                members,
                Some(nulls),
            ))
        }
        DataType::FixedSizeList(item, dim) => {
            let filler = vec![Value::Float(0.0); dim as usize];
            let elements = pick!(Value::Vector(elements) => elements.clone());
            let elements: Vec<Value> = elements
                .flat_map(|row| row.unwrap_or(filler.clone()))
                .collect();
            let elements = floats(&elements, item.data_type());
            Arc::new(FixedSizeListArray::new(item, dim, elements, Some(nulls)))
        }
        float @ (DataType::Float32 | DataType::Float64) => floats(values, &float),
        whole => {
            let wide = UInt64Array::from_iter(pick!(Value::Whole(v) => *v));
            arrow::compute::cast(&wide, &whole).unwrap()
        }
    }
}

pub fn values(array: &ArrayRef) -> Vec<Value> {
    let widened = |data_type| arrow::compute::cast(array, data_type).unwrap();
    let value = |row| match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Date32 => Value::Date(array.as_primitive::<Date32Type>().value(row)),
        DataType::Timestamp(..) => {
            Value::Instant(array.as_primitive::<TimestampSecondType>().value(row))
        }
        DataType::Decimal128(_, scale) => Value::Decimal(
            array.as_primitive::<Decimal128Type>().value(row),
            *scale as u8,
        ),
        DataType::Dictionary(..) => {
            let labels = array.as_dictionary::<UInt32Type>();
            Value::label(labels.downcast_dict::<StringArray>().unwrap().value(row))
        }
        DataType::List(_) => {
            let members = arrow::compute::cast(&array.as_list::<i32>().value(row), &DataType::Utf8);
            Value::set(members.unwrap().as_string::<i32>().iter().flatten())
        }
        DataType::FixedSizeList(..) => {
            Value::Vector(values(&array.as_fixed_size_list().value(row)))
        }
        DataType::Float32 => Value::float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::float(array.as_primitive::<Float64Type>().value(row)),
        _ => Value::Whole(
            widened(&DataType::UInt64)
                .as_primitive::<UInt64Type>()
                .value(row),
        ),
    };
    (0..array.len()).map(value).collect()
}

/// A field of every type, in any order. Values are mostly everyday ones if `is_tame`, and
/// otherwise from the whole of each type's range.
pub fn tables(is_tame: bool) -> impl Strategy<Value = Table> {
    let fields = FieldType::ALL
        .iter()
        .map(|&field_type| field(field_type, is_tame));
    (fields.collect::<Vec<_>>().prop_shuffle(), 0..12usize).prop_flat_map(move |(fields, rows)| {
        let columns = fields.into_iter().map(|field| {
            let cells = vec(value(&field, is_tame), rows);
            (Just(field), cells)
        });
        columns.collect::<Vec<_>>().prop_map(Table::new)
    })
}

fn label(is_tame: bool) -> BoxedStrategy<String> {
    const TAME: &[&str] = &[
        "007",
        "NA",
        "null",
        "=1+1",
        "'=x",
        "-",
        "+47",
        "@home",
        "a,b",
        "a;b",
        "say \"hi\"",
        "two\nlines",
        "a\tb",
        "Zoë",
        "東京",
        "1.50",
        "true",
        "2025-07-04",
        "_x0041_",
        "<b>&",
        "\\",
    ];
    const WILD: &[&str] = &[
        "",
        " ",
        " a",
        "a ",
        "a|b",
        "|",
        "\tx",
        "\rx",
        "a\r\nb",
        "\u{feff}a",
        "\0",
    ];
    let letters = vec(prop::char::range('a', 'z'), 1..9).prop_map(String::from_iter);
    let known = |labels| select(labels).prop_map(String::from);
    if is_tame {
        return prop_oneof![known(TAME), letters].boxed();
    }
    let any_text = vec(any::<char>(), 0..5).prop_map(String::from_iter);
    let long = (250..800usize).prop_map(|length| "é".repeat(length / 2) + "!");
    prop_oneof![3 => known(TAME), 3 => known(WILD), 3 => letters, 3 => any_text, 1 => long].boxed()
}

fn field(field_type: FieldType, is_tame: bool) -> impl Strategy<Value = Field> {
    let parts = (
        any::<bool>(),
        1..=38u8,
        0..=38u8,
        2..5u16,
        vec(label(is_tame), 1..7),
        any::<bool>(),
    );
    parts.prop_map(
        move |(nullable, precision, scale, dim, mut labels, is_full)| {
            let mut field = Field::new(format!("a_{field_type}"), field_type, nullable);
            labels.sort();
            labels.dedup();
            if field_type.is_set() && is_full {
                let capacity = field_type.label_capacity().unwrap();
                labels.extend((labels.len()..capacity).map(|id| format!("member {id}")));
            }
            if field_type.label_capacity().is_some() {
                field.dictionary = labels.into_iter().rev().collect();
            } else if field_type.is_vector() {
                field.vector.dim = dim;
            } else if field_type == FieldType::Decimal {
                let precision = if is_tame {
                    precision % 15 + 1
                } else {
                    precision
                };
                let scale = scale % (precision + 1);
                field.decimal = Decimal { precision, scale };
            }
            field
        },
    )
}

fn float(is_narrow: bool, is_tame: bool) -> BoxedStrategy<Value> {
    let everyday = (-1_000_000..1_000_000).prop_map(|cents| f64::from(cents) / 100.0);
    let any = any::<u64>().prop_map(move |bits| match is_narrow {
        true => f32::from_bits(bits as u32).into(),
        false => f64::from_bits(bits),
    });
    let edges = select(
        &[
            f64::NAN,
            f64::INFINITY,
            f64::NEG_INFINITY,
            f64::MIN,
            -0.0,
            1.0,
            1e20,
        ][..],
    );
    let numbers = match is_tame {
        true => everyday.boxed(),
        false => prop_oneof![everyday, any, edges].boxed(),
    };
    let rounded = move |number: f64| {
        Value::float(if is_narrow {
            (number as f32).into()
        } else {
            number
        })
    };
    numbers.prop_map(rounded).boxed()
}

fn value(field: &Field, is_tame: bool) -> BoxedStrategy<Value> {
    use FieldType::*;
    let labels: Vec<String> = field.dictionary.iter().map(String::from).collect();
    let whole = |most: u64| {
        prop_oneof![0..=most, 0..3u64, Just(most)]
            .prop_map(Value::Whole)
            .boxed()
    };
    let present = match field.field_type {
        Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        U4 => whole(15),
        U64 if is_tame => whole(1 << 53),
        U8 | U16 | U32 | U64 => whole(u64::MAX >> (64 - 8 * field.width())),
        F32 | F64 => float(field.field_type == F32, is_tame),
        Decimal => {
            let (bound, scale) = (
                10i128.pow(field.decimal.precision.into()),
                field.decimal.scale,
            );
            (1 - bound..bound)
                .prop_map(move |digits| Value::Decimal(digits, scale))
                .boxed()
        }
        Date => {
            let far = if is_tame {
                -700_000..2_900_000
            } else {
                i32::MIN..i32::MAX
            };
            prop_oneof![12 => -30_000..30_000, 1 => far]
                .prop_map(Value::Date)
                .boxed()
        }
        DateTime => {
            let bound: i64 = if is_tame { 60_000_000_000 } else { 1 << 52 };
            let near = -3_000_000_000..3_000_000_000i64;
            prop_oneof![12 => near, 1 => -bound..bound]
                .prop_map(Value::Instant)
                .boxed()
        }
        Category8 | Category16 | Category32 => select(labels).prop_map(Value::Label).boxed(),
        VectorF32 | VectorF64 => {
            let element = float(field.field_type == VectorF32, is_tame);
            vec(element, usize::from(field.vector.dim))
                .prop_map(Value::Vector)
                .boxed()
        }
        _ => {
            let sizes = 0..=labels.len().min(5);
            let set = |members: Vec<String>| Value::set(members.iter().map(String::as_str));
            subsequence(labels, sizes).prop_map(set).boxed()
        }
    };
    if field.nullable {
        prop_oneof![3 => present, 1 => Just(Value::Null)].boxed()
    } else {
        present
    }
}
