//! How an operator is declared, and the checks that every slot passes before it is lowered.

use std::sync::OnceLock;

use pulse_diagnostics::{Diagnostic, Result, codes, nearest};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::decode::{decode, schema_of};
use crate::params::list_in;
use crate::{Column, Kind, Kinds, Param, Scope, Slot, Weight, Weights, misconfigured};

/// The kind of question that an operator helps to answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Describe,
    CompareGroups,
    Composition,
    ChangeOverTime,
    DistributionShape,
    Drivers,
    Prepare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldUse {
    Required,
    Optional,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub name: &'static str,
    /// One line, which states any surprise in the definition.
    pub summary: &'static str,
    pub accepts: Kinds,
    pub field: FieldUse,
    /// The slot keys that it reads, beyond those that its whole family does.
    pub keys: &'static [&'static str],
    pub weights: Weights,
    pub intents: &'static [Intent],
    /// Whether it runs without holding every record.
    pub streams: bool,
}

impl Info {
    pub(crate) const fn new(name: &'static str, summary: &'static str) -> Self {
        let (accepts, field, weights) = (Kinds::NONE, FieldUse::None, Weights::Ignored);
        Self {
            name,
            summary,
            accepts,
            field,
            keys: &[],
            weights,
            intents: &[],
            streams: true,
        }
    }

    pub(crate) const fn accepts(self, accepts: Kinds) -> Self {
        Self {
            accepts,
            field: FieldUse::Required,
            ..self
        }
    }

    pub(crate) const fn may_accept(self, accepts: Kinds) -> Self {
        Self {
            accepts,
            field: FieldUse::Optional,
            ..self
        }
    }

    pub(crate) const fn keys(self, keys: &'static [&'static str]) -> Self {
        Self { keys, ..self }
    }

    pub(crate) const fn weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    pub(crate) const fn intents(self, intents: &'static [Intent]) -> Self {
        Self { intents, ..self }
    }

    pub(crate) const fn holds_records(self) -> Self {
        Self {
            streams: false,
            ..self
        }
    }

    /// Declares the operator: `lower` turns a checked slot and its `params` into expressions.
    pub(crate) fn lowers<Params, Output>(
        self,
        lower: impl Fn(&Input, Params) -> Result<Output> + Send + Sync + 'static,
    ) -> Operator<Output>
    where
        Params: DeserializeOwned + JsonSchema,
    {
        let lower = move |input: &Input, schema: &Value, path: &str| {
            let params = Value::Object(input.slot.params.clone().unwrap_or_default());
            let params =
                decode(params, schema, &format!("{path}.params")).map_err(|mut fault| {
                    if fault.code == codes::SERVICE_VALIDATION {
                        fault.code = codes::PROCESSING_CONFIG;
                    }
                    list_in(fault, input.operator, schema)
                })?;
            lower(input, params).map_err(|fault| {
                let mut names = schema["properties"].as_object().into_iter().flatten();
                let is_about_a_param = names.any(|(name, _)| {
                    [format!("`params.{name}`"), format!("`{name}`")]
                        .iter()
                        .any(|mention| fault.message.contains(mention))
                });
                match is_about_a_param {
                    true => list_in(fault, input.operator, schema),
                    false => fault,
                }
            })
        };
        Operator {
            info: self,
            describe: schema_of::<Params>,
            params: OnceLock::new(),
            lower: Box::new(lower),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("properties" = {}))]
pub(crate) struct NoParams {}

/// A slot whose field and weight have been checked against the operator's declaration.
pub struct Input<'a> {
    pub operator: &'static str,
    pub scope: &'a Scope,
    pub slot: &'a Slot,
    pub column: Option<Column>,
    pub weight: Option<Weight>,
}

impl Input<'_> {
    /// The field of an operator that requires one.
    pub(crate) fn field(&self) -> &Column {
        self.column
            .as_ref()
            .expect("a required field is checked before lowering")
    }

    /// A column that the setting `key` names.
    pub(crate) fn other(&self, key: &str, name: &str, kinds: Kinds) -> Result<Column> {
        self.scope.column(name)?.expect(kinds, &format!("`{key}`"))
    }
}

type Lower<Output> = Box<dyn Fn(&Input, &Value, &str) -> Result<Output> + Send + Sync>;

pub struct Operator<Output> {
    pub info: Info,
    describe: fn() -> Value,
    params: OnceLock<Value>,
    lower: Lower<Output>,
}

impl<Output> Operator<Output> {
    pub fn params_schema(&self) -> &Value {
        self.params.get_or_init(self.describe)
    }

    pub fn params(&self) -> Vec<Param> {
        Param::all_in(self.params_schema())
    }
}

/// The operators that can stand in one list of a request.
pub struct Family<Output> {
    /// The list's key in a request.
    pub list: &'static str,
    /// Slot keys that every operator of the family takes, after `type`, `field` and `params`.
    pub keys: &'static [&'static str],
    pub operators: Vec<Operator<Output>>,
    /// Names that the reference has and this version does not.
    pub unsupported: &'static [&'static str],
}

/// What a slot lowered to, with what it was found to use.
pub struct Lowered<Output> {
    pub info: Info,
    pub column: Option<Column>,
    pub weight: Option<Weight>,
    pub output: Output,
}

