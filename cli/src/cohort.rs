//! `pulse cohort`.

use clap::Subcommand;
use pulse_engine::Diagnostic;
use serde_json::{Value, json};

use crate::Global;
use crate::print::{Answer, cell, table};

#[derive(Subcommand)]
pub enum Command {
    /// List the fields, types and labels of a cohort
    Inspect {
        #[arg(required_unless_present = "input")]
        cohort: Option<String>,
        /// The cohort, as a flag
        #[arg(short, long)]
        input: Option<String>,
        /// List every label in the JSON, not only the first 100 of each field
        #[arg(long)]
        full_dict: bool,
    },
    /// List the cohorts and tables under the data directory
    List {
        /// List only the paths that start with this
        prefix: Option<String>,
    },
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Answer, Diagnostic> {
        let engine = global.engine()?;
        Ok(match self {
            Self::Inspect {
                cohort,
                input,
                full_dict,
            } => {
                let arguments = json!({"path": input.or(cohort), "full_dict": full_dict});
                Answer::new(engine.inspect(arguments).await, |data, _| {
                    format!(
                        "{}\n{} records, {} fields",
                        field_table(&data["fields"]),
                        data["record_count"],
                        data["field_count"]
                    )
                })
            }
            Self::List { prefix } => Answer::new(
                engine.list_cohorts(json!({"prefix": prefix})).await,
                |data, _| {
                    table(
                        &["path", "format", "bytes"].map(String::from),
                        &data["cohorts"],
                    )
                },
            ),
        })
    }
}

fn field_table(fields: &Value) -> String {
    const LABELS_SHOWN: usize = 5;
    let row = |field: &Value| {
        let labels = field["dictionary"]["values"]
            .as_array()
            .into_iter()
            .flatten()
            .take(LABELS_SHOWN);
        let mut labels: Vec<String> = labels.map(cell).collect();
        let total = field["dictionary"]["total_entries"].as_u64().unwrap_or(0) as usize;
        labels.extend((total > labels.len()).then(|| format!("and {} more", total - labels.len())));
        json!({
            "field": field["name"],
            "type": field["type"],
            "nulls": if field["nullable"] == true { "yes" } else { "no" },
            "labels": labels.join(", "),
            "description": (field["description_source"] == "schema").then_some(&field["description"]),
        })
    };
    let rows: Vec<Value> = fields.as_array().into_iter().flatten().map(row).collect();
    let columns = ["field", "type", "nulls", "labels", "description"].map(String::from);
    let used: Vec<String> = columns
        .into_iter()
        .filter(|column| rows.iter().any(|row| !cell(&row[column]).is_empty()))
        .collect();
    table(&used, &rows.into())
}
