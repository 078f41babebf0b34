use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_expr::{Expr, SortExpr, ident};
use hashbrown::HashMap;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::Schema;
use serde_json::{Map, Value};

use crate::{Column, RangeTable, WeightSpec};

/// What a request sets for all its slots.
#[derive(Debug, Default)]
pub struct Settings {
    pub weight: Option<WeightSpec>,
    pub time_zone: Option<Tz>,
    pub time_zone_field: Option<String>,
    /// Constants for formulas.
    pub params: Map<String, Value>,
    pub range_tables: Arc<BTreeMap<String, RangeTable>>,
    /// How many columns a request may derive, if there is a limit.
    pub most_derived_columns: Option<u64>,
    /// The name of the column that numbers the records.
    pub record_number: String,
}

/// The columns that a slot can see.
#[derive(Clone)]
pub struct Scope {
    stored: Arc<Schema>,
    /// Absent once the records have been aggregated away.
    sees_records: bool,
    derived: Arc<Derived>,
    pub settings: Arc<Settings>,
}

#[derive(Clone, Default)]
struct Derived {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
}

impl Scope {
    pub fn new(stored: Arc<Schema>, settings: Settings) -> Self {
        Self {
            stored,
            sees_records: true,
            derived: Arc::default(),
            settings: Arc::new(settings),
        }
    }

    /// The scope after aggregation: the same settings, and no columns yet.
    pub fn of_groups(&self) -> Self {
        Self {
            sees_records: false,
            derived: Arc::default(),
            ..self.clone()
        }
    }

    pub fn schema(&self) -> &Schema {
        &self.stored
    }

    pub fn find(&self, name: &str) -> Option<Column> {
        if let Some(&position) = self.derived.positions.get(name) {
            return Some(self.derived.columns[position].clone());
        }
        let position = self.schema().position(name).filter(|_| self.sees_records)?;
        Some(Column::stored(&self.schema().fields[position]))
    }

    pub fn column(&self, name: &str) -> Result<Column> {
        self.find(name).ok_or_else(|| {
            Diagnostic::new(
                codes::SERVICE_VALIDATION,
                format!("there is no column {name:?} here"),
            )
            .with("field", name)
            .suggest(name, self.names())
        })
    }

    /// Stored fields first, then derived columns in the order they were added.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let stored = self
            .schema()
            .fields
            .iter()
            .filter(|_| self.sees_records)
            .map(|field| field.name.as_str());
        stored.chain(
            self.derived
                .columns
                .iter()
                .map(|column| column.name.as_str()),
        )
    }

    pub fn columns(&self) -> impl Iterator<Item = Column> {
        let stored = self
            .schema()
            .fields
            .iter()
            .filter(|_| self.sees_records)
            .map(Column::stored);
        stored.chain(self.derived.columns.iter().cloned())
    }

    pub fn add(&mut self, column: Column) -> Result<()> {
        if self.find(&column.name).is_some() {
            let message = format!(
                "there is already a column {:?}; give this one another `label`",
                column.name
            );
            return Err(
                Diagnostic::new(codes::SERVICE_VALIDATION, message).with("label", &column.name)
            );
        }
        let derived = Arc::make_mut(&mut self.derived);
        derived
            .positions
            .insert(column.name.clone(), derived.columns.len());
        derived.columns.push(column);
        Ok(())
    }

    /// The same scope, with these derived columns read as floats.
    pub fn with_floats(&self, names: &[String]) -> Self {
        let mut scope = self.clone();
        let columns = Arc::make_mut(&mut scope.derived).columns.iter_mut();
        for column in columns.filter(|column| names.contains(&column.name)) {
            column.data_type = DataType::Float64;
        }
        scope
    }

    /// The order that rows come in, which has no ties: that of the records, or of the groups.
    pub(crate) fn row_order(&self) -> Vec<SortExpr> {
        let record = self.sees_records.then(|| self.record_number());
        let keys = self
            .derived
            .columns
            .iter()
            .filter_map(|column| column.order.clone());
        record
            .into_iter()
            .chain(keys)
            .map(|key| key.sort(true, false))
            .collect()
    }

    pub fn record_number(&self) -> Expr {
        ident(&self.settings.record_number)
    }
}
