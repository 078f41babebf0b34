//! Every tool, declared once.

use std::pin::Pin;

use pulse_engine::{
    Arguments, CallOptions, Engine, Envelope, InspectArguments, Request, SampleArguments,
};
use serde_json::Value;

type Answer<'a> = Pin<Box<dyn Future<Output = Envelope> + Send + 'a>>;

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: fn() -> &'static Value,
    pub call: for<'a> fn(&'a Engine, Value) -> Answer<'a>,
}

pub(crate) const TOOLS: &[Tool] = &[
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
            group has \"nulls\":\"keep\". An error says what to send instead.",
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
];
