//! Reads the Arrow arrays of a typed source.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::evidence::Evidence;
use super::reading::{
    Context, Misfit, Parsed, Piece, Reading, Resolution, instants, whole_numbers,
};
use crate::import::options::DateOrder;
use crate::import::table::{Cell, Cells, Example, Kind, Lines, Unit};
use crate::import::vectors::DIMS;
use crate::import::write::{convert, vector_array};

/// Keeps the array's own type, or the nearest that a cohort has. `is_text` says that another
/// chunk of the column has proved it text.
pub fn read(context: &Context, array: &ArrayRef, is_text: bool) -> Result<Piece> {
    use DataType::*;
    let cast = |data_type: &DataType| convert(array, data_type).map_err(unreadable(context.name));
    let unchanged = |data_type: DataType| {
        let values = cast(&data_type)?;
        if let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() {
            (decimals.validate_decimal_precision(decimals.precision()))
                .map_err(unreadable(context.name))?;
        }
        let evidence = Evidence {
            data_type: Some(data_type),
            ..Evidence::default()
        };
        Ok(context.piece(Reading::Unchanged, Parsed::Array(values), evidence))
    };
    let mut piece = match array.data_type() {
        same @ (Boolean | UInt8 | UInt16 | UInt32 | UInt64 | Float32 | Float64) => {
            return unchanged(same.clone());
        }
        Float16 => return unchanged(Float32),
        Date32 | Date64 => return unchanged(Date32),
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale))
            if precision <= 38 =>
        {
            let precision = if scale < 0 { 38 } else { precision };
            return unchanged(Decimal128(precision, scale.max(0)));
        }
        Int8 | Int16 | Int32 | Int64 => {
            let (values, evidence) =
                whole_numbers(cast(&Int64)?.as_primitive(), Evidence::default());
            context.piece(Reading::Digits, values, evidence)
        }
        Timestamp(unit, zone) => timestamps(context, &cast(&Int64)?, *unit, zone.is_none()),
        Utf8 => strings(context, array.as_string::<i32>().iter())?,
        LargeUtf8 => strings(context, array.as_string::<i64>().iter())?,
        Utf8View => strings(context, array.as_string_view().iter())?,
        Dictionary(_, entries) => return read(context, &cast(entries)?, is_text),
        FixedSizeList(item, dim)
            if item.data_type().is_floating() && DIMS.contains(&(*dim as usize)) =>
        {
            vectors(context, array, item.data_type(), *dim)?
        }
        other => {
            let cells = to_cells(array, context.name, context.lines)?;
            let is_numbers = item_type(other).is_some_and(DataType::is_numeric);
            let vector = (is_numbers && !is_text).then(|| context.read(Reading::Vector, &cells));
            (vector
                .and_then(Result::ok)
                .map_or_else(|| context.read(Reading::Text, &cells), Ok))
            .map_err(|Misfit(_)| Diagnostic::internal("a cell did not fit text"))?
        }
    };
    piece
        .evidence
        .data_type
        .get_or_insert(array.data_type().clone());
    Ok(piece)
}

pub fn item_type(data_type: &DataType) -> Option<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

fn unreadable(column: &str) -> impl Fn(ArrowError) -> Diagnostic {
    move |error| {
        let message = format!("column {column:?} cannot be read: {error}; convert or remove it");
        Diagnostic::new(codes::PULSE_IMPORT_SOURCE_INVALID, message).with("column", column)
    }
}

fn strings<'a>(
    context: &Context,
    strings: impl ExactSizeIterator<Item = Option<&'a str>>,
) -> Result<Piece> {
    let lookup = context
        .labels
        .look_up(strings.map(|text| text.map(str::as_bytes)));
    let lookup =
        lookup.map_err(|Misfit(row)| Unit::Row.long_cell(context.lines.get(row), context.name))?;
    Ok(context.piece(Reading::Text, Parsed::Labels(lookup), Evidence::default()))
}

fn timestamps(context: &Context, ticks: &ArrayRef, unit: TimeUnit, is_naive: bool) -> Piece {
    const NANOS: i64 = 1_000_000_000;
    let split: fn(i64) -> (i64, i64) = match unit {
        TimeUnit::Second => |ticks| (ticks, 0),
        TimeUnit::Millisecond => {
            |ticks| (ticks.div_euclid(1000), ticks.rem_euclid(1000) * 1_000_000)
        }
        TimeUnit::Microsecond => |ticks| {
            (
                ticks.div_euclid(1_000_000),
                ticks.rem_euclid(1_000_000) * 1000,
            )
        },
        TimeUnit::Nanosecond => |ticks| (ticks.div_euclid(NANOS), ticks.rem_euclid(NANOS)),
    };
    let mut clock = context.clock();
    let values =
        ticks
            .as_primitive::<Int64Type>()
            .iter()
            .enumerate()
            .map(|(row, ticks)| match ticks.map(split) {
                Some((local, nanos)) if is_naive => (
                    clock.instant(local, row, context.lines.get(row)),
                    nanos as u32,
                ),
                Some((seconds, nanos)) => (seconds, nanos as u32),
                None => (0, 0),
            });
    let (values, mut evidence) = instants(
        values.collect(),
        ticks.nulls().cloned(),
        Evidence::default(),
    );
    evidence.placed = clock.placed;
    context.piece(
        Reading::Moment(DateOrder::DayFirst, Resolution::Second),
        values,
        evidence,
    )
}

