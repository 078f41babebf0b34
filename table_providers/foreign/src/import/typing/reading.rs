//! Parses one column of one chunk.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNumericType, BooleanArray, BooleanBufferBuilder, Date32Array,
    Decimal128Array, Float64Array, Int64Array, PrimitiveArray, TimestampSecondArray, UInt32Array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, UInt8Type, UInt16Type, UInt32Type};
use pulse_format::{Field, FieldType};

use super::evidence::{Evidence, SERIAL_DATES};
use super::labels::{Labels, Lookup};
use crate::import::cells::moment::{self, Moment, SECONDS_PER_DAY};
use crate::import::cells::number::{self, LARGEST_DECIMAL, Numbers};
use crate::import::cells::{boolean, is_marker};
use crate::import::options::{DateOrder, DecimalMark};
use crate::import::plan::Plan;
use crate::import::table::{Cells, Example, Kind, Lines};
use crate::import::vectors::DIMS;
use crate::import::write::vector_array;
use crate::import::zones::Clock;

/// A way to read cells. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// Whole numbers that are the same under either decimal mark.
    Digits,
    Number(DecimalMark, Precision),
    Boolean,
    Moment(DateOrder, Resolution),
    Vector,
    /// An array of a typed source, stored as it is.
    Unchanged,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Exact,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resolution {
    Day,
    Second,
}

/// One column of one chunk, parsed.
pub struct Piece {
    /// `None` if there was nothing to read.
    pub reading: Option<Reading>,
    pub values: Parsed,
    pub evidence: Evidence,
}

pub enum Parsed {
    Array(ArrayRef),
    /// Whole seconds, and their fractions.
    Instants(ArrayRef, ArrayRef),
    Labels(Lookup),
}

/// What parsing needs to know beside the cells.
pub struct Context<'a> {
    pub plan: &'a Plan<'a>,
    pub name: &'a str,
    pub declared: Option<&'a Field>,
    pub labels: &'a Labels,
    pub lines: &'a Lines,
    pub row_zones: Option<&'a Cells>,
}

/// The first row that a reading does not fit.
pub struct Misfit(pub usize);

type Filled<T> = (Vec<T>, Option<NullBuffer>, Evidence);

