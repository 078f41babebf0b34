//! Tells a cohort from a table, and a table's format.

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::Format;
use pulse_format::ReadAt;
use pulse_table_providers::LocalFile;

/// A table's format by its extension. `option` is how the caller could name it instead.
pub fn format_by_name(name: &str, option: Option<&str>) -> Result<Format> {
    Format::from_path(name).ok_or_else(|| unknown_format(name, option))
}

pub(super) fn unknown_format(name: &str, option: Option<&str>) -> Diagnostic {
    let extensions = Format::ALL.map(|format| format.extensions()[0]).join(", .");
    let option = option
        .map(|option| format!(", or give {option}"))
        .unwrap_or_default();
    let message = format!(
        "the name {name:?} does not tell a table's format; end it in one of .{extensions}{option}"
    );
    Diagnostic::new(codes::PULSE_IMPORT_FORMAT_UNKNOWN, message).with("path", name)
}

/// None for a cohort, and for what is neither, which the cohort reader then refuses. The
/// content decides where the name has no table's extension.
pub(super) fn table_format(name: &str, file: &LocalFile) -> Option<Format> {
    let mut start = [0; 4096];
    let start = &mut start[..file.metadata.len().min(4096) as usize];
    file.file.read_exact_at(start, 0).ok()?;
    if start.starts_with(b"PULSE\0\0\0") {
        return None;
    }
    Format::from_path(name).or_else(|| by_content(start))
}

fn by_content(start: &[u8]) -> Option<Format> {
    /// Where a zip file has the name of its first entry.
    const FIRST_ENTRY: usize = 30;
    const WORKBOOK_ENTRIES: [&[u8]; 5] = [
        b"[Content_Types]",
        b"_rels/",
        b"docProps/",
        b"xl/",
        b"mimetype",
    ];
    match start {
        [b'P', b'A', b'R', b'1', ..] => Some(Format::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Some(Format::Arrow),
        [b'$', b'F', b'L', b'2' | b'3', ..] => Some(Format::Spss),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(Format::Excel),
        [b'P', b'K', 3, 4, ..] => {
            let entry = start.get(FIRST_ENTRY..)?;
            WORKBOOK_ENTRIES
                .iter()
                .any(|known| entry.starts_with(known))
                .then_some(Format::Excel)
        }
        _ if start.contains(&0) => None,
        _ => match start
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(start)
            .trim_ascii()
        {
            [b'{', ..] => Some(Format::Ndjson),
            [b'[', ..] => Some(Format::JsonArray),
            text => {
                let mut lines = text.split(|&byte| byte == b'\n');
                let is_row = |line: &[u8]| line.iter().any(|byte| b",;\t|".contains(byte));
                (is_row(lines.next()?) && is_row(lines.next()?)).then_some(Format::Csv)
            }
        },
    }
}
