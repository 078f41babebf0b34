//! Shard archives: a ZIP of stored cohorts that share the schema in `_schema.pulse`.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use pulse_diagnostics::{Diagnostic, Result, codes};
use zip::{CompressionMethod, ZipArchive};

use crate::header::{self, Header};
use crate::read_at::Stream;
use crate::{Field, ParentGroup, ReadAt, RecordLayout};

pub(crate) const MAGIC: [u8; 4] = *b"PK\x03\x04";
const SCHEMA_ENTRY: &str = "_schema.pulse";

pub(crate) struct Entry {
    pub name: String,
    bytes: Range<u64>,
    crc: u32,
}

/// An entry, and the bytes of its records.
type ShardBytes = (Entry, Range<u64>);

/// The shared header, and each shard with the bytes of its records. An `anchor` picks one shard.
pub(crate) fn read(
    source: &dyn ReadAt,
    size: u64,
    anchor: Option<&str>,
) -> Result<(Header, Vec<ShardBytes>)> {
    let mut entries = list(source, size)?;
    let schema_entry = entries.iter().position(|entry| entry.name == SCHEMA_ENTRY).ok_or_else(|| {
        let message = "the file is a ZIP but not a shard archive, as it has no _schema.pulse; if it is a workbook, give it its usual extension";
        Diagnostic::new(codes::PULSE_SHARD_MISSING, message).with("entry", SCHEMA_ENTRY)
    })?;
    let schema_entry = entries.remove(schema_entry);
    schema_entry.verify(source)?;
    let shared = schema_entry.header(source)?;
    if let Some(name) = anchor {
        entries = vec![pick(entries, name)?];
    }
    let shards = entries.into_iter().map(|entry| {
        let own = entry.header(source)?;
        if !decodes_alike(&own, &shared) {
            return Err(
                entry.bad_header("its schema is not the archive's; build the archive again")
            );
        }
        // No read will ever check a shard with no records, though it may have lost them all.
        if own.records.is_empty() {
            entry.verify(source)?;
        }
        Ok((entry, own.records))
    });
    let shards = shards.collect::<Result<_>>()?;
    Ok((shared, shards))
}

fn pick(mut entries: Vec<Entry>, name: &str) -> Result<Entry> {
    let fault = match entries.iter().position(|entry| entry.name == name) {
        Some(position) => return Ok(entries.swap_remove(position)),
        None if name == SCHEMA_ENTRY => codes::PULSE_SHARD_RESERVED_NAME,
        None => codes::PULSE_SHARD_MISSING,
    };
    let names = entries.iter().map(|entry| entry.name.as_str());
    Err(
        Diagnostic::new(fault, format!("the archive has no shard {name:?}"))
            .with("entry", name)
            .suggest(name, names),
    )
}

fn corrupt(fault: impl std::fmt::Display) -> Diagnostic {
    let message =
        format!("the shard archive is damaged ({fault}); copy it again, or build it again");
    Diagnostic::new(codes::PULSE_ARCHIVE_CORRUPT, message)
}

fn list(source: &dyn ReadAt, size: u64) -> Result<Vec<Entry>> {
    let mut archive = ZipArchive::new(BufReader::new(Stream {
        source,
        unread: 0..size,
    }))
    .map_err(corrupt)?;
    let is_archive = archive.index_for_name(SCHEMA_ENTRY).is_some();
    if is_archive {
        let end = size.saturating_sub(archive.comment().len() as u64);
        check_directory(
            source,
            archive.central_directory_start()..end,
            archive.len(),
        )?;
    }
    let entries = (0..archive.len()).filter(|_| is_archive).map(|index| {
        let file = archive.by_index_raw(index).map_err(corrupt)?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        let start = file.data_start().unwrap_or(u64::MAX);
        let end = start.saturating_add(file.size());
        if file.compression() != CompressionMethod::Stored || end > size {
            return Err(corrupt(format!("{name:?} is compressed or cut short")).with("entry", name));
        }
        Ok(Entry {
            name,
            bytes: start..end,
            crc: file.crc32(),
        })
    });
    entries.collect()
}

