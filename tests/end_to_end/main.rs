//! Tests of the `pulse` binary, as its users run it.

mod aggregators;
mod cases;
mod command_line;
mod derived;
mod exports;
mod filters;
mod for_each;
mod groupers;
mod imports;
mod invariants;
mod layouts;
mod managed;
mod named_tables;
mod params;
mod refusals;
mod server;
mod surveys;
mod tables;

use pulse_tests::Workspace;

fn workspace() -> Workspace {
    Workspace::new(env!("CARGO_BIN_EXE_pulse"))
}

/// A workspace whose `data.pulse` holds this CSV text.
#[track_caller]
fn cohort(csv: &str) -> Workspace {
    let workspace = workspace();
    workspace.import(csv, &[]);
    workspace
}
