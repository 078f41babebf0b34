use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::WeightSpec;

/// One entry of `filterers`, `groups`, `aggregations` and the like. Each family allows some of
/// these keys, and each operator reads some of those.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The name of the output column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Labels, numbers or ISO dates, each as a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<String>>,
    /// A formula, such as `price * units > 100`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// A vector field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector: Option<String>,
    /// The columns of a vector. `*` and `?` match names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<String>>,
    /// The width of a bucket.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "plain_number"
    )]
    pub interval: Option<f64>,
    /// Keeps only these keys, in this order.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "unless_empty"
    )]
    pub include: Option<Vec<String>>,
    /// `keep` gives records with a null key a last group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nulls: Option<Nulls>,
    /// Columns whose values split the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_by: Option<Vec<String>>,
    /// The order of rows. Nulls come last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_by: Option<Vec<SortKey>>,
    /// The rows around each row that it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
    /// The field that says whose record it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject_field: Option<String>,
    /// The date or datetime that orders a subject's records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_field: Option<String>,
    /// The operator's own settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Map<String, Value>>,
    /// Replaces the request's weight; null runs unweighted.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub weight: Option<Option<WeightSpec>>,
    /// An IANA time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tz: Option<String>,
    /// A category that holds each record's time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tz_field: Option<String>,
    /// Repeats the slot for each combination: `{axes: [{name, values}], mode: grid|zip}`. Write `{{name}}` in its strings, or `{"$var": "name"}` for a whole value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Nulls {
    Drop,
    Keep,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SortKey {
    pub field: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub desc: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// Always `rows`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Rows before this one; all of them if absent.
    pub preceding: Option<u32>,
    /// Rows after this one; all of them if absent.
    pub following: Option<u32>,
}

/// Tells a null from an absent key.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Some clients send an empty list for a key that they mean to leave out.
fn unless_empty<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::<Vec<String>>::deserialize(deserializer)?.filter(|keys| !keys.is_empty()))
}

/// Writes 10, not 10.0.
fn plain_number<S: serde::Serializer>(
    number: &Option<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match *number {
        Some(whole) if whole == f64::from(whole as i32) => serializer.serialize_i32(whole as i32),
        _ => number.serialize(serializer),
    }
}

impl Slot {
    pub fn values(&self) -> &[String] {
        self.values.as_deref().unwrap_or_default()
    }

    /// `label`, or else the operator's name and then that of what it reads.
    pub fn output_name(&self) -> String {
        let input = self.field.as_ref().or(self.vector.as_ref()).or(self
            .fields
            .iter()
            .flatten()
            .next());
        let parts: Vec<&str> = self
            .operator
            .iter()
            .chain(input)
            .map(String::as_str)
            .collect();
        self.label.clone().unwrap_or_else(|| parts.join("_"))
    }

    /// The keys that were given.
    pub(crate) fn keys(&self) -> Vec<String> {
        match serde_json::to_value(self) {
            Ok(Value::Object(keys)) => keys.into_iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        }
    }
}
