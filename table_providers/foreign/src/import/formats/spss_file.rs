//! SPSS, whose reader settles its own fields. Only the zone options are applied here.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, TimestampSecondArray};
use arrow::datatypes::TimestampSecondType;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{FieldType, Schema, encode_header, encode_records};

use crate::import::options::option;
use crate::import::table::{Lines, Unit};
use crate::import::typing::to_cells;
use crate::import::write::write_bytes;
use crate::import::zones::{Placed, Zones, apply_zone_options};
use crate::import::{ImportOptions, Imported, Source, SpssMissing};
use crate::spss::SpssReader;

pub fn import(
    source: &Source,
    options: &ImportOptions,
    out: Option<&File>,
    report: &dyn Fn(f64) -> Result<()>,
) -> Result<Imported> {
    let zones = Zones::new(options)?;
    let keeps_reasons = options.spss_missing != Some(SpssMissing::Null);
    let mut reader = SpssReader::open(
        &source.file,
        &source.name,
        options.charset.as_deref(),
        keeps_reasons,
        &mut |done, total| report(0.5 * done as f64 / total.max(1) as f64),
    )?;
    let mut schema = reader.schema.clone();
    apply_zone_options(&mut schema, options)?;
    let zone_column = options.source_tz_field.as_ref().map(|name| {
        schema.position(name).ok_or_else(|| {
            let message = format!(
                "{} names {name:?}, which is not a variable",
                option("source_tz_field")
            );
            Diagnostic::new(codes::SERVICE_VALIDATION, message)
                .suggest(name, schema.fields.iter().map(|field| field.name.as_str()))
        })
    });
    let zone_column = zone_column.transpose()?;
    let header = encode_header(&schema)?;
    out.map_or(Ok(()), |out| write_bytes(out, &header))?;

    let (mut rows, mut records, mut placed) = (0, Vec::new(), Placed::default());
    while let Some(mut columns) = reader.next_batch()? {
        let count = columns.first().map_or(0, |column| column.len());
        if options.has_zones() {
            let lines = Lines::Consecutive {
                first: rows + 1,
                count,
            };
            placed.merge(place_times(
                &mut columns,
                &schema,
                &zones,
                zone_column,
                &lines,
            )?);
            placed.fault.take().map_or(Ok(()), Err)?;
        }
        if let Some(out) = out {
            records.clear();
            encode_records(&schema, &columns, &mut records)?;
            write_bytes(out, &records)?;
        }
        rows += count as u64;
        report(0.5 + 0.5 * rows as f64 / reader.record_count.max(1) as f64)?;
    }
    reader.notes.extend(zones.note(&placed));
    Ok(Imported {
        rows,
        schema,
        notes: reader.notes,
        spss: Some(reader.sidecar),
    })
}

fn place_times(
    columns: &mut [ArrayRef],
    schema: &Schema,
    zones: &Zones,
    zone_column: Option<usize>,
    lines: &Lines,
) -> Result<Placed> {
    let row_zones = zone_column
        .map(|position| to_cells(&columns[position], &schema.fields[position].name, lines));
    let (row_zones, mut placed) = (row_zones.transpose()?, Placed::default());
    for (field, column) in schema.fields.iter().zip(columns) {
        if field.field_type == FieldType::DateTime {
            let mut clock = zones.clock(&field.name, Unit::Row, row_zones.as_ref());
            let times = column
                .as_primitive::<TimestampSecondType>()
                .iter()
                .enumerate();
            let instants: TimestampSecondArray = (times
                .map(|(row, time)| Some(clock.instant(time?, row, lines.get(row)))))
            .collect();
            *column = Arc::new(instants.with_data_type(field.data_type()));
            placed.merge(clock.placed);
        }
    }
    Ok(placed)
}
