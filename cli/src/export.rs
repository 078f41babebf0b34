//! `pulse export`.

use clap::{Args, Subcommand};
use pulse_engine::{Diagnostic, Export, Format};
use serde_json::Value;

use crate::Global;
use crate::import::prediction;
use crate::print::Answer;
use crate::table_flags::{ByFormat, WriteFlags};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Format(ByFormat<ToTable>),
    /// Check an export, writing nothing
    Predict {
        /// The format to check for
        #[arg(short, long, default_value = "csv")]
        format: String,
        #[command(flatten)]
        records: Records,
    },
}

#[derive(Args)]
pub struct ToTable {
    /// The table to write; text is compressed if the name ends in .gz or .zst
    #[arg(short, long)]
    output: String,
    #[command(flatten)]
    records: Records,
}

#[derive(Args)]
pub struct Records {
    /// The cohort
    #[arg(short, long)]
    input: String,
    /// A field to write [default: all]
    #[arg(long, value_name = "FIELD")]
    include: Vec<String>,
    #[command(flatten)]
    flags: WriteFlags,
    /// SPSS: the encoding [default: the source's, or UTF-8]
    #[arg(long, value_name = "NAME")]
    charset: Option<String>,
    /// Fail where the format would change a value
    #[arg(long)]
    strict: bool,
}

impl Records {
    fn split(
        self,
        format: Format,
        out: String,
    ) -> Result<(String, Vec<String>, Export), Diagnostic> {
        let export = self.flags.export(out, format, self.charset, self.strict)?;
        Ok((self.input, self.include, export))
    }
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let engine = global.engine()?;
        Ok(match self {
            Self::Format(command) => {
                let (format, ToTable { output, records }) = command.split();
                let (cohort, include, export) = records.split(format, output)?;
                Answer::new(engine.export(cohort, include, export).await, exported)
            }
            Self::Predict { format, records } => {
                let (cohort, include, export) = records.split(format.parse()?, String::new())?;
                Answer::new(
                    engine.predict_export(cohort, include, export).await,
                    prediction,
                )
            }
        })
    }
}

pub fn exported(data: &Value, _: &[String]) -> String {
    format!("Exported {} rows.", data["rows_exported"])
}
