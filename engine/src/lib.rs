//! The Pulse analytics engine: typed JSON requests over cohorts, answered in one envelope.
//!
//! A request is decoded, resolved against its cohort, planned, executed and answered, each in the
//! module of that name. [`Engine`] is the way in.

mod call;
mod cohorts;
mod engine;
mod envelope;
mod execute;
mod limits;
mod named_tables;
mod plan;
mod request;
mod respond;

pub use call::{Progress, with_progress};
pub use cohorts::{Conversion, Export, Import, ImportSettings, format_by_name};
pub use engine::{CallOptions, Engine, EngineOptions};
pub use envelope::Envelope;
pub use limits::{Limit, LimitSetting, Limits};
pub use pulse_diagnostics::{Diagnostic, codes};
pub use pulse_foreign::{ExportOptions, FieldSpec, Format, ImportOptions};
pub use pulse_operators::decode;
pub use pulse_table_providers::DataRoot;
pub use request::tables::{
    CohortsArguments, DropArguments, ExportArguments, ImportArguments, ImportsListArguments,
};
pub use request::{
    Arguments, InspectArguments, LabelBinding, LabelMode, LabelResolveArguments,
    LabelTablesArguments, Preset, RangeTablesArguments, Request, SampleArguments,
};
