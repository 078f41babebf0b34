//! `pulse import`.

use std::path::PathBuf;

use clap::Args;
use pulse_engine::{Diagnostic, Format, ImportOptions};

use crate::Global;
use crate::print::Answer;

#[derive(Args)]
pub struct Command {
    format: Format,
    /// The table
    #[arg(short, long)]
    input: String,
    /// The cohort to write
    #[arg(short, long)]
    output: PathBuf,
    /// A JSON file that lists the fields
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let schema = self.schema.map(|path| {
            serde_json::from_value(crate::api::read_json(&path)?).map_err(Diagnostic::internal)
        });
        let options = ImportOptions {
            schema: schema.transpose()?,
            ..ImportOptions::default()
        };
        let envelope = global
            .engine()?
            .import(self.input, self.format, self.output, options)
            .await;
        Ok(Answer::new(envelope, |data, _| {
            format!("Imported {} rows.", data["rows_imported"])
        }))
    }
}
