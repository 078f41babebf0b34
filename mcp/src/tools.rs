//! Every tool, declared once.

use std::pin::Pin;

use pulse_engine::{
    Arguments, CallOptions, CohortsArguments, DropArguments, Engine, Envelope, ExportArguments,
    ImportArguments, ImportsListArguments, InspectArguments, LabelResolveArguments,
    LabelTablesArguments, RangeTablesArguments, Request, SampleArguments,
};
use serde_json::Value;

type Answer<'a> = Pin<Box<dyn Future<Output = Envelope> + Send + 'a>>;

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: fn() -> &'static Value,
    pub call: for<'a> fn(&'a Engine, Value) -> Answer<'a>,
}

/// The tools that may replace or remove a file under the data directory.
pub(crate) const WRITING_TOOLS: &[Tool] = &[
    Tool {
        name: "pulse_import",
        description: "Imports a table with options (a sheet, a date order, a charset, forced types) and gives the \
            `path` of its cohort. A table that needs none needs no import: name it as the cohort. The import is \
            removed when it has not been used for `ttl`.",
        schema: ImportArguments::schema,
        call: |engine, arguments| Box::pin(engine.import_managed(arguments)),
    },
    Tool {
        name: "pulse_drop",
        description: "Removes a managed import. Its source is not touched.",
        schema: DropArguments::schema,
        call: |engine, arguments| Box::pin(engine.drop_import(arguments)),
    },
    Tool {
        name: "pulse_export",
        description: "Writes every row of a pulse_process request to a file under the data directory, however many \
            there are. Example: {\"request\":{\"cohort\":{\"filename\":\"sales.pulse\"}},\"out\":\"sales.xlsx\"}.",
        schema: ExportArguments::schema,
        call: |engine, arguments| Box::pin(engine.export_result(arguments, CallOptions::default())),
    },
];

/// The tools that only read.
pub(crate) const TOOLS: &[Tool] = &[
    Tool {
        name: "pulse_cohorts",
        description: "Lists the cohorts and tables (CSV, JSON, Parquet, Arrow, Excel, SPSS) under the data directory. \
            Each `path` can be named as a cohort as it is.",
        schema: CohortsArguments::schema,
        call: |engine, arguments| Box::pin(engine.list_cohorts(arguments)),
    },
    Tool {
        name: "pulse_imports_list",
        description: "Lists the managed imports, with how each was read and when it expires.",
        schema: ImportsListArguments::schema,
        call: |engine, arguments| Box::pin(engine.list_imports(arguments)),
    },
    Tool {
        name: "pulse_inspect",
        description: "Lists a cohort's fields with their types and labels, and its record count. It reads no records. \
            Call it before writing a request.",
        schema: InspectArguments::schema,
        call: |engine, arguments| Box::pin(engine.inspect(arguments)),
    },
    Tool {
        name: "pulse_process",
        description: "Answers a question about a cohort: filter, group, aggregate, sort. Example: \
            {\"cohort\":{\"filename\":\"sales.pulse\"},\
            \"filterers\":[{\"type\":\"FILTER_RANGE\",\"field\":\"day\",\"values\":[\"2025-01-01\",\"2025-03-31\"]}],\
            \"groups\":[{\"type\":\"GROUP_CATEGORY\",\"field\":\"region\"}],\
            \"aggregations\":[{\"type\":\"AGG_AVERAGE\",\"field\":\"amount\",\"label\":\"mean\"},{\"type\":\"AGG_COUNT\",\"label\":\"n\"}],\
            \"sort\":[{\"field\":\"mean\",\"desc\":true}],\"limit\":10}. \
            The rows are at data.data. Without groups or aggregations they are the records. \
            AGG_PERCENTILE takes params.percentile (0 to 100). AGG_VARIANCE and AGG_STDDEV are of the population \
            unless params.ddof is 1. GROUP_RANGE takes interval, and GROUP_DATE params.component (year, quarter, \
            month, week, day, day_of_week, hour, hour_of_day). Records with a null key form no group unless the \
            group has \"nulls\":\"keep\". An error says what to send instead, and an unknown key in an \
            operator's params lists the params that it takes.",
        schema: Request::schema,
        call: |engine, request| Box::pin(engine.process(request, CallOptions::default())),
    },
    Tool {
        name: "pulse_predict",
        description: "Checks a pulse_process request without reading any record. It lists every error at once, \
            and the defaults that would apply.",
        schema: Request::schema,
        call: |engine, request| Box::pin(engine.predict(request, CallOptions::default())),
    },
    Tool {
        name: "pulse_sample",
        description: "Returns the first records of a cohort. A null value's key is left out.",
        schema: SampleArguments::schema,
        call: |engine, arguments| Box::pin(engine.sample(arguments)),
    },
    Tool {
        name: "pulse_label_tables",
        description: "Lists the label tables, which show stored codes as names through a request's `labels`.",
        schema: LabelTablesArguments::schema,
        call: |engine, arguments| Box::pin(engine.label_tables(arguments)),
    },
    Tool {
        name: "pulse_label_resolve",
        description: "Finds the stored value (`key`) for a name in a label table, best match first, whatever \
            its case, accents or small typos. A score of 1 is exact. Filters take the key, not the name.",
        schema: LabelResolveArguments::schema,
        call: |engine, arguments| Box::pin(engine.label_resolve(arguments)),
    },
    Tool {
        name: "pulse_range_tables",
        description: "Lists the named date and numeric ranges, such as fiscal quarters or age bands, that \
            GROUP_DATE_RANGES, FILTER_DATE_RANGES and GROUP_NUMERIC_RANGES take as params.table. Ask by \
            `table` for one that is marked ranges_omitted.",
        schema: RangeTablesArguments::schema,
        call: |engine, arguments| Box::pin(engine.range_tables(arguments)),
    },
];
