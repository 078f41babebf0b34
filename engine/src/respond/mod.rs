//! From the batches of a program to the JSON of an answer.

mod cell;
mod components;
mod fit;
mod inspect;
mod predict;
mod process;
mod rows;
mod totals;

pub(crate) use fit::fit;
pub(crate) use inspect::inspect;
pub(crate) use predict::predict;
pub(crate) use process::{Form, Response};
