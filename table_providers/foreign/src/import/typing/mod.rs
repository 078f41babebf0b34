//! Decides each column's type from every row.
//!
//! A chunk's column is parsed by the first [`reading::Reading`] that fits all its cells. Where the
//! chunks of a column agree, or differ only in width, that is all. Otherwise the column alone is
//! read again, starting from the last of their readings. So the result depends on the data, and
//! not on where chunks end.

mod arrays;
mod column;
mod evidence;
mod fields;
mod labels;
mod notes;
mod passes;
mod reading;
mod text_field;

pub use arrays::to_cells;
pub use fields::{Fields, Origin, decide_fields};
pub use passes::scan;
