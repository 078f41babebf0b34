use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{self, DataType, FieldRef, TimeUnit};
use pulse_diagnostics::{Diagnostic, Result, codes};
use serde::{Deserialize, Serialize};

use crate::{Dictionary, FieldType, parse_zone};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// The category that holds each record's default time zone.
    pub zone_field: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub field_type: FieldType,
    pub nullable: bool,
    pub description: String,
    /// Where the column stood in the imported source.
    pub source_column: u16,
    /// Of a `u4` or `packed_bool` within its byte. Only old files have it above 0.
    pub bit_position: u8,
    /// Of a `decimal128`.
    pub decimal: Decimal,
    /// Of a category or a set.
    pub dictionary: Dictionary,
    /// Of a vector.
    pub vector: VectorShape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    pub precision: u8,
    pub scale: u8,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VectorShape {
    pub dim: u16,
    pub kind: Option<VectorKind>,
    pub scale_range: Option<(f64, f64)>,
    /// One for each element, or none.
    pub labels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VectorKind {
    Measure = 1,
    Scale = 2,
    Composition = 3,
    Binary = 4,
}

/// The Arrow type of every category. Narrower keys overflow when DataFusion renumbers them.
pub fn label_type() -> DataType {
    DataType::Dictionary(Box::new(DataType::UInt32), Box::new(DataType::Utf8))
}

impl Field {
    pub fn new(name: impl Into<String>, field_type: FieldType, nullable: bool) -> Self {
        Self {
            name: name.into(),
            field_type,
            nullable,
            description: String::new(),
            source_column: 0,
            bit_position: 0,
            decimal: Decimal::default(),
            dictionary: Dictionary::default(),
            vector: VectorShape::default(),
        }
    }

    /// Bytes in a record.
    pub fn width(&self) -> usize {
        let elements = if self.field_type.is_vector() {
            usize::from(self.vector.dim)
        } else {
            1
        };
        self.field_type.width() * elements
    }

    /// A set is a list of labels in dictionary order, and a vector a fixed-size list of floats.
    pub fn data_type(&self) -> DataType {
        use FieldType::*;
        match self.field_type {
            U4 | U8 => DataType::UInt8,
            U16 => DataType::UInt16,
            U32 => DataType::UInt32,
            U64 => DataType::UInt64,
            F32 => DataType::Float32,
            F64 => DataType::Float64,
            Bool => DataType::Boolean,
            Date => DataType::Date32,
            DateTime => DataType::Timestamp(TimeUnit::Second, Some("UTC".into())),
            Decimal => DataType::Decimal128(self.decimal.precision, self.decimal.scale as i8),
            Category8 | Category16 | Category32 => label_type(),
            Set8 | Set16 | Set32 | Set64 | Set128 | Set256 => DataType::List(self.item()),
            VectorF32 | VectorF64 => DataType::FixedSizeList(self.item(), self.vector.dim.into()),
        }
    }

    /// The columns that this field becomes in a format with no lists: one for each element of
    /// a vector.
    pub fn flat_names(&self) -> Vec<String> {
        if !self.field_type.is_vector() {
            return vec![self.name.clone()];
        }
        let name = |element: usize| match self.vector.labels.get(element) {
            Some(label) => format!("{}_{label}", self.name),
            None => format!("{}_{}", self.name, element + 1),
        };
        (0..self.vector.dim.into()).map(name).collect()
    }

    pub(crate) fn item(&self) -> FieldRef {
        let item_type = match self.field_type {
            FieldType::VectorF32 => DataType::Float32,
            FieldType::VectorF64 => DataType::Float64,
            _ => label_type(),
        };
        Arc::new(datatypes::Field::new_list_field(item_type, true))
    }

    fn validate(&self) -> Result<()> {
        let invalid = |fault: String| {
            Diagnostic::new(
                codes::ENCODING_INVALID,
                format!("field {:?} {fault}", self.name),
            )
            .with("field", &self.name)
        };
        let Decimal { precision, scale } = self.decimal;
        if self.field_type == FieldType::Decimal {
            if scale > 38 {
                return Err(invalid(format!("has scale {scale}; the most is 38"))
                    .with("reason", "decimal_scale_out_of_range")
                    .with("scale", scale)
                    .with("max", 38));
            }
            if !(scale.max(1)..=38).contains(&precision) {
                let rule = "a precision is from 1 to 38, and not below the scale";
                return Err(invalid(format!(
                    "has precision {precision}, scale {scale}; {rule}"
                )));
            }
        }
        if self.field_type == FieldType::Bool && self.bit_position > 7 {
            return Err(invalid(format!(
                "is at bit {} of its byte",
                self.bit_position
            )));
        }
        let (labels, capacity) = (self.dictionary.len(), self.field_type.label_capacity());
        if labels > capacity.unwrap_or(0) {
            return Err(invalid(format!(
                "has {labels} labels, too many for {}",
                self.field_type
            )));
        }
        if self.field_type.is_vector() {
            let VectorShape {
                dim,
                scale_range,
                labels,
                ..
            } = &self.vector;
            if !(2..=1024).contains(dim) {
                return Err(invalid(format!(
                    "has {dim} elements; a vector has 2 to 1024"
                )));
            }
            if !labels.is_empty() && labels.len() != usize::from(*dim) {
                return Err(invalid(format!(
                    "has {} labels for {dim} elements",
                    labels.len()
                )));
            }
            if scale_range.is_some_and(|(min, max)| !((max - min).is_finite() && min < max)) {
                return Err(invalid(
                    "needs a finite scale range, with min below max".into(),
                ));
            }
        }
        Ok(())
    }
}

impl Schema {
    pub fn new(fields: Vec<Field>) -> Self {
        Self {
            fields,
            zone_field: None,
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    pub fn to_arrow(&self) -> datatypes::Schema {
        let column =
            |field: &Field| datatypes::Field::new(&field.name, field.data_type(), field.nullable);
        datatypes::Schema::new(self.fields.iter().map(column).collect::<Vec<_>>())
    }

    /// The rules that hold for a schema both read and written.
    pub(crate) fn validate(&self) -> Result<()> {
        let invalid = |fault: String| Diagnostic::new(codes::ENCODING_INVALID, fault);
        if !(1..=usize::from(u16::MAX)).contains(&self.fields.len()) {
            return Err(invalid(format!(
                "a cohort has 1 to 65,535 fields, not {}",
                self.fields.len()
            )));
        }
        let mut names = HashSet::with_capacity(self.fields.len());
        for (index, field) in self.fields.iter().enumerate() {
            field
                .validate()
                .map_err(|fault| fault.with("field_index", index))?;
            if !names.insert(&field.name) {
                let fault = format!(
                    "two fields are named {:?}; rename one in the source",
                    field.name
                );
                return Err(invalid(fault).with("field", &field.name));
            }
        }
        let Some(name) = &self.zone_field else {
            return Ok(());
        };
        let zones = self.position(name).map(|position| &self.fields[position]);
        let zones = zones
            .filter(|field| field.field_type.is_category())
            .ok_or_else(|| {
                invalid(format!("the zone field {name:?} is not a category"))
                    .with("zone_field", name)
            })?;
        for (index, zone) in zones.dictionary.iter().enumerate() {
            parse_zone(zone).map_err(|fault| {
                fault
                    .with("zone_field", name)
                    .with("dictionary_index", index)
            })?;
        }
        Ok(())
    }
}
