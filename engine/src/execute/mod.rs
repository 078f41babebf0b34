//! Runs plans: the session, its memory pool, and the physical operators that make it fast.

mod dense;
mod expressions;
mod in_order;
mod on_dictionary;
mod operator;
mod rules;
mod runner;
mod top_rows;
mod window;
mod within;

pub(crate) use runner::Runner;
