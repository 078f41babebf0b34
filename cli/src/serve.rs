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
    /// Do not walk the data directory at startup (the server never does)
    #[arg(long, env = "PULSE_MCP_NO_COHORT_SCAN", value_parser = BoolishValueParser::new())]
    no_cohort_scan: bool,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<(), Diagnostic> {
        let from_environment = || {
            std::env::var_os("PULSE_DATA_DIR")
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
        };
        let folder = global
            .data_dir
            .clone()
            .or_else(from_environment)
            .ok_or_else(|| {
                Diagnostic::new(
                    codes::CLI_INPUT,
                    "data directory required: set PULSE_DATA_DIR or pass --data-dir",
                )
            })?;
        let defaults = Limits::for_server();
        let limits = defaults.with(&global.limit);
        let root = DataRoot::confined(&folder)?;
        let engine = Engine::new(EngineOptions {
            limits,
            default_preset: self.preset,
            threads: global.threads,
            ..EngineOptions::new(root)
        })?;
        let changed = limits.changed_from(&defaults);
        let changed = if changed.is_empty() {
            String::new()
        } else {
            format!(", limits: {}", changed.join(" "))
        };
        eprintln!(
            "pulse mcp: serving over stdio (data dir: {}, return: {}{changed})",
            folder.display(),
            self.preset
        );
        Server::new(engine).serve_stdio().await
    }
}
