//! The declarations of vector fields.

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, FieldType};
use regex::Regex;

use super::options::option;

pub const DIMS: std::ops::RangeInclusive<usize> = 2..=1024;

pub struct Vector {
    pub name: String,
    pub field_type: FieldType,
    pub elements: Elements,
}

pub enum Elements {
    /// The column of the vector's own name holds lists.
    Lists,
    Named(Vec<String>),
    Matching(Regex),
}

pub fn invalid_vector(name: &str, reason: &str, fault: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(
        codes::PULSE_IMPORT_VECTOR_INVALID,
        format!("vector {name:?} {fault}"),
    )
    .with("vector", name)
    .with("reason", reason)
}

impl Vector {
    pub fn parse(declaration: &str) -> Result<Self> {
        let (name, rest) = declaration.split_once(':').unwrap_or((declaration, ""));
        let (field_type, elements) = match rest.split_once(':').unwrap_or((rest, "")) {
            ("f32", elements) => (FieldType::VectorF32, elements),
            ("f64", elements) => (FieldType::VectorF64, elements),
            _ => (FieldType::VectorF64, rest),
        };
        if name.is_empty() {
            let fault = format!("has no name; write {} as NAME:COL1,COL2", option("vectors"));
            return Err(invalid_vector(declaration, "malformed", fault));
        }
        let pattern = elements
            .strip_prefix('/')
            .and_then(|rest| rest.strip_suffix('/'));
        let elements = match pattern {
            Some(pattern) => Elements::Matching(Regex::new(pattern).map_err(|error| {
                invalid_vector(name, "malformed", format!("has a bad pattern: {error}"))
            })?),
            None if elements.is_empty() => Elements::Lists,
            None => Elements::Named(elements.split(',').map(|name| name.trim().into()).collect()),
        };
        Ok(Self {
            name: name.into(),
            field_type,
            elements,
        })
    }

    pub fn folds(&self, column: &str) -> bool {
        match &self.elements {
            Elements::Lists => false,
            Elements::Named(names) => names.iter().any(|name| name == column),
            Elements::Matching(pattern) => pattern.is_match(column),
        }
    }

    /// The position among `columns` and the label of each element.
    pub fn find_elements(&self, columns: &[&str]) -> Result<Vec<(usize, String)>> {
        let found: Vec<(usize, String)> = match &self.elements {
            Elements::Lists => return Ok(Vec::new()),
            Elements::Named(names) => {
                let find = |name: &String| {
                    let position = columns.iter().position(|column| column == name);
                    let position = position.ok_or_else(|| {
                        let fault = format!("names {name:?}, which is not a column");
                        invalid_vector(&self.name, "unknown_column", fault)
                            .suggest(name, columns.iter().copied())
                    });
                    Ok((position?, name.clone()))
                };
                names.iter().map(find).collect::<Result<_>>()?
            }
            Elements::Matching(pattern) => (columns.iter().enumerate())
                .filter_map(|(position, &column)| {
                    let label = pattern.captures(column)?.get(1);
                    Some((
                        position,
                        label.map_or(column, |label| label.as_str()).into(),
                    ))
                })
                .collect(),
        };
        if !DIMS.contains(&found.len()) {
            let fault = format!("has {} columns; a vector has 2 to 1024", found.len());
            return Err(invalid_vector(&self.name, "dim", fault));
        }
        Ok(found)
    }
}

/// Applies `NAME:KIND[:MIN:MAX]` to the vector that it names.
pub fn apply_kind(declaration: &str, fields: &mut [Field]) -> Result<()> {
    let parts: Vec<&str> = declaration.split(':').collect();
    let shape = || {
        let kind = serde_json::from_value((*parts.get(1)?).into()).ok()?;
        match parts[2..] {
            [] => Some((kind, None)),
            [min, max] => Some((kind, Some((min.parse().ok()?, max.parse().ok()?)))),
            _ => None,
        }
    };
    let (name, key) = (parts[0], option("vector_kinds"));
    let (kind, scale_range) = shape().ok_or_else(|| {
        let fault = format!("needs {key} as NAME:measure|scale|composition|binary[:MIN:MAX]");
        invalid_vector(name, "malformed", fault)
    })?;
    let mut vectors = fields
        .iter_mut()
        .filter(|field| field.field_type.is_vector());
    let field = vectors.find(|field| field.name == name).ok_or_else(|| {
        let fault = format!(
            "of {key} does not exist; declare it with {}",
            option("vectors")
        );
        invalid_vector(name, "unknown_vector", fault)
    })?;
    (field.vector.kind, field.vector.scale_range) = (Some(kind), scale_range);
    Ok(())
}
