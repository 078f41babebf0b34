//! The functions of whole arrays that only formulas lower to.

pub mod choice;
pub mod exact;
pub mod floats;
pub mod sets;
pub mod texts;
pub mod vectors;
