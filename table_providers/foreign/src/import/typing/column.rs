//! One column on its way to a type.

use arrow::array::ArrayRef;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::FieldType;

use super::arrays;
use super::evidence::Evidence;
use super::labels::Labels;
use super::reading::{Context, Misfit, Parsed, Piece, Precision, Reading, Resolution};
use crate::import::cells::number::EXACT_IN_FLOAT;
use crate::import::options::{DateOrder, DecimalMark, option};
use crate::import::plan::{Declared, Plan, Role};
use crate::import::table::{Cell, Cells, Example, Lines, Values};

pub struct Column {
    pub name: String,
    pub declared: Option<Box<Declared>>,
    /// Whether the explicit schema leaves it out.
    pub is_extra: bool,
    /// The pass that reads it, or that last did.
    pub pass: usize,
    /// The readings that are still possible, in order.
    candidates: Vec<Reading>,
    /// The readings that chunks took.
    taken: Vec<Reading>,
    pub evidence: Evidence,
    pub labels: Labels,
}

impl Column {
    pub fn new(name: &str, plan: &Plan) -> Self {
        let (declared, is_extra) = match plan.role(name) {
            Role::Declared(declared) => (Some(declared), false),
            Role::Inferred => (None, false),
            Role::Extra => (None, true),
        };
        Self {
            name: name.into(),
            candidates: candidates(declared.as_deref(), plan.options.decimal_mark, plan),
            declared,
            is_extra,
            pass: 0,
            taken: Vec::new(),
            evidence: Evidence::default(),
            labels: Labels::default(),
        }
    }

    /// `None` while it has no value.
    pub fn reading(&self) -> Option<Reading> {
        self.taken.iter().copied().max()
    }

    pub fn read(
        &self,
        values: Values,
        lines: &Lines,
        row_zones: Option<&Cells>,
        plan: &Plan,
    ) -> Result<Piece> {
        let context = Context {
            plan,
            name: &self.name,
            declared: self.declared.as_ref().map(|declared| &declared.field),
            labels: &self.labels,
            lines,
            row_zones,
        };
        let mut cells = match values {
            Values::Cells(cells) => cells,
            Values::Array(array) if self.declared.is_none() => {
                return arrays::read(&context, &array, self.candidates == [Reading::Text]);
            }
            Values::Array(array) => arrays::to_cells(&array, &self.name, lines)?,
        };
        blank_out(&mut cells, &plan.options.null_values);
        let mut furthest = 0;
        for &reading in &self.candidates {
            match context.read(reading, &cells) {
                Ok(piece) => return Ok(piece),
                Err(Misfit(row)) => furthest = furthest.max(row),
            }
        }
        Err(self.misfit(
            &Example::new(lines.get(furthest), cells.get(furthest)),
            plan,
        ))
    }

    fn misfit(&self, cell: &Example, plan: &Plan) -> Diagnostic {
        let Some(Declared { field, code }) = self.declared.as_deref() else {
            return Diagnostic::internal("a cell did not fit text");
        };
        let shape = match field.field_type {
            FieldType::Decimal => format!("({},{})", field.decimal.precision, field.decimal.scale),
            vector if vector.is_vector() => {
                ", whose lists hold 2 to 1024 numbers, all as many".into()
            }
            _ => String::new(),
        };
        let fault = format!(
            "does not fit {}{shape}; correct the cell, declare another type, or list it in {}",
            field.field_type,
            option("null_values")
        );
        (plan.unit.cell_fault(*code, &self.name, cell, fault)).with("reason", "misfit")
    }

    /// Takes in the next chunk, and gives its values and their nanoseconds.
    pub fn absorb(&mut self, piece: Option<Piece>, lines: &Lines) -> Result<[Option<ArrayRef>; 2]> {
        let Some(piece) = piece else {
            let first_line = (lines.len() > 0).then(|| lines.get(0));
            self.evidence.first_null_line = self.evidence.first_null_line.or(first_line);
            return Ok([None, None]);
        };
        self.evidence.merge(piece.evidence);
        let Some(reading) = piece.reading else {
            return Ok([None, None]);
        };
        if !self.taken.contains(&reading) {
            self.taken.push(reading);
        }
        Ok(match piece.values {
            Parsed::Array(values) => [Some(values), None],
            Parsed::Instants(seconds, nanos) => [Some(seconds), Some(nanos)],
            Parsed::Labels(lookup) => [Some(self.labels.absorb(lookup, &self.name, lines)?), None],
        })
    }

