//! Declared fields: an explicit schema, and forced types.

use std::collections::HashSet;

use pulse_diagnostics::{Code, Diagnostic, Result, codes};
use pulse_format::{Decimal, Field, FieldType, Schema, VectorKind, VectorShape, encode_header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One field of an explicit schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldSpec {
    /// Exactly the column's name.
    pub name: String,
    /// Such as `u32`, `f64`, `packed_bool`, `date`, `datetime`, `categorical_u16` or `set_u8`.
    #[serde(rename = "type")]
    pub field_type: String,
    /// Whether a cell may be empty.
    #[serde(default)]
    pub nullable: bool,
    /// What the field means, in up to 1,000 bytes.
    #[serde(default)]
    pub description: String,
    /// All the digits of a `decimal128`. Default: 38.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<u8>,
    /// The decimals of a `decimal128`. Default: 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u8>,
    /// The elements of a vector, 2 to 1024.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dim: Option<u16>,
    /// A name for each element of a vector.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Of a vector: `measure`, `scale`, `composition` or `binary`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub kind: Option<VectorKind>,
    /// The low end of a vector's scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_min: Option<f64>,
    /// The high end of a vector's scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_max: Option<f64>,
}

/// The explicit schema that declares `schema`, for a person to edit.
pub fn schema_template(schema: &Schema) -> Vec<FieldSpec> {
    let declare = |field: &Field| {
        let decimal = (field.field_type == FieldType::Decimal).then_some(field.decimal);
        FieldSpec {
            name: field.name.clone(),
            field_type: field.field_type.name().into(),
            nullable: field.nullable,
            description: field.description.clone(),
            precision: decimal.map(|decimal| decimal.precision),
            scale: decimal.map(|decimal| decimal.scale),
            dim: field.field_type.is_vector().then_some(field.vector.dim),
            labels: field.vector.labels.clone(),
            kind: field.vector.kind,
            scale_min: field.vector.scale_range.map(|(min, _)| min),
            scale_max: field.vector.scale_range.map(|(_, max)| max),
        }
    };
    schema.fields.iter().map(declare).collect()
}

pub(super) fn declared_fields(specs: &[FieldSpec]) -> Result<Vec<Field>> {
    if specs.is_empty() {
        let message = "the schema has no fields; declare some, or leave it out";
        return Err(Diagnostic::new(codes::PULSE_IMPORT_SCHEMA_INVALID, message));
    }
    let mut names = HashSet::new();
    if let Some(spec) = specs.iter().find(|spec| !names.insert(&spec.name)) {
        let message = format!("the schema declares {:?} twice; remove one", spec.name);
        return Err(
            Diagnostic::new(codes::PULSE_IMPORT_SCHEMA_DUPLICATE, message)
                .with("field", &spec.name),
        );
    }
    specs.iter().map(FieldSpec::to_field).collect()
}

/// Reads a type name, or `decimal128(PRECISION,SCALE)`. A vector's length is left open.
pub(super) fn forced_field(column: &str, type_name: &str) -> Result<Field> {
    let shape = || {
        let shape = type_name.strip_prefix("decimal128(")?.strip_suffix(')')?;
        let (precision, scale) = shape.split_once(',')?;
        Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
    };
    let (shape, known) = (shape(), FieldType::from_name(type_name));
    if let Some(vector) = known.filter(|known| known.is_vector()) {
        return Ok(Field::new(column, vector, true));
    }
    let spec = FieldSpec {
        name: column.into(),
        field_type: shape.map_or(type_name, |_| "decimal128").into(),
        nullable: true,
        precision: shape.map(|(precision, _)| precision),
        scale: shape.map(|(_, scale)| scale),
        ..FieldSpec::default()
    };
    spec.to_field().map_err(|fault| Diagnostic {
        code: codes::PULSE_IMPORT_OVERRIDE_INVALID,
        ..fault
    })
}

/// Applies the format's own rules for a field, and reports a breach under `code`.
pub(super) fn check_field(field: &Field, code: Code) -> Result<()> {
    match encode_header(&Schema::new(vec![field.clone()])) {
        Err(fault) if fault.code == codes::ENCODING_INVALID => Err(Diagnostic { code, ..fault }),
        checked => checked.map(drop),
    }
}

impl FieldSpec {
    fn to_field(&self) -> Result<Field> {
        let fault = |code, fault: &str| {
            Diagnostic::new(code, format!("field {:?} {fault}", self.name))
                .with("field", &self.name)
        };
        let invalid = |reason| Err(fault(codes::PULSE_IMPORT_SCHEMA_INVALID, reason));
        let field_type = FieldType::from_name(&self.field_type).ok_or_else(|| {
            let reason = format!("has the unknown type {:?}", self.field_type);
            let known = FieldType::ALL.iter().map(|known| known.name());
            fault(codes::PULSE_IMPORT_SCHEMA_TYPE_UNKNOWN, &reason).suggest(&self.field_type, known)
        })?;
        let mut field = Field::new(&self.name, field_type, self.nullable);
        field.description = self.description.clone();
        if field_type == FieldType::Decimal {
            field.decimal = Decimal {
                precision: self.precision.unwrap_or(38),
                scale: self.scale.unwrap_or(0),
            };
        } else if self.precision.or(self.scale).is_some() {
            return invalid("is not a decimal128; leave out `precision` and `scale`");
        }
        if self.scale_min.is_some() != self.scale_max.is_some() {
            return invalid("needs both `scale_min` and `scale_max`, or neither");
        }
        field.vector = VectorShape {
            dim: self.dim.unwrap_or(0),
            kind: self.kind,
            scale_range: self.scale_min.zip(self.scale_max),
            labels: self.labels.clone(),
        };
        if field_type.is_vector() && self.dim.is_none() {
            return invalid("is a vector, and needs `dim`");
        }
        if !field_type.is_vector() && field.vector != VectorShape::default() {
            return invalid("is not a vector; leave out `dim`, `labels`, `kind` and the scale");
        }
        check_field(&field, codes::PULSE_IMPORT_SCHEMA_INVALID)?;
        Ok(field)
    }
}