impl Context<'_> {
    pub fn read(&self, reading: Reading, cells: &Cells) -> Result<Piece, Misfit> {
        let (values, evidence) = match reading {
            Reading::Digits => self.digits(cells)?,
            Reading::Number(mark, Precision::Exact) => self.exact(cells, mark)?,
            Reading::Number(mark, Precision::Float) => self.floats(cells, mark)?,
            Reading::Boolean => self.booleans(cells)?,
            Reading::Moment(order, Resolution::Day) => self.dates(cells, order)?,
            Reading::Moment(order, Resolution::Second) => self.datetimes(cells, order)?,
            Reading::Vector => self.vectors(cells)?,
            Reading::Unchanged => return Err(Misfit(0)),
            Reading::Text => {
                let evidence = Evidence {
                    has_lists: cells.cells.iter().any(|cell| cell.kind == Kind::List),
                    ..Evidence::default()
                };
                let text = cells.text.as_slice();
                let texts = cells
                    .cells
                    .iter()
                    .map(|cell| (!cell.is_null()).then(|| cell.of(text)));
                (Parsed::Labels(self.labels.look_up(texts)?), evidence)
            }
        };
        Ok(self.piece(reading, values, evidence))
    }

    pub fn piece(&self, reading: Reading, values: Parsed, mut evidence: Evidence) -> Piece {
        let nulls = match &values {
            Parsed::Array(array) | Parsed::Instants(array, _) => array.nulls(),
            Parsed::Labels(lookup) => lookup.nulls.as_ref(),
        };
        let first_null = nulls.and_then(|nulls| (!nulls.inner()).set_indices().next());
        evidence.first_null_line = first_null.map(|row| self.lines.get(row));
        evidence.values = (self.lines.len() - nulls.map_or(0, NullBuffer::null_count)) as u64;
        Piece {
            reading: (evidence.values > 0).then_some(reading),
            values,
            evidence,
        }
    }

    pub fn clock(&self) -> Clock<'_> {
        (self.plan.zones).clock(self.name, self.plan.unit, self.row_zones)
    }

    fn example(&self, row: usize, text: &[u8]) -> Example {
        Example::new(self.lines.get(row), text)
    }

    /// A source's string is a number or a boolean only if the column is declared one.
    #[inline]
    fn may_be_value(&self, kind: Kind) -> bool {
        kind != Kind::String || self.declared.is_some()
    }

    fn declared_type(&self) -> Option<FieldType> {
        self.declared.map(|field| field.field_type)
    }

    #[inline]
    fn fill<T: Default>(
        &self,
        cells: &Cells,
        mut parse: impl FnMut(usize, &[u8], Kind, &mut Evidence) -> Option<T>,
    ) -> Result<Filled<T>, Misfit> {
        let (all_text, rows) = (cells.text.as_slice(), cells.cells.len());
        let mut values = Vec::with_capacity(rows);
        let (mut nulls, mut evidence) = (Nulls::new(rows), Evidence::default());
        for (row, cell) in cells.cells.iter().enumerate() {
            if !cell.is_null() {
                let text = cell.of(all_text);
                if let Some(value) = parse(row, text, cell.kind, &mut evidence) {
                    values.push(value);
                    continue;
                }
                if !self.is_missing(text.trim_ascii(), cell.kind, &mut evidence) {
                    return Err(Misfit(row));
                }
            }
            values.push(T::default());
            nulls.set(row);
        }
        Ok((values, nulls.finish(), evidence))
    }

    fn is_missing(&self, text: &[u8], kind: Kind, evidence: &mut Evidence) -> bool {
        let is_missing = text.is_empty()
            || self.plan.options.null_values.is_empty()
                && self.may_be_value(kind)
                && is_marker(text);
        if is_missing {
            evidence.add_marker(text);
        }
        is_missing
    }

    /// The whole numbers, or the decimals times their scale, that the column may hold.
    fn bounds(&self) -> RangeInclusive<i128> {
        match self.declared {
            Some(field) if field.field_type == FieldType::Decimal => {
                let largest = 10i128.pow(field.decimal.precision.into()) - 1;
                -largest..=largest
            }
            Some(field) => 0..=largest_unsigned(field.field_type).into(),
            None => -LARGEST_DECIMAL..=LARGEST_DECIMAL,
        }
    }

    fn digits(&self, cells: &Cells) -> Result<(Parsed, Evidence), Misfit> {
        let (values, nulls, evidence) = self.fill(cells, |_, text, kind, _| {
            number::digits(text).filter(|_| self.may_be_value(kind))
        })?;
        let values = Int64Array::new(values.into(), nulls);
        let (parsed, evidence) = whole_numbers(&values, evidence);
        let bounds = self.bounds();
        if evidence
            .range
            .is_none_or(|(min, max)| bounds.contains(&min) && bounds.contains(&max))
        {
            return Ok((parsed, evidence));
        }
        let is_outside = |value: i64| !bounds.contains(&value.into());
        let row = values
            .iter()
            .position(|value| value.is_some_and(is_outside));
        Err(Misfit(row.unwrap_or_default()))
    }

    /// Reads numbers by `parse`, and weighs the other decimal mark against `mark`.
    #[inline]
    fn numbers<T: Default>(
        &self,
        cells: &Cells,
        mark: DecimalMark,
        mut parse: impl FnMut(&mut Numbers, usize, &[u8], Kind, &mut Evidence) -> Option<T>,
    ) -> Result<Filled<T>, Misfit> {
        let other_mark = match mark {
            DecimalMark::Point => DecimalMark::Comma,
            DecimalMark::Comma => DecimalMark::Point,
        };
        let [mut own, mut rival, mut plain] = [mark, other_mark, DecimalMark::Point]
            .map(|mark| Numbers::new(mark, self.declared.is_some()));
        self.fill(cells, |row, text, kind, evidence| {
            if !self.may_be_value(kind) {
                return None;
            }
            let is_plain = kind == Kind::Number;
            let value = parse(
                if is_plain { &mut plain } else { &mut own },
                row,
                text,
                kind,
                evidence,
            )?;
            if !evidence.is_proved && !is_plain && text.iter().any(|byte| b".,".contains(byte)) {
                evidence.weigh(own.float(text)?, rival.float(text), || {
                    self.example(row, text)
                });
            }
            if own.met_notation && evidence.notation.is_none() {
                evidence.notation = own
                    .float(text)
                    .map(|value| (self.example(row, text), value));
            }
            Some(value)
        })
    }

    fn exact(&self, cells: &Cells, mark: DecimalMark) -> Result<(Parsed, Evidence), Misfit> {
        let (bounds, scale) = (
            self.bounds(),
            self.declared.map_or(0, |field| field.decimal.scale),
        );
        let (values, nulls, mut evidence) =
            self.numbers(cells, mark, |numbers, _, text, _, _| {
                numbers
                    .exact(text, scale)
                    .filter(|value| bounds.contains(value))
            })?;
        let values = Decimal128Array::new(values.into(), nulls)
            .with_data_type(DataType::Decimal128(38, scale as i8));
        evidence.set_range(min(&values).zip(max(&values)));
        Ok((Parsed::Array(Arc::new(values)), evidence))
    }

    fn floats(&self, cells: &Cells, mark: DecimalMark) -> Result<(Parsed, Evidence), Misfit> {
        let is_narrow = self.declared_type() == Some(FieldType::F32);
        let (values, nulls, mut evidence) =
            self.numbers(cells, mark, |numbers, row, text, kind, evidence| {
                let is_nan = || kind == Kind::Number && text == b"NaN";
                let value = numbers
                    .float(text)
                    .or_else(|| is_nan().then_some(f64::NAN))?;
                if !fits_f32(value) {
                    evidence.is_beyond_f32 = true;
                    if is_narrow {
                        return None;
                    }
                }
                if number::outruns_float(text) && evidence.rounded.is_none() {
                    evidence.rounded = Some(self.example(row, text));
                }
                Some(value)
            })?;
        let values = Float64Array::new(values.into(), nulls);
        evidence.is_beyond_serials = values
            .iter()
            .flatten()
            .any(|value| !SERIAL_DATES.contains(&value));
        Ok((Parsed::Array(Arc::new(values)), evidence))
    }

    fn booleans(&self, cells: &Cells) -> Result<(Parsed, Evidence), Misfit> {
        let (values, nulls, evidence) = self.fill(cells, |_, text, kind, _| {
            boolean(text, self.declared.is_some()).filter(|_| self.may_be_value(kind))
        })?;
        let values = BooleanArray::new(values.into(), nulls);
        Ok((Parsed::Array(Arc::new(values)), evidence))
    }

    fn moments<T: Default>(
        &self,
        cells: &Cells,
        order: DateOrder,
        mut convert: impl FnMut(usize, Moment) -> Option<T>,
    ) -> Result<Filled<T>, Misfit> {
        let other_order = match order {
            DateOrder::DayFirst => DateOrder::MonthFirst,
            DateOrder::MonthFirst => DateOrder::DayFirst,
        };
        let short_years = self.declared.is_some() || self.plan.options.date_order.is_some();
        self.fill(cells, |row, text, _, evidence| {
            let moment = moment::parse(text, order, short_years)?;
            if moment.needs_order && !evidence.is_proved {
                let rival = moment::parse(text, other_order, short_years);
                evidence.weigh(moment, rival, || self.example(row, text));
            }
            convert(row, moment)
        })
    }

    fn dates(&self, cells: &Cells, order: DateOrder) -> Result<(Parsed, Evidence), Misfit> {
        let (days, nulls, evidence) = self.moments(cells, order, |_, moment| {
            let loses_nothing = moment
                .time
                .is_none_or(|time| self.declared.is_some() && (time.seconds, time.nanos) == (0, 0));
            loses_nothing.then_some(moment.days)
        })?;
        Ok((
            Parsed::Array(Arc::new(Date32Array::new(days.into(), nulls))),
            evidence,
        ))
    }

    fn datetimes(&self, cells: &Cells, order: DateOrder) -> Result<(Parsed, Evidence), Misfit> {
        let mut clock = self.clock();
        let (values, nulls, mut evidence) = self.moments(cells, order, |row, moment| {
            let time = moment.time.unwrap_or_default();
            let local = i64::from(moment.days) * SECONDS_PER_DAY + i64::from(time.seconds);
            let seconds = match time.offset {
                Some(offset) => local - i64::from(offset),
                None => clock.instant(local, row, self.lines.get(row)),
            };
            Some((seconds, time.nanos))
        })?;
        evidence.placed = clock.placed;
        Ok(instants(values, nulls, evidence))
    }

    fn vectors(&self, cells: &Cells) -> Result<(Parsed, Evidence), Misfit> {
        let is_narrow = self.declared_type() == Some(FieldType::VectorF32);
        let declared_dim = self.declared.map(|field| usize::from(field.vector.dim));
        let mut dim = declared_dim.filter(|&dim| dim > 0);
        let mut numbers = Numbers::new(DecimalMark::Point, self.declared.is_some());
        let (lists, nulls, evidence) = self.fill(cells, |row, text, kind, evidence| {
            let items = text.strip_prefix(b"[")?.strip_suffix(b"]")?;
            let element = |item: &[u8]| match item.trim_ascii() {
                b"null" | b"NaN" => Some(f64::NAN),
                item => numbers
                    .float(item)
                    .filter(|&value| !is_narrow || fits_f32(value)),
            };
            let list = items.split(|&byte| byte == b',').map(element);
            let list = list.collect::<Option<Vec<f64>>>()?;
            let fits = (kind == Kind::List || self.declared.is_some())
                && DIMS.contains(&list.len())
                && *dim.get_or_insert(list.len()) == list.len();
            evidence
                .dim
                .get_or_insert_with(|| (list.len(), self.example(row, text)));
            fits.then_some(list)
        })?;
        let dim = dim.unwrap_or(*DIMS.start());
        let mut elements = Vec::with_capacity(lists.len() * dim);
        for mut list in lists {
            list.resize(dim, 0.0);
            elements.extend(list);
        }
        Ok((Parsed::Array(vector_array(elements, dim, nulls)), evidence))
    }
}

