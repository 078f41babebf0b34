//! From the batches of a program to the JSON of an answer.

mod cell;
mod components;
mod fit;
mod inspect;
mod predict;
mod process;
mod rows;
mod table;
mod totals;

pub(crate) use fit::{abridge, fit};
pub(crate) use inspect::inspect;
pub(crate) use predict::predict;
pub(crate) use process::{Form, Response};
pub(crate) use table::ResultTable;
