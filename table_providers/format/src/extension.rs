//! What version 2 adds after the field descriptors: parent groups, vectors and a default zone.

use std::collections::HashSet;

use pulse_diagnostics::Result;

use crate::cursor::{Cursor, put_text};
use crate::{ParentGroup, RecordLayout, Schema, VectorKind, VectorShape, damaged};

const GROUPS: u16 = 1;
const VECTORS: u16 = 2;
const ZONE: u16 = 3;
const REQUIRED: u8 = 1;

const HAS_LABELS: u8 = 1;
const HAS_KIND: u8 = 2;
const HAS_RANGE: u8 = 4;

pub(crate) fn read(cursor: &mut Cursor, schema: &mut Schema) -> Result<Vec<ParentGroup>> {
    let length = cursor.u64()?;
    cursor.expect(length)?;
    let end = cursor.unread().start + length;
    let mut groups = Vec::new();
    let mut tags = HashSet::new();
    for _ in 0..cursor.u16()? {
        let (tag, flags, length) = (cursor.u16()?, cursor.u8()?, cursor.u64()?);
        let fault =
            |fault: &str| damaged(format!("section {tag} of the schema {fault}")).with("tag", tag);
        let section_end = cursor.unread().start.saturating_add(length);
        if flags > REQUIRED || !tags.insert(tag) || section_end > end {
            return Err(fault("is repeated, too long or wrongly flagged"));
        }
        match tag {
            GROUPS => groups = read_groups(cursor)?,
            VECTORS => read_vectors(cursor, schema)?,
            ZONE => schema.zone_field = Some(cursor.text()?),
            _ if flags == REQUIRED => {
                return Err(fault("is required, and this version does not know it"));
            }
            _ => cursor.append(length, &mut Vec::new())?,
        }
        if cursor.unread().start != section_end {
            return Err(fault("does not have its stated length"));
        }
    }
    if cursor.unread().start != end {
        return Err(damaged(
            "the schema's extension does not have its stated length",
        ));
    }
    // Only now are the widths of vectors known.
    check_groups(&groups, schema)?;
    Ok(groups)
}

fn read_groups(cursor: &mut Cursor) -> Result<Vec<ParentGroup>> {
    let count = cursor.u16()?;
    if count == 0 {
        return Err(damaged("the list of parent groups is empty").with("tag", GROUPS));
    }
    (0..count)
        .map(|index| read_group(cursor).map_err(|fault| fault.with("group", index)))
        .collect()
}

fn read_group(cursor: &mut Cursor) -> Result<ParentGroup> {
    let is_constant = match cursor.array()? {
        [0, 4, 0] => false,
        [1, 0, 0] => true,
        _ => return Err(damaged("a parent group is of an unknown kind")),
    };
    let (mut members, mut key) = (Vec::new(), Vec::new());
    for _ in 0..cursor.u16()? {
        let position = usize::from(cursor.u16()?);
        members.push(position);
        match cursor.u8()? {
            0 => {}
            1 => key.push(position),
            _ => return Err(damaged("a member of a parent group has unknown flags")),
        }
    }
    let (width, count) = (cursor.u32()?, cursor.u32()?);
    let mut entries = Vec::new();
    cursor.append(u64::from(width) * u64::from(count), &mut entries)?;
    let (entry_width, entry_count) = (width as usize, count as usize);
    Ok(ParentGroup {
        is_constant,
        members,
        key,
        entry_width,
        entry_count,
        entries,
    })
}

fn check_groups(groups: &[ParentGroup], schema: &Schema) -> Result<()> {
    let mut free: HashSet<usize> = (0..schema.fields.len()).collect();
    for (index, group) in groups.iter().enumerate() {
        let members = group.members.iter();
        let is_sound = !group.members.is_empty()
            && group.members.is_sorted()
            && members.clone().all(|position| free.remove(position))
            && (!group.is_constant || group.entry_count == 1)
            && RecordLayout::new(members.map(|&position| &schema.fields[position])).stride
                == group.entry_width;
        if !is_sound {
            return Err(damaged("a parent group does not fit the schema").with("group", index));
        }
    }
    Ok(())
}

