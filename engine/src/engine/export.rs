//! The calls that write rows to a file. Each is a request whose rows are streamed to a writer.

use std::sync::Arc;

use futures::TryStreamExt;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{ExportOptions, Format};
use pulse_table_providers::Existing;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{CallOptions, Engine, Shared};
use crate::call::blocking;
use crate::cohorts::{TableFile, check_export, describe_schema, format_by_name, prediction};
use crate::plan::{Analysis, Program, Stage, check_bindings, plan_process, resolve};
use crate::request::CohortName;
use crate::respond::{LabelMisses, ResultTable, abridge};
use crate::{Arguments, Conversion, Envelope, Export, ExportArguments, Limits, Request};

/// The keys of a request whose results are not rows.
const NOT_ROWS: [&str; 6] = [
    "crosstab",
    "matrices",
    "overlays",
    "post_tests",
    "regressions",
    "tests",
];

const ROWS_ONLY: CallOptions = CallOptions {
    no_defaults: false,
    no_components: true,
    strict: false,
    echo_request: false,
};

/// An analysis that is planned, with the stages before its rows run.
struct Prepared {
    program: Program,
    table: ResultTable,
    misses: LabelMisses,
    rows: u64,
    warnings: Vec<Diagnostic>,
}

struct Written {
    rows: u64,
    bytes: u64,
    warnings: Vec<Diagnostic>,
}

impl Engine {
    /// Takes [`ExportArguments`], and writes every row of the request's answer.
    pub async fn export_result(&self, arguments: Value, call: CallOptions) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            shared
                .export_result(ExportArguments::decode(arguments)?, call)
                .await
        })
        .await
    }

    /// Writes the records of `cohort`, with only the fields in `include` if there are any.
    pub async fn export(&self, cohort: String, include: Vec<String>, export: Export) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            let prepared = shared.prepare_records(&cohort, &include, &export).await?;
            let export = shared.with_sidecar(export, cohort).await?;
            let written = shared.write(prepared, export, Existing::Replace).await?;
            Envelope::new(&json!({"rows_exported": written.rows}), written.warnings)
        })
        .await
    }

    /// Makes the checks of an export that read no record.
    pub async fn predict_export(
        &self,
        cohort: String,
        include: Vec<String>,
        export: Export,
    ) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            let Prepared {
                table,
                rows,
                mut warnings,
                ..
            } = shared.prepare_records(&cohort, &include, &export).await?;
            let export = shared.with_sidecar(export, cohort).await?;
            warnings.extend(check_export(&export, &table.schema, rows)?);
            prediction(rows, &table.schema, warnings)
        })
        .await
    }

    /// An import and an export in one.
    pub async fn convert(&self, conversion: Conversion) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            let (mut export, request) = (
                conversion.to.clone(),
                all_records(&conversion.from.source, &conversion.to),
            );
            let (cohort, imported) = shared
                .cohorts
                .work(move |cohorts, watch| cohorts.convertible(&conversion, watch))
                .await?;
            export.options.sidecar = imported.spss;
            let prepared = shared
                .prepare(&resolve(request, cohort, &shared.context(ROWS_ONLY))?)
                .await?;
            let written = shared.write(prepared, export, Existing::Replace).await?;
            let schema = describe_schema(&imported.schema);
            let data = json!({"rows_converted": written.rows, "schema": schema});
            Envelope::new(&data, [imported.notes, written.warnings].concat())
        })
        .await
    }

    /// Makes every check of a conversion's import, and those of its export that read no record.
    pub async fn predict_conversion(
        &self,
        Conversion { from, mut to, .. }: Conversion,
    ) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            let imported = shared
                .cohorts
                .work(move |cohorts, watch| cohorts.predict_import(&from, watch))
                .await?;
            to.options.sidecar = imported.spss;
            check_bindings(&to.labels, &imported.schema, &shared.tables)?;
            let warnings = check_export(&to, &imported.schema, imported.rows)?;
            prediction(
                imported.rows,
                &imported.schema,
                [imported.notes, warnings].concat(),
            )
        })
        .await
    }
}

fn all_records(cohort: &str, export: &Export) -> Request {
    Request {
        cohort: CohortName {
            filename: cohort.into(),
            data_dir: None,
        },
        labels: export.labels.clone(),
        ..Request::default()
    }
}

/// Refuses what a file of rows would leave out.
fn rows_request(request: Value, limits: &Limits) -> Result<Request> {
    let request = Request::read(request, limits)?;
    let written = json!(request);
    let unwritten = NOT_ROWS.into_iter().find(|key| !written[key].is_null());
    let unwritten = unwritten.or(written["return"]
        .get("precision")
        .map(|_| "return.precision"));
    match unwritten {
        None => Ok(request),
        Some(key) => {
            let message =
                "a file holds only the rows of an answer, in full precision; leave this key out";
            Err(Diagnostic::new(codes::PULSE_EXPORT_OPTION_UNSUPPORTED, message).at(key))
        }
    }
}

