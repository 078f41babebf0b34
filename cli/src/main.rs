//! The `pulse` command: a thin layer that hands each command to the [`Engine`].

mod api;
mod cohort;
mod convert;
mod export;
mod import;
mod print;
mod progress;
mod serve;
mod table_flags;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgAction, Args, Parser, Subcommand};
use pulse_engine::{DataRoot, Diagnostic, Engine, EngineOptions, LimitSetting, Limits};

use print::Answer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An analytics engine for AI agents, and for the people who work with them.
#[derive(Parser)]
#[command(name = "pulse", version, disable_version_flag = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Print the JSON envelope instead of a table
    #[arg(long, global = true)]
    json: bool,
    /// The directory that paths are relative to
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Set a resource limit, such as max_groups=1000000 or request_timeout=30s
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    limit: Vec<LimitSetting>,
    /// Threads for a query [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

#[derive(Subcommand)]
enum Command {
    /// Run or check a request
    #[command(subcommand)]
    Api(api::Command),
    /// Look at a cohort
    #[command(subcommand)]
    Cohort(cohort::Command),
    /// Turn a table into a cohort
    #[command(subcommand)]
    Import(Box<import::Command>),
    /// Turn a cohort into a table
    #[command(subcommand)]
    Export(Box<export::Command>),
    /// Turn a table into one of another format
    Convert(Box<convert::Command>),
    /// Serve MCP on standard input and output
    Mcp(serve::Command),
}

impl Global {
    /// An engine for one command.
    fn engine(&self) -> Result<Engine, Diagnostic> {
        self.engine_at(self.data_dir.clone())
    }

    /// The data directory of the server, and so of managed imports.
    fn served_dir(&self) -> Option<PathBuf> {
        self.data_dir.clone().or(folder_in("PULSE_DATA_DIR"))
    }

    fn engine_at(&self, folder: Option<PathBuf>) -> Result<Engine, Diagnostic> {
        let root = DataRoot::unconfined(folder.unwrap_or_else(|| ".".into()));
        let limits = Limits::default().with(&self.limit);
        Engine::new(EngineOptions {
            limits,
            caches_columns: false,
            ..self.options(root)
        })
    }

    /// What every engine takes from the flags and the environment.
    fn options(&self, root: DataRoot) -> EngineOptions {
        EngineOptions {
            threads: self.threads,
            label_tables_dir: folder_in("PULSE_LABEL_TABLES_DIR"),
            range_tables_dir: folder_in("PULSE_RANGE_TABLES_DIR"),
            ..EngineOptions::new(root)
        }
    }
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map(Into::into)
}

async fn answer(command: Command, global: &Global) -> Result<Option<Answer>, Diagnostic> {
    Ok(Some(match command {
        Command::Api(command) => command.run(global).await?,
        Command::Cohort(command) => command.run(global).await?,
        Command::Import(command) => command.run(global).await?,
        Command::Export(command) => command.run(global).await?,
        Command::Convert(command) => command.run(global).await?,
        Command::Mcp(command) => return command.run(global).await.map(|()| None),
    }))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli {
        command, global, ..
    } = Cli::parse();
    // A server's standard output is for its client alone.
    let is_json = global.json && !matches!(command, Command::Mcp(_));
    let answer = progress::with_bar(answer(command, &global))
        .await
        .unwrap_or_else(|fault| Some(Answer::failure(fault)));
    answer.map_or(ExitCode::SUCCESS, |answer| answer.print(is_json))
}