fn read_vectors(cursor: &mut Cursor, schema: &mut Schema) -> Result<()> {
    let mut vectors = schema
        .fields
        .iter_mut()
        .enumerate()
        .filter(|(_, field)| field.field_type.is_vector());
    for _ in 0..cursor.u16()? {
        let position = usize::from(cursor.u16()?);
        let (_, field) = vectors
            .next()
            .filter(|(expected, _)| *expected == position)
            .ok_or_else(|| {
                damaged("a vector's shape names another field").with("field_index", position)
            })?;
        field.vector = read_shape(cursor).map_err(|fault| {
            fault
                .with("field_index", position)
                .with("field", &field.name)
        })?;
    }
    Ok(())
}

fn read_shape(cursor: &mut Cursor) -> Result<VectorShape> {
    let mut shape = VectorShape {
        dim: cursor.u16()?,
        ..VectorShape::default()
    };
    let flags = cursor.u8()?;
    if flags > HAS_LABELS | HAS_KIND | HAS_RANGE {
        return Err(damaged("a vector has unknown flags"));
    }
    if flags & HAS_KIND != 0 {
        use VectorKind::*;
        let byte = cursor.u8()?;
        let kind = [Measure, Scale, Composition, Binary]
            .into_iter()
            .find(|kind| *kind as u8 == byte);
        shape.kind = Some(kind.ok_or_else(|| damaged("a vector is of an unknown kind"))?);
    }
    if flags & HAS_RANGE != 0 {
        shape.scale_range = Some((f64::from_bits(cursor.u64()?), f64::from_bits(cursor.u64()?)));
    }
    if flags & HAS_LABELS != 0 {
        shape.labels = (0..shape.dim)
            .map(|_| cursor.text())
            .collect::<Result<_>>()?;
    }
    Ok(shape)
}

/// The extension block, or nothing if the schema fits version 1.
pub(crate) fn encode(schema: &Schema) -> Result<Vec<u8>> {
    let mut sections = Vec::new();
    if schema
        .fields
        .iter()
        .any(|field| field.field_type.is_vector())
    {
        sections.push((VECTORS, encode_vectors(schema)?));
    }
    if let Some(name) = &schema.zone_field {
        let mut body = Vec::new();
        put_text(&mut body, name)?;
        sections.push((ZONE, body));
    }
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let mut payload = (sections.len() as u16).to_le_bytes().to_vec();
    for (tag, body) in sections {
        payload.extend(tag.to_le_bytes());
        payload.push(REQUIRED);
        payload.extend(with_length(body));
    }
    Ok(with_length(payload))
}

fn with_length(body: Vec<u8>) -> Vec<u8> {
    [(body.len() as u64).to_le_bytes().as_slice(), &body].concat()
}

fn encode_vectors(schema: &Schema) -> Result<Vec<u8>> {
    let vectors = schema
        .fields
        .iter()
        .enumerate()
        .filter(|(_, field)| field.field_type.is_vector());
    let mut out = (vectors.clone().count() as u16).to_le_bytes().to_vec();
    for (position, field) in vectors {
        let VectorShape {
            dim,
            kind,
            scale_range,
            labels,
        } = &field.vector;
        out.extend((position as u16).to_le_bytes());
        out.extend(dim.to_le_bytes());
        let parts = [
            (!labels.is_empty(), HAS_LABELS),
            (kind.is_some(), HAS_KIND),
            (scale_range.is_some(), HAS_RANGE),
        ];
        out.push(
            parts
                .iter()
                .filter(|(is_present, _)| *is_present)
                .map(|(_, flag)| flag)
                .sum(),
        );
        out.extend(kind.map(|kind| kind as u8));
        out.extend(
            scale_range
                .iter()
                .flat_map(|(min, max)| [min.to_le_bytes(), max.to_le_bytes()])
                .flatten(),
        );
        labels
            .iter()
            .try_for_each(|label| put_text(&mut out, label))?;
    }
    Ok(out)
}
