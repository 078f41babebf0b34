use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::aggregate::AGGREGATORS;
use pulse_operators::attribute::ATTRIBUTES;
use pulse_operators::feature::FEATURES;
use pulse_operators::filter::FILTERS;
use pulse_operators::group::GROUPERS;
use pulse_operators::window::WINDOWS;
use pulse_operators::{Family, Slot, SortKey, WeightSpec};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::for_each::Expansion;
use super::{Arguments, CohortName, LabelBinding, Return, arguments};
use crate::Limits;

/// One question about one cohort.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// A name that the response repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The data to read, as `{"filename": "sales.pulse"}`.
    pub cohort: CohortName,
    /// Columns derived from every record, before the filters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "features")]
    pub features: Vec<Slot>,
    /// Conditions that a record must all meet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "filters")]
    pub filterers: Vec<Slot>,
    /// Columns derived from the records that pass the filters, such as by a formula.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "attributes")]
    pub attributes: Vec<Slot>,
    /// One row for each combination of keys. A key's column is named after its field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "groups")]
    pub groups: Vec<Slot>,
    /// One column each, named `label` or else `<type>_<field>`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "aggregations")]
    pub aggregations: Vec<Slot>,
    /// Columns read off ordered result rows; off the records, if a group or aggregation names one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "windows")]
    pub windows: Vec<Slot>,
    /// Orders the rows by output columns. Nulls come last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sort: Vec<SortKey>,
    /// The most rows to return, after `sort`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// Rows to skip, after `sort`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Shows categories through label tables. Filters, groups and `sort` still use stored values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<LabelBinding>,
    /// The weight of every slot that does not set its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<WeightSpec>,
    /// The IANA zone that datetimes are read in. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// A category that holds each record's zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone_field: Option<String>,
    /// Constants that formulas read as `params.name`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub params: Map<String, Value>,
    /// Which parts of the response to send, and to how many digits.
    #[serde(rename = "return", skip_serializing_if = "Option::is_none")]
    pub shape: Option<Return>,
    /// Leaves `components` out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disable_components: Option<bool>,
    /// Leads from the slots above back to those that were written.
    #[serde(skip)]
    pub(crate) expansion: Expansion,
}

impl Request {
    /// Expands each `for_each`, and decodes the result.
    pub(crate) fn read(mut request: Value, limits: &Limits) -> Result<Self> {
        let expansion = Expansion::apply(&mut request, limits)?;
        let request = Self::decode(request).map_err(|fault| expansion.trace(fault))?;
        Ok(Self {
            expansion,
            ..request
        })
    }
}

arguments!(Request, unsupported: [
    "chain", "composed", "crosstab", "facet", "joins", "matrices", "models",
    "multiplicity", "output", "outputs", "overlays", "populations", "post_tests", "regressions", "tests", "union",
    "union_source_field", "vectors",
], check: refuse_unsupported);

/// Comes before decoding, which would stop at the first key that only such an operator has.
fn refuse_unsupported(request: &Map<String, Value>) -> Result<()> {
    fn check<Output>(request: &Map<String, Value>, family: &Family<Output>) -> Result<()> {
        let slots = request.get(family.list).and_then(Value::as_array);
        for (index, slot) in slots.into_iter().flatten().enumerate() {
            if let Some(name) = slot["type"]
                .as_str()
                .filter(|name| family.unsupported.contains(name))
            {
                family
                    .find(name)
                    .map_err(|fault| fault.at(format!("{}[{index}].type", family.list)))?;
            }
        }
        Ok(())
    }
    check(request, &ATTRIBUTES)?;
    check(request, &GROUPERS)
}

fn features(_: &mut SchemaGenerator) -> Schema {
    FEATURES.schema()
}

fn attributes(_: &mut SchemaGenerator) -> Schema {
    ATTRIBUTES.schema()
}

fn windows(_: &mut SchemaGenerator) -> Schema {
    WINDOWS.schema()
}

impl Request {
    /// Planning takes more than linear time in these lists, and no timeout can interrupt it.
    pub(crate) fn check_lengths(&self) -> Result<()> {
        let lists = [
            (
                "filterers",
                self.filterers.len(),
                200,
                "join some in one list of `values`",
            ),
            ("groups", self.groups.len(), 32, "group by fewer fields"),
            (
                "aggregations",
                self.aggregations.len(),
                1000,
                "split them over several requests",
            ),
            ("sort", self.sort.len(), 32, "sort by fewer columns"),
        ];
        let Some((list, length, most, advice)) =
            lists.into_iter().find(|(_, length, most, _)| length > most)
        else {
            return Ok(());
        };
        let message =
            format!("there are {length} entries, and a request takes at most {most}; {advice}");
        Err(Diagnostic::new(codes::PULSE_LIMIT_EXCEEDED, message)
            .with("limit", list)
            .with("configured", most)
            .with("observed", length)
            .at(list))
    }
}

fn filters(_: &mut SchemaGenerator) -> Schema {
    FILTERS.schema()
}

fn groups(_: &mut SchemaGenerator) -> Schema {
    GROUPERS.schema()
}

fn aggregations(_: &mut SchemaGenerator) -> Schema {
    AGGREGATORS.schema()
}