/// A null element becomes NaN.
fn vectors(context: &Context, lists: &ArrayRef, item: &DataType, dim: i32) -> Result<Piece> {
    let wide = Arc::new(Field::new_list_field(DataType::Float64, true));
    let lists =
        convert(lists, &DataType::FixedSizeList(wide, dim)).map_err(unreadable(context.name))?;
    let elements = lists
        .as_fixed_size_list()
        .values()
        .as_primitive::<Float64Type>();
    let elements = elements
        .iter()
        .map(|element| element.unwrap_or(f64::NAN))
        .collect();
    let values = vector_array(elements, dim as usize, lists.nulls().cloned());
    let evidence = Evidence {
        dim: Some((dim as usize, Example::new(0, item.to_string().as_bytes()))),
        ..Evidence::default()
    };
    Ok(context.piece(Reading::Vector, Parsed::Array(values), evidence))
}

/// Any array as text that loses nothing; a list becomes a JSON array.
pub fn to_cells(array: &ArrayRef, column: &str, lines: &Lines) -> Result<Cells> {
    let kind = match array.data_type() {
        number if number.is_numeric() => Kind::Number,
        list if item_type(list).is_some() => Kind::List,
        _ => Kind::String,
    };
    let (mut text, mut cells) = (Vec::new(), Vec::with_capacity(array.len()));
    let mut is_too_long = None;
    let rendered = render(array, &mut |value| {
        let cell = value.map_or(Some(Cell::default()), |value| {
            Cell::append(&mut text, value.as_bytes(), kind)
        });
        is_too_long = is_too_long.or(cell.is_none().then_some(cells.len()));
        cells.push(cell.unwrap_or_default());
    });
    rendered.map_err(unreadable(column))?;
    match is_too_long {
        Some(row) => Err(Unit::Row.long_cell(lines.get(row), column)),
        None => Ok(Cells {
            text: text.into(),
            cells,
        }),
    }
}

fn render(array: &ArrayRef, emit: &mut dyn FnMut(Option<&str>)) -> Result<(), ArrowError> {
    use DataType::*;
    let mut text = String::new();
    match array.data_type() {
        Dictionary(_, entries) => return render(&convert(array, entries)?, emit),
        // Old zones have offsets in seconds, which the formatter would round.
        Timestamp(unit, Some(zone)) if &**zone != "UTC" => {
            let in_utc = array
                .to_data()
                .into_builder()
                .data_type(Timestamp(*unit, Some("UTC".into())));
            return render(&make_array(in_utc.build()?), emit);
        }
        // Older writers store text as bytes.
        Binary | LargeBinary | BinaryView => {
            for bytes in convert(array, &LargeBinary)?.as_binary::<i64>() {
                emit(bytes.map(|bytes| {
                    str::from_utf8(bytes).unwrap_or_else(|_| {
                        text.replace_range(.., "0x");
                        text.extend(bytes.iter().map(|byte| format!("{byte:02x}")));
                        &text
                    })
                }));
            }
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let is_bare = item.data_type().is_numeric() || item.data_type().is_nested();
            let lists = convert(array, &LargeList(item.clone()))?;
            let lists = lists.as_list::<i64>();
            let (offsets, mut items) = (lists.offsets(), Vec::new());
            let first = offsets[0] as usize;
            let used = lists
                .values()
                .slice(first, offsets[lists.len()] as usize - first);
            render(&used, &mut |item| {
                items.push(match item {
                    Some(item) if is_bare => item.to_string(),
                    item => serde_json::Value::from(item).to_string(),
                });
            })?;
            for (row, bounds) in offsets.windows(2).enumerate() {
                let items = &items[bounds[0] as usize - first..bounds[1] as usize - first];
                emit(
                    lists
                        .is_valid(row)
                        .then(|| format!("[{}]", items.join(",")))
                        .as_deref(),
                );
            }
        }
        _ => {
            let options = FormatOptions::new().with_null("null");
            let formatter = ArrayFormatter::try_new(array, &options)?;
            let nulls = array.logical_nulls();
            for row in 0..array.len() {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    emit(None);
                } else {
                    text.clear();
                    formatter.value(row).write(&mut text)?;
                    emit(Some(&text));
                }
            }
        }
    }
    Ok(())
}
