//! What Arrow and Parquet share: a table made of Arrow arrays.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_empty_array};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Fields};
use pulse_diagnostics::{Diagnostic, Result};

use super::header::distinct_names;
use crate::import::import_limits::check_columns;
use crate::import::table::{Block, Chunk, Lines, Oddities, Table, Unit, Values};

/// Some rows of every column, and the share of the source that ends with them.
pub type Batch = (Vec<ArrayRef>, f64);
pub type Batches<'a> = Box<dyn Iterator<Item = Result<Batch>> + Send + 'a>;

/// The rows of one chunk: fewer as the table gets wider.
pub fn chunk_rows(columns: usize) -> usize {
    ((1 << 18) / columns.max(1)).clamp(128, 1 << 15)
}

/// The members of a struct become columns named `outer.inner`.
pub fn table<'a>(
    fields: Fields,
    batches: impl Fn() -> Result<Batches<'a>> + Sync + 'a,
) -> Result<Table<'a>> {
    let (mut names, mut notes) = (Vec::new(), Vec::new());
    add_names("", &fields, &mut names);
    check_columns(names.len())?;
    let names = distinct_names(names, &mut notes);
    Ok(Table {
        names: names.clone(),
        unnamed: Default::default(),
        unit: Unit::Row,
        is_typed: true,
        has_semicolons: false,
        columns: fields.clone(),
        notes,
        blocks: Box::new(move || {
            // A batch of no rows gives the types of a source that has no other.
            let empty = fields
                .iter()
                .map(|field| new_empty_array(field.data_type()));
            let batches = std::iter::once(Ok((empty.collect(), 0.0))).chain(batches()?);
            let (names, mut first) = (names.clone(), 1);
            let size = chunk_rows(names.len());
            let blocks = batches
                .flat_map(move |batch| slices(batch, size))
                .map(move |batch| {
                    let (arrays, share) = batch?;
                    let count = arrays.first().map_or(0, |array| array.len());
                    let (names, lines) = (names.clone(), Lines::Consecutive { first, count });
                    first += count as u64;
                    let split = move || {
                        let mut columns = Vec::new();
                        arrays
                            .into_iter()
                            .try_for_each(|array| add_columns(array, &mut columns))?;
                        Ok(Chunk {
                            names,
                            columns,
                            lines,
                            oddities: Oddities::default(),
                        })
                    };
                    Ok(Block {
                        share,
                        split: Box::new(split),
                    })
                });
            Ok(Box::new(blocks))
        }),
    })
}

fn slices(batch: Result<Batch>, size: usize) -> Vec<Result<Batch>> {
    let Ok((arrays, share)) = batch else {
        return vec![batch];
    };
    let rows = arrays.first().map_or(0, |array| array.len());
    let slice = |start: usize| {
        let arrays = arrays
            .iter()
            .map(|array| array.slice(start, size.min(rows - start)));
        Ok((arrays.collect(), share))
    };
    (0..rows.max(1)).step_by(size).map(slice).collect()
}

fn add_names(prefix: &str, fields: &Fields, names: &mut Vec<String>) {
    for field in fields {
        let name = format!("{prefix}{}", field.name());
        match field.data_type() {
            DataType::Struct(members) => add_names(&format!("{name}."), members, names),
            _ if name.is_empty() => names.push(format!("column_{}", names.len() + 1)),
            _ => names.push(name),
        }
    }
}

fn add_columns(array: ArrayRef, columns: &mut Vec<Values>) -> Result<()> {
    let Some(outer) = array.as_struct_opt() else {
        columns.push(Values::Array(array));
        return Ok(());
    };
    let is_null = outer
        .nulls()
        .map(|nulls| BooleanArray::new(!nulls.inner(), None));
    outer.columns().iter().try_for_each(|member| {
        let member = match &is_null {
            Some(is_null) => nullif(member, is_null).map_err(Diagnostic::internal)?,
            None => member.clone(),
        };
        add_columns(member, columns)
    })
}