/// The null rows of a column; it costs nothing while there are none.
pub struct Nulls {
    rows: usize,
    validity: Option<BooleanBufferBuilder>,
}

impl Nulls {
    pub fn new(rows: usize) -> Self {
        Self {
            rows,
            validity: None,
        }
    }

    pub fn set(&mut self, row: usize) {
        let validity = self.validity.get_or_insert_with(|| {
            let mut validity = BooleanBufferBuilder::new(self.rows);
            validity.append_n(self.rows, true);
            validity
        });
        validity.set_bit(row, false);
    }

    pub fn finish(self) -> Option<NullBuffer> {
        self.validity.map(|mut validity| validity.finish().into())
    }
}

pub fn largest_unsigned(field_type: FieldType) -> u64 {
    match field_type {
        FieldType::U4 => 15,
        other => u64::MAX >> (64 - 8 * other.width()),
    }
}

fn fits_f32(value: f64) -> bool {
    (value as f32).is_finite() || !value.is_finite()
}

/// Narrows the numbers, since they go to disk and back.
pub fn whole_numbers(values: &Int64Array, mut evidence: Evidence) -> (Parsed, Evidence) {
    fn measure<T: ArrowNumericType<Native: Into<i128>>>(
        values: PrimitiveArray<T>,
        evidence: &mut Evidence,
    ) -> ArrayRef {
        evidence.set_range(
            min(&values)
                .zip(max(&values))
                .map(|(min, max)| (min.into(), max.into())),
        );
        Arc::new(values)
    }
    let narrowed = match values.values().iter().fold(0, |bits, value| bits | value) {
        0..=0xff => measure::<UInt8Type>(values.unary(|value| value as u8), &mut evidence),
        0x100..=0xffff => measure::<UInt16Type>(values.unary(|value| value as u16), &mut evidence),
        0x1_0000..=0xffff_ffff => {
            measure::<UInt32Type>(values.unary(|value| value as u32), &mut evidence)
        }
        _ => measure(values.clone(), &mut evidence),
    };
    (Parsed::Array(narrowed), evidence)
}

/// `values` are seconds and nanoseconds, both zero in a null row.
pub fn instants(
    values: Vec<(i64, u32)>,
    nulls: Option<NullBuffer>,
    mut evidence: Evidence,
) -> (Parsed, Evidence) {
    let (seconds, nanos): (Vec<i64>, Vec<u32>) = values.into_iter().unzip();
    evidence.has_nanos = nanos.iter().any(|&nanos| nanos > 0);
    let seconds = TimestampSecondArray::new(seconds.into(), nulls.clone()).with_timezone("UTC");
    let parsed = match evidence.has_nanos {
        true => Parsed::Instants(
            Arc::new(seconds),
            Arc::new(UInt32Array::new(nanos.into(), nulls)),
        ),
        false => Parsed::Array(Arc::new(seconds)),
    };
    (parsed, evidence)
}
