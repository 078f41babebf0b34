//! `pulse convert`.

use clap::{Args, Subcommand};
use pulse_engine::{Conversion, Diagnostic, codes, format_by_name};

use crate::Global;
use crate::import::prediction;
use crate::print::Answer;
use crate::table_flags::{ReadFlags, WriteFlags, choice};

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
pub struct Command {
    #[command(subcommand)]
    check: Option<Check>,
    /// Also keep the cohort that is made on the way
    #[arg(long, value_name = "PATH")]
    keep_pulse: Option<String>,
    #[command(flatten)]
    tables: Tables,
}

#[derive(Subcommand)]
enum Check {
    /// Check a conversion, writing nothing
    Predict(Tables),
}

#[derive(Args)]
struct Tables {
    /// The table to read
    #[arg(required = true)]
    input: Option<String>,
    /// The table to write
    #[arg(required = true)]
    output: Option<String>,
    /// The input's format [default: by its extension]
    #[arg(long, value_name = "FORMAT")]
    from: Option<String>,
    /// The output's format [default: by its extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<String>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Tables {
    fn conversion(self, keep: Option<String>) -> Result<Conversion, Diagnostic> {
        let out = self.output.unwrap_or_default();
        let format = choice(self.to)?.map_or_else(|| format_by_name(&out, Some("--to")), Ok)?;
        let to = self.write.export(out, format, None, self.read.strict)?;
        let from = self
            .read
            .import(self.input.unwrap_or_default(), choice(self.from)?)?;
        if from.options.zone_field.is_some() && keep.is_none() {
            let message = "only a cohort records --zone-field; add --keep-pulse, or leave it out";
            return Err(Diagnostic::new(codes::CLI_INPUT, message).with("flag", "--zone-field"));
        }
        Ok(Conversion { from, to, keep })
    }
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let engine = global.engine()?;
        Ok(match self.check {
            Some(Check::Predict(tables)) => Answer::new(
                engine.predict_conversion(tables.conversion(None)?).await,
                prediction,
            ),
            None => Answer::new(
                engine
                    .convert(self.tables.conversion(self.keep_pulse)?)
                    .await,
                |data, _| format!("Converted {} rows.", data["rows_converted"]),
            ),
        })
    }
}