/// The ZIP reader goes by a stated count, keeps one entry for each name, and falls back on the
/// directory from before an append if the last is damaged. Each would drop a shard unseen.
fn check_directory(source: &dyn ReadAt, bytes: Range<u64>, listed: usize) -> Result<()> {
    /// The bytes that end a ZIP, without and with the records of Zip64.
    const ENDINGS: [u64; 2] = [22, 98];
    let mut end = bytes.start;
    let mut reader = BufReader::new(Stream {
        source,
        unread: bytes.clone(),
    });
    let (mut count, mut fixed) = (0, [0; 46]);
    while reader.read_exact(&mut fixed).is_ok() && fixed.starts_with(b"PK\x01\x02") {
        // The lengths of the name, the extra fields and the comment.
        let lengths = fixed[28..34].as_chunks().0.iter();
        let rest: u32 = lengths
            .map(|&length| u32::from(u16::from_le_bytes(length)))
            .sum();
        reader.seek_relative(rest.into()).map_err(corrupt)?;
        end += fixed.len() as u64 + u64::from(rest);
        count += 1;
    }
    if count != listed || !ENDINGS.contains(&bytes.end.saturating_sub(end)) {
        return Err(corrupt(
            "its directory is cut short, miscounted or repeats a name",
        ));
    }
    Ok(())
}

/// Whether a shard's records mean the same under the shared schema as under its own.
fn decodes_alike(own: &Header, shared: &Header) -> bool {
    let same_field = |(own, shared): (&Field, &Field)| {
        (
            &own.name,
            own.field_type,
            own.bit_position,
            own.decimal,
            own.width(),
        ) == (
            &shared.name,
            shared.field_type,
            shared.bit_position,
            shared.decimal,
            shared.width(),
        ) && (shared.nullable || !own.nullable)
            && own
                .dictionary
                .iter()
                .eq(shared.dictionary.iter().take(own.dictionary.len()))
    };
    let same_group = |(own, shared): (&ParentGroup, &ParentGroup)| {
        (own.is_constant, &own.members, own.entry_width)
            == (shared.is_constant, &shared.members, shared.entry_width)
            && shared.entries.starts_with(&own.entries)
    };
    let stride = |header: &Header| {
        RecordLayout::grouped(&header.schema, &header.groups)
            .1
            .stride
    };
    own.schema.fields.len() == shared.schema.fields.len()
        && own.groups.len() == shared.groups.len()
        && own
            .schema
            .fields
            .iter()
            .zip(&shared.schema.fields)
            .all(same_field)
        && own.groups.iter().zip(&shared.groups).all(same_group)
        && stride(own) == stride(shared)
}

impl Entry {
    fn header(&self, source: &dyn ReadAt) -> Result<Header> {
        header::read(source, self.bytes.clone()).map_err(|fault| self.bad_header(&fault.message))
    }

    fn bad_header(&self, fault: &str) -> Diagnostic {
        Diagnostic::new(
            codes::PULSE_SHARD_HEADER_INVALID,
            format!("shard {:?}: {fault}", self.name),
        )
        .with("entry", &self.name)
    }

    pub fn verify(&self, source: &dyn ReadAt) -> Result<()> {
        let mut reader = BufReader::with_capacity(
            source.read_size(),
            Stream {
                source,
                unread: self.bytes.clone(),
            },
        );
        let mut crc = crc32fast::Hasher::new();
        loop {
            let bytes = reader
                .fill_buf()
                .map_err(|error| Diagnostic::io("read", &self.name, error))?;
            let length = bytes.len();
            if length == 0 {
                break;
            }
            crc.update(bytes);
            reader.consume(length);
        }
        if crc.finalize() != self.crc {
            return Err(
                corrupt(format!("{:?} fails its checksum", self.name)).with("entry", &self.name)
            );
        }
        Ok(())
    }
}
