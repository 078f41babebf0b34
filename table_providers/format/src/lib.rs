//! The `.pulse` file format: bytes to and from Arrow. It knows no query engine.
//!
//! [`Cohort`] reads a file or a shard archive. [`encode_header`] and [`encode_records`] write one.

mod archive;
mod cohort;
mod cursor;
mod decode;
mod dictionary;
mod encode;
mod extension;
mod field_type;
mod header;
mod labels;
mod layout;
mod read_at;
mod schema;
mod zone;

pub use cohort::{Cohort, Shard};
pub use dictionary::Dictionary;
pub use encode::encode_records;
pub use field_type::FieldType;
pub use header::encode_header;
pub use labels::widened;
pub use layout::{Cell, ParentGroup, RecordLayout};
pub use read_at::ReadAt;
pub use schema::{Decimal, Field, Schema, VectorKind, VectorShape, label_type};
pub use zone::parse_zone;

use pulse_diagnostics::{Diagnostic, codes};

fn damaged(fault: impl std::fmt::Display) -> Diagnostic {
    let fix = "copy the file again, or import it again from its source";
    Diagnostic::new(codes::ENCODING_INVALID, format!("{fault}; {fix}"))
}
