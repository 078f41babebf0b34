//! `pulse api`: the requests that an agent sends over MCP.

use std::io;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use pulse_engine::{CallOptions, Diagnostic, LabelBinding, codes};
use serde_json::{Value, json};

use crate::Global;
use crate::print::{Answer, cell, table};

#[derive(Subcommand)]
pub enum Command {
    /// Filter, group and aggregate a cohort
    Process {
        #[command(flatten)]
        request: RequestFlags,
        /// Leave the working behind each figure out of the JSON
        #[arg(long)]
        no_components: bool,
        /// Write every row to this file, in the format that its extension names
        #[arg(short, long, value_name = "FILE")]
        out: Option<String>,
        /// Replace the file if it exists
        #[arg(long, requires = "out")]
        overwrite: bool,
    },
    /// Check a request without reading any record
    Predict(RequestFlags),
    /// Show the first records of a cohort
    Sample {
        /// The cohort
        #[arg(
            short,
            long,
            required_unless_present = "request",
            conflicts_with = "request"
        )]
        input: Option<String>,
        /// A JSON file holding {cohort, n, labels}, or - for standard input
        #[arg(short, long, value_name = "FILE")]
        request: Option<PathBuf>,
        /// How many records [default: 10]
        #[arg(short = 'n', long)]
        count: Option<u32>,
        /// Show a category through a label table
        #[arg(long, value_name = "FIELD=TABLE[:replace|augment]")]
        labels: Vec<LabelBinding>,
        /// Repeat the request in the JSON
        #[arg(long)]
        echo_request: bool,
    },
}

#[derive(Args)]
pub struct RequestFlags {
    /// A JSON file holding the request, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    request: PathBuf,
    /// Require a `type` in every group and aggregation
    #[arg(long)]
    no_defaults: bool,
    /// Turn warnings into errors
    #[arg(long)]
    strict: bool,
    /// Repeat the request, after defaults, in the JSON
    #[arg(long)]
    echo_request: bool,
}

impl RequestFlags {
    fn options(&self) -> CallOptions {
        CallOptions {
            no_defaults: self.no_defaults,
            strict: self.strict,
            echo_request: self.echo_request,
            no_components: false,
        }
    }
}

pub fn read_json(path: &std::path::Path) -> Result<Value, Diagnostic> {
    let text = if path.as_os_str() == "-" {
        io::read_to_string(io::stdin())
    } else {
        std::fs::read_to_string(path)
    };
    let text = text.map_err(|error| Diagnostic::io("read", path.display(), error))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        Diagnostic::new(
            codes::SERVICE_VALIDATION,
            format!("{} is not valid JSON: {error}", path.display()),
        )
    })
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let engine = global.engine()?;
        Ok(match self {
            Self::Process {
                request,
                out: Some(out),
                overwrite,
                ..
            } => {
                let arguments = json!({"request": read_json(&request.request)?, "out": out, "overwrite": overwrite});
                Answer::new(
                    engine.export_result(arguments, request.options()).await,
                    crate::export::exported,
                )
            }
            Self::Process {
                request,
                no_components,
                ..
            } => {
                // A table has no place for components, so they are not computed for one.
                let options = CallOptions {
                    no_components: no_components || !global.json,
                    ..request.options()
                };
                Answer::new(
                    engine.process(read_json(&request.request)?, options).await,
                    |data, columns| table(columns, &data["data"]),
                )
            }
            Self::Predict(request) => Answer::new(
                engine
                    .predict(read_json(&request.request)?, request.options())
                    .await,
                prediction,
            ),
            Self::Sample {
                input,
                request,
                count,
                labels,
                echo_request,
            } => {
                let mut request = request.map_or_else(
                    || Ok(json!({"cohort": {"filename": input}})),
                    |path| read_json(&path),
                )?;
                if let (Some(request), Some(count)) = (request.as_object_mut(), count) {
                    request.insert("n".into(), count.into());
                }
                if let Some(request) = request.as_object_mut().filter(|_| !labels.is_empty()) {
                    request.insert("labels".into(), json!(labels));
                }
                let options = CallOptions {
                    echo_request,
                    ..CallOptions::default()
                };
                Answer::new(
                    engine.sample_request(request, options).await,
                    |data, columns| table(columns, data),
                )
            }
        })
    }
}

fn prediction(data: &Value, _: &[String]) -> String {
    let verdict = if data["valid"] == true {
        "valid"
    } else {
        "not valid"
    };
    let defaults = data["defaults_applied"].as_array().into_iter().flatten();
    let defaults = defaults.map(|default| {
        format!(
            "\nBy default, {} gets {}.",
            cell(&default["field"]),
            cell(&default["type"])
        )
    });
    format!(
        "The request is {verdict}. The cohort has {} records.{}",
        data["record_count"],
        defaults.collect::<String>()
    )
}
