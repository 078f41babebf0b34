//! Everything before the first record: magic, version and field descriptors.

use std::ops::Range;

use arrow::array::StringArray;
use arrow::buffer::OffsetBuffer;
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::cursor::{Cursor, put_text};
use crate::{
    Decimal, Dictionary, Field, FieldType, ParentGroup, ReadAt, Schema, damaged, extension,
};

pub(crate) const MAGIC: [u8; 8] = *b"PULSE\0\0\0";
const LONGEST_DESCRIPTION: usize = 1000;

pub(crate) struct Header {
    pub version: u8,
    pub schema: Schema,
    pub groups: Vec<ParentGroup>,
    /// The bytes that follow the header.
    pub records: Range<u64>,
}

pub(crate) fn read(source: &dyn ReadAt, range: Range<u64>) -> Result<Header> {
    let mut cursor = Cursor::new(source, range);
    if cursor.array()? != MAGIC {
        return Err(damaged("the data does not start like a .pulse cohort"));
    }
    let version = cursor.u8()?;
    if !matches!(version, 1 | 2) {
        let message = format!(
            "the cohort has format version {version}, and Pulse reads 1 and 2; upgrade Pulse, or import the source again"
        );
        return Err(Diagnostic::new(codes::ENCODING_INVALID, message)
            .with("version", version)
            .with("supported_versions", [1, 2]));
    }
    let fields = (0..cursor.u16()?)
        .map(|index| read_field(&mut cursor).map_err(|fault| fault.with("field_index", index)));
    let mut schema = Schema::new(fields.collect::<Result<_>>()?);
    let groups = if version == 2 {
        extension::read(&mut cursor, &mut schema)?
    } else {
        Vec::new()
    };
    schema.validate()?;
    Ok(Header {
        version,
        schema,
        groups,
        records: cursor.unread(),
    })
}

fn read_field(cursor: &mut Cursor) -> Result<Field> {
    let byte = cursor.u8()?;
    let field_type = FieldType::from_byte(byte).ok_or_else(|| {
        damaged(format!("a field has the unknown type {byte}")).with("byte", byte)
    })?;
    let nullable = cursor.u8()? != 0;
    let mut field = Field::new(cursor.text()?, field_type, nullable);
    // The stored byte offset is wrong in some real files, so offsets are always computed.
    cursor.u32()?;
    field.bit_position = cursor.u8()?;
    field.source_column = cursor.u16()?;
    field.description = cursor.text()?;
    if field_type == FieldType::Decimal {
        field.decimal = Decimal {
            precision: cursor.u8()?,
            scale: cursor.u8()?,
        };
    }
    if field_type.label_capacity().is_some() {
        field.dictionary = read_dictionary(cursor)?;
    }
    Ok(field)
}

fn read_dictionary(cursor: &mut Cursor) -> Result<Dictionary> {
    let count = cursor.u32()?;
    cursor.expect(u64::from(count) * 2)?;
    let mut offsets = Vec::with_capacity(count as usize + 1);
    offsets.push(0);
    let mut text = Vec::new();
    for _ in 0..count {
        let length = cursor.u16()?;
        cursor.append(length.into(), &mut text)?;
        offsets.push(i32::try_from(text.len()).map_err(|_| {
            let message = "a field has over 2 GiB of labels; split the source into smaller cohorts";
            Diagnostic::new(codes::ENCODING_INVALID, message)
        })?);
    }
    text.shrink_to_fit();
    StringArray::try_new(OffsetBuffer::new(offsets.into()), text.into(), None)
        .map(Dictionary::new)
        .map_err(|_| damaged("a label is not UTF-8"))
}

/// The bytes of a cohort up to its first record. The version is 1 unless the schema needs 2.
pub fn encode_header(schema: &Schema) -> Result<Vec<u8>> {
    schema.validate()?;
    let extension = extension::encode(schema)?;
    let mut out = MAGIC.to_vec();
    out.push(if extension.is_empty() { 1 } else { 2 });
    out.extend((schema.fields.len() as u16).to_le_bytes());
    let mut offset = 0;
    for field in &schema.fields {
        encode_field(field, offset, &mut out).map_err(|fault| fault.with("field", &field.name))?;
        offset += field.width() as u32;
    }
    out.extend(extension);
    Ok(out)
}

fn encode_field(field: &Field, offset: u32, out: &mut Vec<u8>) -> Result<()> {
    if field.description.len() > LONGEST_DESCRIPTION {
        let message = format!(
            "the description of {:?} is too long; shorten it to 1,000 bytes",
            field.name
        );
        return Err(Diagnostic::new(
            codes::PULSE_IMPORT_DESCRIPTION_TOO_LONG,
            message,
        ));
    }
    out.extend([field.field_type as u8, field.nullable.into()]);
    put_text(out, &field.name)?;
    out.extend(offset.to_le_bytes());
    // Values are always written in the low bits of their byte.
    out.push(0);
    out.extend(field.source_column.to_le_bytes());
    put_text(out, &field.description)?;
    if field.field_type == FieldType::Decimal {
        out.extend([field.decimal.precision, field.decimal.scale]);
    }
    if field.field_type.label_capacity().is_some() {
        out.extend((field.dictionary.len() as u32).to_le_bytes());
        field
            .dictionary
            .iter()
            .try_for_each(|label| put_text(out, label))?;
    }
    Ok(())
}