impl Shared {
    async fn export_result(
        &self,
        arguments: ExportArguments,
        call: CallOptions,
    ) -> Result<Envelope> {
        let ExportArguments {
            request,
            out,
            overwrite,
        } = arguments;
        let request = rows_request(request.into(), &self.options.limits)?;
        let format = format_by_name(&out, None)?;
        // This call has no way to ask for it, and a warning lists each name that changes.
        let sanitize_names = format == Format::Spss;
        let options = ExportOptions {
            strict: call.strict,
            sanitize_names,
            ..ExportOptions::default()
        };
        let mut export = Export {
            out,
            format,
            options,
            labels: Vec::new(),
        };
        let analysis = self
            .analyse(
                request,
                CallOptions {
                    no_components: true,
                    ..call
                },
            )
            .await?;
        if !analysis.is_aggregated() {
            export = self
                .with_sidecar(export, analysis.request.cohort.path())
                .await?;
        }
        let prepared = self.prepare(&analysis).await?;
        if call.strict && !prepared.warnings.is_empty() {
            return Ok(Envelope::failure(prepared.warnings));
        }
        let path = export.out.clone();
        let columns = prepared.table.schema.fields.len();
        let Written {
            rows,
            bytes,
            warnings,
        } = self
            .write(prepared, export, Existing::replace_if(overwrite))
            .await?;
        let data = json!({
            "path": path,
            "format": format,
            "rows_exported": rows,
            "column_count": columns,
            "bytes": bytes,
        });
        let mut envelope = Envelope::new(&data, abridge(&self.options.limits, warnings))?;
        envelope.request = call.echo_request.then(|| json!(analysis.request));
        Ok(envelope)
    }

    async fn prepare_records(
        &self,
        cohort: &str,
        include: &[String],
        export: &Export,
    ) -> Result<Prepared> {
        let mut analysis = self.analyse(all_records(cohort, export), ROWS_ONLY).await?;
        let fields = analysis.cohort.fields.clone();
        if let Some(name) = include.iter().find(|name| fields.position(name).is_none()) {
            let known = || fields.fields.iter().map(|field| field.name.as_str());
            let fault = Diagnostic::new(
                codes::PULSE_EXPORT_FIELD_UNKNOWN,
                format!("there is no field {name:?}"),
            );
            return Err(fault
                .with("field", name)
                .with("known_fields", Vec::from_iter(known()))
                .suggest(name, known()));
        }
        if !include.is_empty() {
            analysis.keep_columns(include);
        }
        self.prepare(&analysis).await
    }

    async fn prepare(&self, analysis: &Analysis) -> Result<Prepared> {
        if let Some(first) = analysis.errors.first() {
            return Err(first.clone());
        }
        let trace = |fault| analysis.request.expansion.trace(fault);
        let program = plan_process(analysis, None).map_err(trace)?;
        let is_rows = |stage: &&Stage| Arc::ptr_eq(&stage.result, &program.rows.result);
        for stage in program.stages.iter().filter(|stage| !is_rows(stage)) {
            self.runner.run(stage).await.map_err(trace)?;
        }
        let (rows, warnings) = ResultTable::accounting(analysis, &program);
        let mut table = ResultTable::new(analysis, &program);
        // Groups are in memory by now, so a first look at their rows reads no record again.
        let mut unsigned = table.wide_integers(&program);
        if analysis.is_aggregated() && !unsigned.is_empty() {
            let mut batches = self.runner.stream(&program.rows).await.map_err(trace)?;
            while let Some(batch) = batches.try_next().await.map_err(trace)? {
                unsigned.retain(|&index| table.fits_unsigned(index, &batch));
            }
            table.make_unsigned(&unsigned);
        }
        Ok(Prepared {
            table,
            misses: LabelMisses::new(analysis, &program),
            program,
            rows,
            warnings,
        })
    }

    async fn with_sidecar(&self, mut export: Export, cohort: String) -> Result<Export> {
        if export.format == Format::Spss && !export.options.ignore_sidecar {
            export.options.sidecar = self
                .cohorts
                .work(move |cohorts, watch| cohorts.spss_sidecar(&cohort, watch))
                .await?;
        }
        Ok(export)
    }

    async fn write(
        &self,
        prepared: Prepared,
        export: Export,
        existing: Existing,
    ) -> Result<Written> {
        let Prepared {
            program,
            table,
            mut misses,
            rows,
            warnings,
        } = prepared;
        check_export(&export, &table.schema, rows)?;
        // The next batches are read while one is written.
        let (sender, mut receiver) = mpsc::channel(2);
        let reading = async move {
            let mut batches = self.runner.stream(&program.rows).await?;
            while let Some(batch) = batches.try_next().await? {
                misses.note(&batch);
                if sender.send(batch).await.is_err() {
                    break;
                }
            }
            Ok(Vec::from_iter(misses.warnings()))
        };
        let is_strict = export.options.strict;
        let writing = self.cohorts.work(move |cohorts, watch| {
            let mut file = cohorts.begin_export(&export, &table.schema, existing, watch)?;
            while let Some(batch) = receiver.blocking_recv() {
                file.write(&table.batch(&batch)?, rows, watch)?;
            }
            Ok(file)
        });
        // The channel also closes when reading fails, so only here is the file known to be whole.
        let (file, misses): (TableFile, _) = tokio::try_join!(writing, reading)?;
        if let Some(miss) = misses.first().filter(|_| is_strict) {
            return Err(miss.clone());
        }
        let rows = file.rows;
        let (bytes, changes) = blocking(|watch| file.finish(watch)).await?;
        Ok(Written {
            rows,
            bytes,
            warnings: [warnings, misses, changes].concat(),
        })
    }
}
