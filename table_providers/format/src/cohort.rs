use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{TakeOptions, take};
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::archive::{self, Entry};
use crate::decode::CellReader;
use crate::header::{self, Header};
use crate::layout::GROUP_INDEX_WIDTH;
use crate::{Cell, Dictionary, ParentGroup, ReadAt, RecordLayout, Schema, damaged, widened};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// An open cohort: a single file, a shard archive, or one shard of an archive.
pub struct Cohort {
    source: Arc<dyn ReadAt>,
    header: Header,
    stride: usize,
    places: Vec<Place>,
    shards: Vec<Shard>,
}

/// A run of records. A single file is one run with no name.
pub struct Shard {
    /// Record numbers within the cohort.
    pub rows: Range<u64>,
    first_byte: u64,
    entry: Option<Entry>,
    is_verified: Mutex<bool>,
}

/// Where a field's values are stored.
enum Place {
    Record(Cell),
    Group {
        group: usize,
        /// The cell of a record that holds its entry's index; none in a constant group.
        index: Option<Cell>,
        member: Cell,
        entries: OnceLock<Result<ArrayRef>>,
    },
}

impl Cohort {
    /// Reads the schema, and no record. `anchor` names one shard of an archive.
    pub fn open(source: Arc<dyn ReadAt>, anchor: Option<&str>) -> Result<Self> {
        let size = source.size().map_err(unreadable)?;
        let mut magic = [0; 4];
        if size >= 4 {
            source.read_exact_at(&mut magic, 0).map_err(unreadable)?;
        }
        let (header, runs) = if magic == archive::MAGIC {
            let (header, shards) = archive::read(&*source, size, anchor)?;
            (
                header,
                shards
                    .into_iter()
                    .map(|(entry, bytes)| (Some(entry), bytes))
                    .collect(),
            )
        } else {
            check_single_file(magic, anchor)?;
            let header = header::read(&*source, 0..size)?;
            let runs = vec![(None, header.records.clone())];
            (header, runs)
        };
        let (places, stride) = place_fields(&header.schema, &header.groups);
        let mut shards: Vec<Shard> = Vec::new();
        for (entry, bytes) in runs {
            let first_row = shards.last().map_or(0, |shard| shard.rows.end);
            let rows = first_row..first_row + count_records(&bytes, stride)?;
            shards.push(Shard {
                rows,
                first_byte: bytes.start,
                entry,
                is_verified: Mutex::new(false),
            });
        }
        Ok(Self {
            source,
            header,
            stride,
            places,
            shards,
        })
    }

    pub fn schema(&self) -> &Schema {
        &self.header.schema
    }

    /// Shows other labels, as many as are stored, for a field that has not been read yet.
    pub fn relabel(&mut self, position: usize, labels: Dictionary) {
        let stored = &mut self.header.schema.fields[position].dictionary;
        assert_eq!(labels.len(), stored.len(), "every id keeps a label");
        *stored = labels;
    }

    pub fn version(&self) -> u8 {
        self.header.version
    }

    pub fn groups(&self) -> &[ParentGroup] {
        &self.header.groups
    }

    /// Bytes of one stored record.
    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    pub fn record_count(&self) -> u64 {
        self.shards.last().map_or(0, |shard| shard.rows.end)
    }

    /// Reads the fields at `positions` from the records numbered `rows`, in one pass.
    pub fn read(&self, positions: &[usize], rows: Range<u64>) -> Result<Vec<ArrayRef>> {
        Ok(self
            .read_narrow(positions, rows)?
            .iter()
            .map(widened)
            .collect())
    }

    /// The same, with the keys of categories at their stored width, which is how to keep them.
    pub fn read_narrow(&self, positions: &[usize], rows: Range<u64>) -> Result<Vec<ArrayRef>> {
        let count = (rows.end - rows.start) as usize;
        let reader = |&position: &usize| match &self.places[position] {
            Place::Record(cell) => Some(CellReader::new(*cell, count)),
            Place::Group { index, .. } => index.map(|cell| CellReader::new(cell, count)),
        };
        let mut readers: Vec<Option<CellReader>> = positions.iter().map(reader).collect();
        self.for_each_run(rows, |records| {
            readers
                .iter_mut()
                .flatten()
                .for_each(|reader| reader.append(records, self.stride));
        })?;
        positions
            .iter()
            .zip(readers)
            .map(|(&position, reader)| self.finish(position, reader, count))
            .collect()
    }

