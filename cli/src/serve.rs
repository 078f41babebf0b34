//! `pulse mcp`.

use clap::Args;
use clap::builder::BoolishValueParser;
use pulse_engine::{DataRoot, Diagnostic, Engine, EngineOptions, Limits, Preset, codes};
use pulse_mcp::Server;

use crate::Global;

#[derive(Args)]
pub struct Command {
    /// The response's shape when a request has no `return`: minimal, standard or full
    #[arg(long = "return", value_name = "PRESET", default_value = "standard")]
    preset: Preset,
    /// Do not list the data directory's cohorts as resources
    #[arg(long, env = "PULSE_MCP_NO_COHORT_SCAN", value_parser = BoolishValueParser::new())]
    no_cohort_scan: bool,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<(), Diagnostic> {
        let folder = global.served_dir().ok_or_else(|| {
            Diagnostic::new(
                codes::CLI_INPUT,
                "data directory required: set PULSE_DATA_DIR or pass --data-dir",
            )
        })?;
        // Questions come seconds apart, and each would otherwise fault its memory in afresh.
        const KEEP_FREED_MILLISECONDS: std::ffi::c_long = 10_000;
        mimalloc::option_set(
            mimalloc::sys::mi_option_purge_delay,
            KEEP_FREED_MILLISECONDS,
        );
        let defaults = Limits::for_server();
        let limits = defaults.with(&global.limit);
        let root = DataRoot::confined(&folder)?;
        let engine = Engine::new(EngineOptions {
            limits,
            default_preset: self.preset,
            ..global.options(root)
        })?;
        let changed = limits.changed_from(&defaults);
        let changed = if changed.is_empty() {
            String::new()
        } else {
            format!(", limits: {}", changed.join(" "))
        };
        eprintln!(
            "pulse mcp: serving over stdio (data dir: {}, cohort-scan: {}, return: {}{changed})",
            folder.display(),
            !self.no_cohort_scan,
            self.preset
        );
        Server::new(engine)
            .listing_cohorts(!self.no_cohort_scan)
            .serve_stdio()
            .await
    }
}
