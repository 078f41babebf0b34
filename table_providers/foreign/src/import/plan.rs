//! The options, resolved into what is asked of each column.

use std::collections::HashSet;

use indexmap::IndexMap;
use pulse_diagnostics::{Code, Diagnostic, Result, codes};
use pulse_format::{Field, FieldType};

use super::field_spec::{declared_fields, forced_field};
use super::options::{ImportOptions, option};
use super::table::{Table, Unit};
use super::vectors::{Elements, Vector, invalid_vector};
use super::zones::Zones;

pub struct Plan<'a> {
    pub options: &'a ImportOptions,
    pub unit: Unit,
    /// The explicit schema, by name.
    pub schema: Option<IndexMap<String, Field>>,
    forced: IndexMap<String, Field>,
    pub vectors: Vec<Vector>,
    pub zones: Zones,
}

/// A type that every cell of a column must fit.
#[derive(Clone)]
pub struct Declared {
    pub field: Field,
    /// The code of a cell that does not.
    pub code: Code,
}

pub enum Role {
    Inferred,
    Declared(Box<Declared>),
    /// The explicit schema does not name it.
    Extra,
}

/// The name of the field that holds a datetime's fractions of a second.
pub fn nanos_name(datetime: &str) -> String {
    format!("{datetime}_nanos")
}

impl<'a> Plan<'a> {
    pub fn new(options: &'a ImportOptions, table: &Table) -> Result<Self> {
        if options.schema.is_some() && !options.column_type_overrides.is_empty() {
            let (overrides, schema) = (option("column_type_overrides"), option("schema"));
            let message =
                format!("{overrides} cannot go with {schema}; put the types in the schema");
            return Err(Diagnostic::new(
                codes::PULSE_IMPORT_OVERRIDE_INVALID,
                message,
            ));
        }
        let by_name = |fields: Vec<Field>| -> IndexMap<_, _> {
            (fields.into_iter().map(|field| (field.name.clone(), field))).collect()
        };
        let forced = (options.column_type_overrides.iter())
            .map(|(column, type_name)| forced_field(column, type_name));
        let vectors = options.vectors.iter().map(|vector| Vector::parse(vector));
        let schema = options.schema.as_deref().map(declared_fields).transpose()?;
        let mut plan = Self {
            options,
            unit: table.unit,
            schema: schema.map(by_name),
            forced: by_name(forced.collect::<Result<_>>()?),
            vectors: vectors.collect::<Result<_>>()?,
            zones: Zones::new(options)?,
        };
        if !table.names.is_empty() {
            plan.fold_spread_vectors(&table.names);
            let names: Vec<&str> = table.names.iter().map(String::as_str).collect();
            plan.check_names(&names)?;
            let named = names.iter().filter(|name| !table.unnamed.contains(**name));
            for name in named {
                plan.check_mapped(name, codes::PULSE_IMPORT_SCHEMA_COLUMN_UNMAPPED)?;
            }
        }
        Ok(plan)
    }

    /// Finds a declared vector in the columns that an export spreads it over.
    fn fold_spread_vectors(&mut self, columns: &[String]) {
        for field in self.schema.iter().flat_map(IndexMap::values) {
            let names = field.flat_names();
            if field.field_type.is_vector()
                && !columns.contains(&field.name)
                && !self.vectors.iter().any(|vector| vector.name == field.name)
                && names.iter().all(|name| columns.contains(name))
            {
                self.vectors.push(Vector {
                    name: field.name.clone(),
                    field_type: field.field_type,
                    elements: Elements::Named(names),
                });
            }
        }
    }

