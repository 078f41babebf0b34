use arrow::datatypes::DataType;

use crate::import::table::Example;
use crate::import::zones::Placed;

/// The numbers by which a spreadsheet counts the days from 1927 to 2064.
pub const SERIAL_DATES: std::ops::Range<f64> = 10_000.0..60_000.0;

/// What the cells of a column have shown. Each example is the first of its kind.
#[derive(Default)]
pub struct Evidence {
    /// Cells that are not null.
    pub values: u64,
    pub first_null_line: Option<u64>,
    /// The spellings, such as `NA`, that were taken for null.
    pub markers: Vec<String>,
    /// The least and the greatest whole number.
    pub range: Option<(i128, i128)>,
    pub is_beyond_f32: bool,
    /// Whether a number lies outside [`SERIAL_DATES`].
    pub is_beyond_serials: bool,
    /// Whether a cell rules out the other decimal mark, or the other order of day and month.
    pub is_proved: bool,
    /// A cell that the other mark or order reads differently.
    pub doubt: Option<Example>,
    /// A number in a notation for people, and its value.
    pub notation: Option<(Example, f64)>,
    pub rounded: Option<Example>,
    pub has_nanos: bool,
    pub placed: Placed,
    pub has_lists: bool,
    /// The length of the lists of a vector.
    pub dim: Option<(usize, Example)>,
    /// A list of another length.
    pub ragged: Option<Example>,
    /// The type of a typed source's column that is stored as it is.
    pub data_type: Option<DataType>,
}

impl Evidence {
    pub fn merge(&mut self, later: Self) {
        self.values += later.values;
        self.first_null_line = self.first_null_line.or(later.first_null_line);
        for marker in later.markers {
            self.add_marker(marker.as_bytes());
        }
        self.range = [self.range, later.range]
            .into_iter()
            .flatten()
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        self.is_beyond_f32 |= later.is_beyond_f32;
        self.is_beyond_serials |= later.is_beyond_serials;
        self.is_proved |= later.is_proved;
        self.doubt = self.doubt.take().or(later.doubt);
        self.notation = self.notation.take().or(later.notation);
        self.rounded = self.rounded.take().or(later.rounded);
        self.has_nanos |= later.has_nanos;
        self.placed.merge(later.placed);
        self.has_lists |= later.has_lists;
        match (&self.dim, later.dim) {
            (None, later) => self.dim = later,
            (Some((dim, _)), Some((other, list))) if *dim != other => {
                self.ragged.get_or_insert(list);
            }
            _ => {}
        }
        self.data_type = self.data_type.take().or(later.data_type);
    }

    pub fn set_range(&mut self, range: Option<(i128, i128)>) {
        let is_serial = |number: i128| SERIAL_DATES.contains(&(number as f64));
        self.range = range;
        self.is_beyond_serials = range.is_some_and(|(min, max)| !is_serial(min) || !is_serial(max));
    }

    pub fn add_marker(&mut self, marker: &[u8]) {
        if !self.markers.iter().any(|known| known.as_bytes() == marker) {
            self.markers.push(String::from_utf8_lossy(marker).into());
        }
    }

    /// Weighs what the other mark or order makes of a cell that was read as `value`.
    pub fn weigh<T: PartialEq>(&mut self, value: T, rival: Option<T>, cell: impl Fn() -> Example) {
        match rival {
            None => self.is_proved = true,
            Some(rival) if rival != value => drop(self.doubt.get_or_insert_with(cell)),
            Some(_) => {}
        }
    }

    /// A cell that can be read in two ways, if nothing in the column says which.
    pub fn open_doubt(&self) -> Option<&Example> {
        self.doubt.as_ref().filter(|_| !self.is_proved)
    }
}