impl<Output> Family<Output> {
    fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.operators.iter().map(|operator| operator.info.name)
    }

    fn keys_of(&self, info: &Info) -> impl Iterator<Item = &'static str> {
        let field = (info.field != FieldUse::None).then_some("field");
        let weight = (info.weights != Weights::Ignored).then_some("weight");
        ["type", "params"]
            .into_iter()
            .chain(field)
            .chain(weight)
            .chain(self.keys.iter().chain(info.keys).copied())
    }

    /// The JSON Schema of the list.
    pub fn schema(&self) -> schemars::Schema {
        static SLOT: OnceLock<Value> = OnceLock::new();
        let all = SLOT.get_or_init(schema_of::<Slot>)["properties"]
            .as_object()
            .into_iter()
            .flatten();
        let used: Vec<&str> = self
            .operators
            .iter()
            .flat_map(|operator| self.keys_of(&operator.info))
            .collect();
        let mut properties: Map<String, Value> = all
            .filter(|(key, _)| used.contains(&key.as_str()))
            .map(|(key, schema)| (key.clone(), schema.clone()))
            .collect();
        properties.insert(
            "type".into(),
            json!({"type": "string", "enum": self.names().collect::<Vec<_>>()}),
        );
        schemars::json_schema!({"type": "array", "items": {"type": "object", "properties": properties}})
    }

    pub fn find(&self, name: &str) -> Result<&Operator<Output>> {
        if self.unsupported.contains(&name) {
            let message = format!("{name} is not supported yet; leave this slot out");
            return Err(Diagnostic::new(codes::PULSE_NOT_SUPPORTED, message).with("operator", name));
        }
        self.operators
            .iter()
            .find(|operator| operator.info.name == name)
            .ok_or_else(|| {
                // The family's prefix is often left off, as in "sum", or what follows it cut short.
                let bare = |name: &'static str| name.split_once('_').map_or(name, |(_, bare)| bare);
                let meant = nearest(name, self.names()).or_else(|| {
                    let found = nearest(name, self.names().map(bare))?;
                    self.names().find(|name| bare(name) == found)
                });
                let fault =
                    misconfigured(format!("there is no operator {name:?} for `{}`", self.list))
                        .with("operator", name);
                match meant {
                    Some(meant) => fault.suggest(meant, [meant]),
                    None => {
                        let names: Vec<&str> = self.names().collect();
                        Diagnostic {
                            message: format!("{}; use one of {}", fault.message, names.join(", ")),
                            ..fault
                        }
                    }
                }
            })
    }

    /// Checks the slot at `path`, such as `groups[0]`, and lowers it.
    pub fn lower(&self, slot: &Slot, scope: &Scope, path: &str) -> Result<Lowered<Output>> {
        let at = |key: &'static str| move |fault: Diagnostic| fault.at(format!("{path}.{key}"));
        let column = slot
            .field
            .as_deref()
            .map(|name| scope.column(name))
            .transpose()
            .map_err(at("field"))?;
        let Some(name) = &slot.operator else {
            let fitting = self.accepting(column.as_ref());
            let fault = misconfigured(format!(
                "the slot needs a `type`, such as {}",
                fitting.join(", ")
            ));
            return Err(fault.with("suggestions", fitting).at(path));
        };
        let operator = self.find(name).map_err(at("type"))?;
        let info = operator.info;
        let is_read = |key: &String| {
            self.keys_of(&info).any(|read| read == key)
                || (key == "weight" && slot.weight == Some(None))
        };
        if let Some(key) = slot.keys().into_iter().find(|key| !is_read(key)) {
            let fault = misconfigured(format!("{name} does not use `{key}`; leave it out"));
            return Err(fault
                .with("operator", name)
                .with("reason", format!("{key}_not_accepted"))
                .at(format!("{path}.{key}")));
        }
        let column = self
            .check_field(&info, column, scope)
            .map_err(at("field"))?;
        let weight = Weight::for_slot(&info, slot, scope)
            .map_err(|fault| fault.with("slot", path).at(path))?;
        let input = Input {
            operator: info.name,
            scope,
            slot,
            column,
            weight,
        };
        let output = (operator.lower)(&input, operator.params_schema(), path)
            .map_err(|fault| fault.at(path))?;
        Ok(Lowered {
            info,
            column: input.column,
            weight: input.weight,
            output,
        })
    }

    fn accepting(&self, column: Option<&Column>) -> Vec<&'static str> {
        const LISTED: usize = 8;
        let fits = |info: &Info| column.is_none_or(|column| info.accepts.contains(column.kind()));
        self.operators
            .iter()
            .map(|operator| operator.info)
            .filter(fits)
            .map(|info| info.name)
            .take(LISTED)
            .collect()
    }

    fn check_field(
        &self,
        info: &Info,
        column: Option<Column>,
        scope: &Scope,
    ) -> Result<Option<Column>> {
        let Some(column) = column else {
            return match info.field {
                FieldUse::Required => Err(Diagnostic::new(
                    codes::SERVICE_VALIDATION,
                    format!("{} needs a `field`", info.name),
                )
                .suggest("", scope.names())),
                _ => Ok(None),
            };
        };
        let is_inexact = column.kind() == Kind::Decimal && self.list == "aggregations";
        let fitting = self.accepting(Some(&column));
        column
            .expect(info.accepts, info.name)
            .map(Some)
            .map_err(|mut fault| {
                if is_inexact {
                    fault.code = codes::PULSE_AGG_NOT_MEANINGFUL_FOR_DECIMAL;
                }
                if !fitting.is_empty() {
                    fault.message += &format!("; for this field use {}", fitting.join(", "));
                }
                fault
                    .with("operator", info.name)
                    .with("suggestions", fitting)
            })
    }
}