    pub fn role(&self, column: &str) -> Role {
        let declared = |field, code| Role::Declared(Box::new(Declared { field, code }));
        let in_vector = |field_type| {
            declared(
                Field::new(column, field_type, true),
                codes::PULSE_IMPORT_VECTOR_INVALID,
            )
        };
        match self.vectors.iter().find(|vector| vector.folds(column)) {
            Some(vector) if vector.field_type == FieldType::VectorF32 => {
                return in_vector(FieldType::F32);
            }
            Some(_) => return in_vector(FieldType::F64),
            None => {}
        }
        if let Some(schema) = &self.schema {
            let field = schema.get(column).cloned();
            return field.map_or(Role::Extra, |field| {
                declared(field, codes::PULSE_IMPORT_ROW_ERROR)
            });
        }
        if let Some(field) = self.forced.get(column) {
            return declared(field.clone(), codes::PULSE_IMPORT_OVERRIDE_INVALID);
        }
        let is_lists = |vector: &&Vector| matches!(vector.elements, Elements::Lists);
        let lists = self
            .vectors
            .iter()
            .filter(is_lists)
            .find(|vector| vector.name == column);
        lists.map_or(Role::Inferred, |vector| in_vector(vector.field_type))
    }

    pub fn check_mapped(&self, column: &str, code: Code) -> Result<()> {
        if self.options.ignore_extra || !matches!(self.role(column), Role::Extra) {
            return Ok(());
        }
        let fix = format!("declare it, or set {}", option("ignore_extra"));
        let message = format!("column {column:?} is not in the schema; {fix}");
        Err(Diagnostic::new(code, message).with("column", column))
    }

    /// Checks that every column that an option names is among `columns`.
    pub fn check_names(&self, columns: &[&str]) -> Result<()> {
        let known: HashSet<&str> = columns.iter().copied().collect();
        let require = |code, key: &str, name: &String| {
            if known.contains(name.as_str()) {
                return Ok(());
            }
            let message = format!("{} names {name:?}, which is not a column", option(key));
            let fault = Diagnostic::new(code, message)
                .with("option", key)
                .with("column", name);
            Err(fault.suggest(name, columns.iter().copied()))
        };
        for name in self.forced.keys() {
            require(
                codes::PULSE_IMPORT_OVERRIDE_INVALID,
                "column_type_overrides",
                name,
            )?;
        }
        for name in self.options.column_source_tz.keys() {
            require(codes::SERVICE_VALIDATION, "column_source_tz", name)?;
        }
        if let Some(name) = &self.options.source_tz_field {
            require(codes::SERVICE_VALIDATION, "source_tz_field", name)?;
        }
        let (mut folded, mut vector_names) = (HashSet::new(), HashSet::new());
        for vector in &self.vectors {
            let name = &vector.name;
            if let Elements::Lists = vector.elements {
                require(codes::PULSE_IMPORT_VECTOR_INVALID, "vectors", name)?;
            } else if known.contains(name.as_str()) && !vector.folds(name) {
                return Err(invalid_vector(
                    name,
                    "name_taken",
                    "has a column's name; choose another",
                ));
            }
            if !vector_names.insert(name) {
                return Err(invalid_vector(name, "name_taken", "is declared twice"));
            }
            if self
                .schema
                .as_ref()
                .is_some_and(|schema| !schema.contains_key(name))
            {
                return Err(invalid_vector(
                    name,
                    "not_in_schema",
                    "is not in the schema; add it",
                ));
            }
            for (position, _) in vector.find_elements(columns)? {
                let column = columns[position];
                let is_declared = self
                    .schema
                    .as_ref()
                    .unwrap_or(&self.forced)
                    .contains_key(column);
                if !folded.insert(position) || (is_declared && column != name) {
                    let fault = format!("takes column {column:?}, which is already in use");
                    return Err(invalid_vector(name, "column_reused", fault));
                }
            }
        }
        for name in self.schema.iter().flat_map(IndexMap::keys) {
            if !vector_names.contains(name) && self.datetime_of(name).is_none() {
                require(codes::PULSE_IMPORT_SCHEMA_FIELD_MISSING, "schema", name)?;
            }
        }
        Ok(())
    }

    /// The declared datetime whose fractions the declared field `name` can hold.
    pub fn datetime_of<'name>(&self, name: &'name str) -> Option<&'name str> {
        let datetime = name.strip_suffix(&nanos_name(""))?;
        let type_of = |name| Some(self.schema.as_ref()?.get(name)?.field_type);
        (type_of(datetime)? == FieldType::DateTime && type_of(name)? == FieldType::U32)
            .then_some(datetime)
    }
}
