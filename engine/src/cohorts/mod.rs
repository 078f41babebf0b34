//! Cohorts as files: opening any table as one, and whatever writes or removes one.

mod export;
mod import;
mod import_cache;
mod listing;
mod managed;
mod open;
mod reading;
mod recognise;
mod settings;
mod sidecars;
mod store;

pub use export::{Conversion, Export};
pub(crate) use export::{TableFile, check_export};
pub use import::Import;
pub(crate) use import::{describe_schema, prediction};
pub(crate) use open::Notes;
pub use recognise::format_by_name;
pub use settings::ImportSettings;
pub(crate) use store::Cohorts;
