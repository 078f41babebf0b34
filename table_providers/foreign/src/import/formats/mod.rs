//! Each format, opened as a [`Table`].

mod delimited;
mod grid;
mod header;
mod positioned;
mod text;

use std::collections::HashSet;

use pulse_diagnostics::{Diagnostic, Result, codes};

use super::table::Table;
use super::{ImportOptions, Source};
use crate::Format;

/// `keep_going` is asked now and then by a format that has much to read before its first block.
pub fn open<'a>(
    source: &'a Source,
    options: &'a ImportOptions,
    _keep_going: &dyn Fn() -> Result<()>,
) -> Result<Table<'a>> {
    match source.format {
        Format::Csv | Format::Tsv => delimited::open(source, options),
        other => Err(Diagnostic::new(
            codes::PULSE_NOT_SUPPORTED,
            format!("importing {other} is not supported; save the table as CSV"),
        )),
    }
}

/// `name`, or else the first of `name_2`, `name_3` and so on that is free. It is then taken.
pub fn unused_name(name: &str, taken: &mut HashSet<String>) -> String {
    let (mut candidate, mut number) = (name.to_string(), 1);
    while !taken.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

fn damaged(source: &Source, cause: impl std::fmt::Display) -> Diagnostic {
    let Source { name, format, .. } = source;
    let message =
        format!("{name} cannot be read as {format}: {cause}; check its format, or save it again");
    Diagnostic::new(codes::PULSE_IMPORT_SOURCE_INVALID, message).with("path", name)
}
