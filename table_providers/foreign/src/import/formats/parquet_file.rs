//! Parquet. Columns are decoded side by side, so a huge row group costs no more memory.

use std::io::BufReader;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use pulse_diagnostics::Result;
use rayon::prelude::*;

use super::batches::{self, chunk_rows};
use super::positioned::Positioned;
use super::{damaged, guarded};
use crate::import::Source;
use crate::import::import_limits::check_unpacked;
use crate::import::table::Table;

/// Each reader walks the whole schema, so a wide table gives each several columns.
const MOST_READERS: usize = 32;

pub fn open(source: &Source) -> Result<Table<'_>> {
    let file = Positioned::new(source)?;
    let metadata = guarded(source, || load_metadata(&file))?;
    check_unpacked(unpacked_bytes(&metadata), file.size)?;
    let fields = metadata.schema().fields().clone();
    let (columns, total) = (fields.len(), metadata.metadata().file_metadata().num_rows());
    batches::table(fields, move || {
        let positions: Vec<usize> = (0..columns).collect();
        let readers = positions
            .chunks(columns.div_ceil(MOST_READERS).max(1))
            .map(|positions| {
                let mask =
                    ProjectionMask::roots(metadata.parquet_schema(), positions.iter().copied());
                let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                    file.clone(),
                    metadata.clone(),
                );
                guarded(source, || {
                    builder
                        .with_projection(mask)
                        .with_batch_size(chunk_rows(columns))
                        .build()
                })
            });
        let mut readers: Vec<ParquetRecordBatchReader> = readers.collect::<Result<_>>()?;
        let mut rows = 0;
        let mut next = move || {
            let parts = readers
                .par_iter_mut()
                .map(|reader| guarded(source, || reader.next().transpose()));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let mut counts = parts
                .iter()
                .map(|part| part.as_ref().map(|part| part.num_rows()));
            let count = counts.next().flatten();
            if counts.any(|other| other != count) || count.is_none() && rows < total {
                return Err(damaged(source, "a column is cut short"));
            }
            rows += count.unwrap_or(0) as i64;
            if rows > total {
                return Err(damaged(source, "it has more rows than its footer says"));
            }
            let arrays = parts
                .iter()
                .flatten()
                .flat_map(|part| part.columns().to_vec());
            Ok(count.map(|_| (arrays.collect(), rows as f64 / total.max(1) as f64)))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    })
}

/// As the footer declares. A run of equal values takes next to no bytes, so each counts as one.
fn unpacked_bytes(metadata: &ArrowReaderMetadata) -> u64 {
    let metadata = metadata.metadata();
    let chunks = metadata
        .row_groups()
        .iter()
        .flat_map(|group| group.columns());
    let sizes = chunks.map(|chunk| chunk.uncompressed_size().max(chunk.num_values()).max(0) as u64);
    let file = metadata.file_metadata();
    let cells =
        (file.num_rows().max(0) as u64).saturating_mul(file.schema_descr().num_columns() as u64);
    sizes.fold(0, u64::saturating_add).max(cells)
}

fn load_metadata(file: &Positioned) -> Result<ArrowReaderMetadata, ParquetError> {
    let stored = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let roots = stored.parquet_schema().root_schema().get_fields();
    let fields = stored
        .schema()
        .fields()
        .iter()
        .zip(roots)
        .map(|(field, root)| -> FieldRef {
            let is_int96 = root.is_primitive() && root.get_physical_type() == Type::INT96;
            let data_type = match field.data_type() {
                // A view points into the page, so the labels of a dictionary are not copied for each row.
                DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
                DataType::Dictionary(_, entries) if entries.is_string() => DataType::Utf8View,
                // As nanoseconds, a year before 1678 or after 2261 would wrap around.
                DataType::Timestamp(_, zone)
                    if is_int96 && !is_nanos_range(&stored, field.name()) =>
                {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
                }
                other => other.clone(),
            };
            field.as_ref().clone().with_data_type(data_type).into()
        });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(
        stored.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema),
    )
}

/// Only a writer that stored an Arrow schema can have had nanoseconds, and then they fit.
fn is_nanos_range(stored: &ArrowReaderMetadata, column: &str) -> bool {
    let pairs = stored.metadata().file_metadata().key_value_metadata();
    let has_arrow_schema =
        pairs.is_some_and(|pairs| pairs.iter().any(|pair| pair.key == "ARROW:schema"));
    let data_type = stored
        .schema()
        .field_with_name(column)
        .map(|field| field.data_type());
    has_arrow_schema && matches!(data_type, Ok(DataType::Timestamp(TimeUnit::Nanosecond, _)))
}

impl Length for Positioned {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Positioned {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.bytes_at(start, length as u64)?.into())
    }
}
