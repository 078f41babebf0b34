//! `pulse import`.

use clap::{Args, Subcommand};
use pulse_engine::Diagnostic;
use serde_json::{Value, json};

use crate::Global;
use crate::print::{Answer, cell, table};
use crate::table_flags::{ByFormat, ReadFlags, choice};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Format(ByFormat<ToCohort>),
    /// Check an import and show its fields, writing nothing
    Predict {
        /// The table
        #[arg(short, long)]
        input: String,
        #[command(flatten)]
        source: SourceFlags,
    },
    /// Print the inferred schema, to edit and pass to --schema
    SchemaTemplate {
        /// The table
        input: String,
        #[command(flatten)]
        source: SourceFlags,
    },
    /// Make a managed import, which is removed when it has long been unused
    Auto {
        /// The table
        input: String,
        /// The import's name [default: the table's]
        #[arg(long)]
        handle: Option<String>,
        /// How long it is kept after its last use, such as 90m, or pin [default: 7d]
        #[arg(long)]
        ttl: Option<String>,
        /// Replace an import that has the same handle
        #[arg(long)]
        overwrite: bool,
        #[command(flatten)]
        source: SourceFlags,
    },
    /// List the managed imports
    List,
    /// Remove a managed import
    Drop { handle: String },
}

#[derive(Args)]
pub struct ToCohort {
    /// The table
    #[arg(short, long)]
    input: String,
    /// The cohort to write
    #[arg(short, long)]
    output: String,
    #[command(flatten)]
    flags: ReadFlags,
}

#[derive(Args)]
pub struct SourceFlags {
    /// The table's format [default: by its extension]
    #[arg(short, long)]
    format: Option<String>,
    #[command(flatten)]
    flags: ReadFlags,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let engine = match self {
            Self::Auto { .. } | Self::List | Self::Drop { .. } => {
                global.engine_at(global.served_dir())?
            }
            _ => global.engine()?,
        };
        Ok(match self {
            Self::Format(command) => {
                let (
                    format,
                    ToCohort {
                        input,
                        output,
                        flags,
                    },
                ) = command.split();
                Answer::new(
                    engine
                        .import(flags.import(input, Some(format))?, output)
                        .await,
                    |data, _| format!("Imported {} rows.", data["rows_imported"]),
                )
            }
            Self::Predict { input, source } => {
                let import = source.flags.import(input, choice(source.format)?)?;
                Answer::new(engine.predict_import(import).await, prediction)
            }
            Self::SchemaTemplate { input, source } => {
                let import = source.flags.import(input, choice(source.format)?)?;
                Answer::new(engine.schema_template(import).await, |schema, _| {
                    format!("{schema:#}")
                })
            }
            Self::Auto {
                input,
                handle,
                ttl,
                overwrite,
                source,
            } => {
                let mut arguments = json!(source.flags.options()?);
                for (key, value) in [
                    ("source", Some(input)),
                    ("format", source.format),
                    ("handle", handle),
                    ("ttl", ttl),
                ] {
                    arguments[key] = value.into();
                }
                arguments["overwrite"] = overwrite.into();
                Answer::new(engine.import_managed(arguments).await, |data, _| {
                    match data["managed"] == true {
                        true => format!("Imported to {}.", cell(&data["path"])),
                        false => format!("{} is a cohort already.", cell(&data["path"])),
                    }
                })
            }
            Self::List => Answer::new(engine.list_imports(json!({})).await, |data, _| {
                table(
                    &["handle", "path", "expires_in"].map(String::from),
                    &data["imports"],
                )
            }),
            Self::Drop { handle } => Answer::new(
                engine.drop_import(json!({"handle": handle})).await,
                |data, _| format!("Dropped {}.", cell(&data["handle"])),
            ),
        })
    }
}

/// What an import, an export or a conversion would write.
pub fn prediction(data: &Value, _: &[String]) -> String {
    let fields = table(
        &["name", "type", "nullable"].map(String::from),
        &data["schema"]["fields"],
    );
    format!("{fields}\n{} rows", data["estimated_rows"])
}
