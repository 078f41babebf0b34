//! Cohorts as resources: `pulse://<path>` reads as the cohort's inspect result.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pulse_engine::{Engine, Envelope, codes};
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

const SCHEME: &str = "pulse://";
const JSON: &str = "application/json";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');
const PAGE: usize = 500;

pub(crate) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{SCHEME}{{+path}}"), "pulse-cohort")
        .with_description("The fields, labels and record count of a cohort or table")
        .with_mime_type(JSON)
}

/// A cursor is the last path of the page before.
pub(crate) async fn list(
    engine: &Engine,
    cursor: Option<String>,
) -> Result<ListResourcesResult, ErrorData> {
    let paths = data(engine.cohort_paths().await)?;
    let paths = paths
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let mut paths = paths.filter(|path| Some(*path) > cursor.as_deref());
    let page: Vec<&str> = paths.by_ref().take(PAGE).collect();
    let resource = |path: &&str| {
        Resource::new(
            format!("{SCHEME}{}", utf8_percent_encode(path, ESCAPED)),
            *path,
        )
        .with_mime_type(JSON)
    };
    let mut listed = ListResourcesResult::with_all_items(page.iter().map(resource).collect());
    listed.next_cursor = paths.next().and(page.last()).map(|&path| path.into());
    Ok(listed)
}

pub(crate) async fn read(engine: &Engine, uri: &str) -> Result<ResourceContents, ErrorData> {
    let Some(path) = uri.strip_prefix(SCHEME) else {
        let message = format!("there is no resource {uri:?}; a cohort is {SCHEME}<path>");
        return Err(ErrorData::resource_not_found(
            message,
            Some(json!({"uri": uri})),
        ));
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    let inspected = data(engine.inspect(json!({"path": path})).await);
    let inspected = inspected.map_err(|mut error| {
        error.data.get_or_insert_default()["uri"] = uri.into();
        error
    })?;
    Ok(ResourceContents::text(inspected.to_string(), uri).with_mime_type(JSON))
}

/// An answer without its envelope. An object keeps the warnings as a key.
fn data(envelope: Envelope) -> Result<Value, ErrorData> {
    if let Some(fault) = envelope.errors.first() {
        let error = match fault.code {
            codes::SERVICE_RESOURCE => ErrorData::resource_not_found,
            codes::SERVICE_INTERNAL => ErrorData::internal_error,
            _ => ErrorData::invalid_params,
        };
        return Err(error(fault.to_string(), Some(json!(fault))));
    }
    let mut data = json!(envelope.data);
    if data.is_object() && !envelope.warnings.is_empty() {
        data["warnings"] = json!(envelope.warnings);
    }
    Ok(data)
}
