//! Formulas, evaluated over four records. Expected values are written as text, with `-` for null.

mod faults;
mod random;
mod table;
mod values;
