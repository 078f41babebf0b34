//! Each format, opened as a [`Table`].

mod arrow_file;
mod batches;
mod delimited;
mod excel;
mod grid;
mod header;
mod json;
mod parquet_file;
mod positioned;
pub mod spss_file;
mod text;

use std::cell::Cell;
use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use pulse_diagnostics::{Diagnostic, Result, codes};

use super::table::Table;
use super::{ImportOptions, Source};
use crate::Format;

/// `keep_going` is asked now and then by a format that has much to read before its first block.
pub fn open<'a>(
    source: &'a Source,
    options: &'a ImportOptions,
    keep_going: &dyn Fn() -> Result<()>,
) -> Result<Table<'a>> {
    match source.format {
        Format::Csv | Format::Tsv => delimited::open(source, options),
        Format::Ndjson | Format::JsonArray => json::open(source, options),
        Format::Parquet => parquet_file::open(source),
        Format::Arrow => arrow_file::open(source),
        Format::Excel => excel::open(source, options, keep_going),
        Format::Spss => Err(Diagnostic::internal("an SPSS file needs no typing")),
    }
}

/// The first that is free of `name`, `name_2`, `name_3` and so on, from the `first` of them on.
/// It is then taken.
pub fn unused_name(name: &str, first: usize, taken: &mut HashSet<String>) -> String {
    let mut candidates = (first..).map(|number| match number {
        1 => name.to_string(),
        _ => format!("{name}_{number}"),
    });
    candidates
        .find(|candidate| taken.insert(candidate.clone()))
        .unwrap_or_default()
}

fn damaged(source: &Source, cause: impl std::fmt::Display) -> Diagnostic {
    let Source { name, format, .. } = source;
    let message =
        format!("{name} cannot be read as {format}: {cause}; check its format, or save it again");
    Diagnostic::new(codes::PULSE_IMPORT_SOURCE_INVALID, message).with("path", name)
}

/// Calls a library on the source's bytes. Some panic where those are damaged.
fn guarded<T, E: std::fmt::Display>(
    source: &Source,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    // Such a panic becomes a diagnostic, so it must not also be printed.
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(was_guarded);
    match outcome {
        Ok(result) => result.map_err(|error| damaged(source, error)),
        Err(_) => Err(damaged(source, "it is damaged")),
    }
}