    fn for_each_run(&self, rows: Range<u64>, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let step = (self.source.read_size() / self.stride)
            .clamp(1, (rows.end - rows.start).max(1) as usize);
        let mut buffer = vec![0; step * self.stride];
        let first = self
            .shards
            .partition_point(|shard| shard.rows.end <= rows.start);
        for shard in self.shards[first..]
            .iter()
            .take_while(|shard| shard.rows.start < rows.end)
        {
            shard.verify(&*self.source)?;
            let end = rows.end.min(shard.rows.end);
            for row in (rows.start.max(shard.rows.start)..end).step_by(step) {
                let records = &mut buffer[..step.min((end - row) as usize) * self.stride];
                let offset = shard.first_byte + (row - shard.rows.start) * self.stride as u64;
                self.source
                    .read_exact_at(records, offset)
                    .map_err(unreadable)?;
                visit(records);
            }
        }
        Ok(())
    }

    fn finish(
        &self,
        position: usize,
        reader: Option<CellReader>,
        count: usize,
    ) -> Result<ArrayRef> {
        let field = &self.header.schema.fields[position];
        let Place::Group {
            group,
            member,
            entries,
            ..
        } = &self.places[position]
        else {
            return reader
                .expect("a field in the record has a reader")
                .finish(field);
        };
        let entries = entries.get_or_init(|| {
            let stored = &self.header.groups[*group];
            let mut reader = CellReader::new(*member, stored.entry_count);
            reader.append(&stored.entries, stored.entry_width);
            reader.finish(field)
        });
        let indexes = reader.map_or_else(
            || UInt32Array::from_value(0, count),
            CellReader::finish_indexes,
        );
        take(
            &entries.clone()?,
            &indexes,
            Some(TakeOptions { check_bounds: true }),
        )
        .map_err(|_| damaged("a record points beyond its parent group").with("group", group))
    }
}

impl Shard {
    pub fn name(&self) -> Option<&str> {
        self.entry.as_ref().map(|entry| entry.name.as_str())
    }

    /// Checks a shard's checksum before any of its records is used. Only success is remembered,
    /// since a failed read may pass next time.
    fn verify(&self, source: &dyn ReadAt) -> Result<()> {
        let Some(entry) = &self.entry else {
            return Ok(());
        };
        let mut is_verified = self
            .is_verified
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if !*is_verified {
            entry.verify(source)?;
            *is_verified = true;
        }
        Ok(())
    }
}

fn unreadable(error: std::io::Error) -> Diagnostic {
    Diagnostic::io("read", "the cohort", error)
}

fn check_single_file(magic: [u8; 4], anchor: Option<&str>) -> Result<()> {
    let (code, message) = if magic == ZSTD_MAGIC {
        (
            codes::PULSE_COHORT_COMPRESSED,
            "the file is compressed with zstd; unpack it with `zstd -d`",
        )
    } else if !header::MAGIC.starts_with(&magic) {
        (
            codes::ENCODING_INVALID,
            "the file is not a .pulse cohort; turn a table into one with `pulse import`",
        )
    } else if anchor.is_some() {
        (
            codes::PULSE_ARCHIVE_MAGIC_INVALID,
            "the cohort is not a shard archive; leave out the `#` and what follows",
        )
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(code, message))
}

fn count_records(bytes: &Range<u64>, stride: usize) -> Result<u64> {
    let length = bytes.end - bytes.start;
    match length.checked_rem(stride as u64) {
        Some(0) => Ok(length / stride as u64),
        Some(trailing) => Err(damaged("the file is cut short in its last record")
            .with("record_stride", stride)
            .with("trailing_bytes", trailing)),
        None => Err(damaged("the records have no bytes")),
    }
}

fn place_fields(schema: &Schema, groups: &[ParentGroup]) -> (Vec<Place>, usize) {
    let (positions, record) = RecordLayout::grouped(schema, groups);
    let mut places: Vec<(usize, Place)> = positions
        .into_iter()
        .zip(record.cells.into_iter().map(Place::Record))
        .collect();
    let mut index_cells = (0..).map(|nth| Cell {
        offset: nth * GROUP_INDEX_WIDTH,
        width: GROUP_INDEX_WIDTH,
        null_flag: None,
    });
    for (group, stored) in groups.iter().enumerate() {
        let index = if stored.is_constant {
            None
        } else {
            index_cells.next()
        };
        let entry = RecordLayout::new(
            stored
                .members
                .iter()
                .map(|&position| &schema.fields[position]),
        );
        let members = entry.cells.into_iter().map(|member| Place::Group {
            group,
            index,
            member,
            entries: OnceLock::new(),
        });
        places.extend(stored.members.iter().copied().zip(members));
    }
    places.sort_by_key(|(position, _)| *position);
    (
        places.into_iter().map(|(_, place)| place).collect(),
        record.stride,
    )
}
