//! From the batches of a program to the JSON of an answer.

mod cell;
mod components;
mod discovery;
mod fit;
mod inspect;
mod label_misses;
mod predict;
mod process;
mod rows;
mod table;
mod totals;

pub(crate) use discovery::{label_matches, label_tables, range_tables};
pub(crate) use fit::{abridge, fit};
pub(crate) use inspect::inspect;
pub(crate) use label_misses::LabelMisses;
pub(crate) use predict::{predict, predict_unread};
pub(crate) use process::{Form, Response};
pub(crate) use table::ResultTable;
