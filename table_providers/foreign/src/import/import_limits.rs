//! The fixed limits of an import.

use pulse_diagnostics::{Diagnostic, codes};

/// Bytes of one cell: the most that a label holds.
pub const MAX_CELL_BYTES: usize = u16::MAX as usize;
/// Bytes of one row of a text format.
pub const MAX_ROW_BYTES: usize = 64 << 20;
pub const MAX_COLUMNS: usize = u16::MAX as usize;
/// Objects and arrays inside one another, the row's own object included.
pub const MAX_JSON_DEPTH: usize = 32;
/// Bytes of all the distinct labels of one column.
pub const MAX_LABEL_BYTES: usize = i32::MAX as usize;
/// A compressed source may unpack to this many times its size, or to [`MAX_UNPACKED_BYTES`]
/// if that is more.
pub const MAX_UNPACKED_RATIO: u64 = 200;
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

pub(super) fn exceeded(limit: &str, most: usize, message: String) -> Diagnostic {
    Diagnostic::new(codes::PULSE_IMPORT_LIMIT_EXCEEDED, message)
        .with("limit", limit)
        .with("max", most)
}

pub(super) fn check_columns(count: usize) -> Result<(), Diagnostic> {
    if count <= MAX_COLUMNS {
        return Ok(());
    }
    let message = format!("the source has over {MAX_COLUMNS} columns; split it");
    Err(exceeded("columns", MAX_COLUMNS, message))
}

pub(super) fn check_unpacked(unpacked: u64, packed: u64) -> Result<(), Diagnostic> {
    let most = MAX_UNPACKED_BYTES.max(packed.saturating_mul(MAX_UNPACKED_RATIO));
    if unpacked <= most {
        return Ok(());
    }
    let message = format!(
        "{packed} bytes of the source unpack to over {most}; if it is genuine, import it uncompressed, or as CSV"
    );
    Err(exceeded("unpacked_bytes", most as usize, message))
}