    /// After a pass: asks for the next one if the chunks disagree.
    pub fn reconcile(&mut self, next_pass: usize, plan: &Plan) -> Result<()> {
        let took_markers = !self.evidence.markers.is_empty() && self.declared.is_none();
        let floor = match self.reading() {
            // `NA` is null only beside numbers, dates or booleans.
            None | Some(Reading::Text) if took_markers => Reading::Text,
            None => return Ok(()),
            Some(_) if self.evidence.ragged.is_some() => match &self.evidence.ragged {
                Some(list) if self.declared.is_some() => return Err(self.misfit(list, plan)),
                _ => Reading::Text,
            },
            Some(last) if self.taken.iter().all(|&taken| self.widens(taken, last)) => return Ok(()),
            Some(last) => last,
        };
        self.candidates.retain(|&reading| reading >= floor);
        self.restart(next_pass);
        Ok(())
    }

    /// Whether values parsed by one reading need only a cast to be those of the other.
    fn widens(&self, from: Reading, to: Reading) -> bool {
        use {Precision::*, Reading::*};
        let is_small = |(min, max)| -EXACT_IN_FLOAT <= min && max <= EXACT_IN_FLOAT;
        let fits_float = self.evidence.range.is_none_or(is_small);
        match (from, to) {
            (Digits, Number(_, Exact)) => true,
            (Digits, Number(_, Float)) => fits_float,
            (Number(mark, Exact), Number(other, Float)) => mark == other && fits_float,
            _ => from == to,
        }
    }

    pub fn read_again_with(&mut self, mark: DecimalMark, next_pass: usize, plan: &Plan) {
        self.candidates = candidates(self.declared.as_deref(), Some(mark), plan);
        self.restart(next_pass);
    }

    fn restart(&mut self, pass: usize) {
        self.pass = pass;
        self.taken.clear();
        self.evidence = Evidence::default();
        self.labels = Labels::default();
    }

    pub fn mark(&self) -> Option<DecimalMark> {
        match self.reading()? {
            Reading::Number(mark, _) => Some(mark),
            _ => None,
        }
    }

    /// The faults that count only once the column's type is known.
    pub fn check(&mut self, plan: &Plan) -> Result<()> {
        if let Some(Reading::Moment(..)) = self.reading()
            && let Some(cell) = self.evidence.open_doubt()
            && plan.options.date_order.is_none()
        {
            let fault = format!(
                "may have the day or the month first, and no date in the column settles it; set {} to dmy or mdy",
                option("date_order")
            );
            let code = codes::PULSE_IMPORT_DATE_ORDER_AMBIGUOUS;
            return Err(plan.unit.cell_fault(code, &self.name, cell, fault));
        }
        if let Some(line) = self.evidence.first_null_line
            && self
                .declared
                .as_ref()
                .is_some_and(|declared| !declared.field.nullable)
        {
            return Err(null_in_required(&self.name, line, plan));
        }
        self.evidence.placed.fault.take().map_or(Ok(()), Err)
    }
}

pub fn null_in_required(name: &str, line: u64, plan: &Plan) -> Diagnostic {
    let fault =
        format!("column {name:?} has no value; fill the cell, or declare the field `nullable`");
    (plan.unit.fault(codes::PULSE_IMPORT_ROW_ERROR, line, fault)).with("column", name)
}

pub fn blank_out(cells: &mut Cells, null_values: &[String]) {
    for null in null_values {
        for cell in &mut cells.cells {
            if cell.of(&cells.text).trim_ascii() == null.trim_ascii().as_bytes() {
                *cell = Cell::default();
            }
        }
    }
}

fn candidates(declared: Option<&Declared>, mark: Option<DecimalMark>, plan: &Plan) -> Vec<Reading> {
    use {Precision::*, Reading::*, Resolution::*};
    let marks = mark.map_or(vec![DecimalMark::Point, DecimalMark::Comma], |mark| {
        vec![mark]
    });
    let orders = (plan.options.date_order)
        .map_or(vec![DateOrder::DayFirst, DateOrder::MonthFirst], |order| {
            vec![order]
        });
    let mut readings = vec![Digits];
    readings.extend(
        marks
            .iter()
            .flat_map(|&mark| [Number(mark, Exact), Number(mark, Float)]),
    );
    readings.push(Boolean);
    readings.extend(
        orders
            .iter()
            .flat_map(|&order| [Moment(order, Day), Moment(order, Second)]),
    );
    readings.extend([Vector, Text]);
    if let Some(declared) = declared {
        use FieldType as Type;
        readings.retain(|reading| match declared.field.field_type {
            Type::U4 | Type::U8 | Type::U16 | Type::U32 | Type::U64 => {
                matches!(reading, Digits | Number(_, Exact))
            }
            Type::Decimal => matches!(reading, Number(_, Exact)),
            Type::F32 | Type::F64 => matches!(reading, Number(_, Float)),
            Type::Bool => *reading == Boolean,
            Type::Date => matches!(reading, Moment(_, Day)),
            Type::DateTime => matches!(reading, Moment(_, Second)),
            Type::VectorF32 | Type::VectorF64 => *reading == Vector,
            _ => *reading == Text,
        });
    }
    readings
}
