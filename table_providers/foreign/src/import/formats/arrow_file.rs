//! Arrow IPC, as a file or as a stream.

use std::error::Error;
use std::io::{BufReader, Read};

use arrow::array::RecordBatchReader;
use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::{root_as_footer, root_as_message};
use pulse_diagnostics::Result;

use super::positioned::Positioned;
use super::{batches, guarded};
use crate::import::Source;
use crate::import::import_limits::check_unpacked;
use crate::import::table::Table;

const FILE_MAGIC: &[u8] = b"ARROW1";
/// Starts each message.
const CONTINUATION: [u8; 4] = [0xff; 4];

type Checked<T> = Result<T, Box<dyn Error>>;

pub fn open(source: &Source) -> Result<Table<'_>> {
    let file = Positioned::new(source)?;
    check_unpacked(guarded(source, || unpacked_bytes(&file))?, file.size)?;
    let fields = reader(source, file)?.schema().fields().clone();
    batches::table(fields, move || {
        let file = Positioned::new(source)?;
        let share = file.share_read();
        let mut reader = reader(source, file)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = guarded(source, || reader.next().transpose()).transpose()?;
            Some(batch.map(|batch| (batch.columns().to_vec(), share())))
        })))
    })
}

fn reader(source: &Source, file: Positioned) -> Result<Box<dyn RecordBatchReader + Send>> {
    let (is_file, file) = (file.starts_with(FILE_MAGIC), BufReader::new(file));
    Ok(match is_file {
        true => Box::new(guarded(source, || FileReader::try_new(file, None))?),
        false => Box::new(guarded(source, || StreamReader::try_new(file, None))?),
    })
}

/// The bytes that all the messages unpack to. Arrow allocates whatever size a message claims,
/// and an allocation that fails ends the process, so the claims are checked first.
fn unpacked_bytes(file: &Positioned) -> Checked<u64> {
    let mut total = 0u64;
    if file.starts_with(FILE_MAGIC) {
        let end = file.size.saturating_sub(4 + FILE_MAGIC.len() as u64);
        let length = u32::from_le_bytes(array_at(file, end)?).into();
        let footer = file.bytes_at(end.saturating_sub(length), length)?;
        let footer = root_as_footer(&footer).map_err(|_| "its footer is missing or damaged")?;
        for block in [footer.dictionaries(), footer.recordBatches()]
            .into_iter()
            .flatten()
            .flatten()
        {
            let start = block.offset() as u64;
            let (unpacked, end) = measure(file, start)?.ok_or("a batch is missing")?;
            let length = block
                .bodyLength()
                .checked_add(block.metaDataLength().into());
            if length != Some((end - start) as i64) {
                return Err("its footer disagrees with a batch".into());
            }
            total = total.saturating_add(unpacked);
        }
    } else if file.starts_with(&CONTINUATION) {
        let mut start = 0;
        while let Some((unpacked, end)) = measure(file, start)? {
            (total, start) = (total.saturating_add(unpacked), end);
        }
    } else {
        return Err("it does not start like an Arrow file or stream".into());
    }
    Ok(total)
}

/// The bytes that the message at `start` unpacks to, and where it ends; `None` after the last.
fn measure(file: &Positioned, start: u64) -> Checked<Option<(u64, u64)>> {
    if start == file.size {
        return Ok(None);
    }
    let start = if array_at(file, start)? == CONTINUATION {
        start + 4
    } else {
        start
    };
    let length = u32::from_le_bytes(array_at(file, start)?).into();
    if length == 0 {
        return Ok(None);
    }
    let (header, body) = (file.bytes_at(start + 4, length)?, start + 4 + length);
    let message = root_as_message(&header).map_err(|_| "a batch is damaged")?;
    let end = body
        .checked_add(message.bodyLength() as u64)
        .filter(|&end| end <= file.size);
    let batch = message
        .header_as_record_batch()
        .or_else(|| message.header_as_dictionary_batch()?.data());
    let buffers = batch.and_then(|batch| batch.compression().and(batch.buffers()));
    let mut unpacked = 0u64;
    for buffer in buffers
        .into_iter()
        .flatten()
        .filter(|buffer| buffer.length() > 0)
    {
        let claim =
            i64::from_le_bytes(array_at(file, body.saturating_add(buffer.offset() as u64))?);
        unpacked = unpacked.saturating_add(claim.max(0) as u64);
    }
    // Nulls and runs of equal values take next to no bytes, so each counts as one.
    let arrays = batch.and_then(|batch| batch.nodes()).into_iter().flatten();
    let values = arrays
        .map(|array| array.length().max(0) as u64)
        .fold(0, u64::saturating_add);
    Ok(Some((unpacked.max(values), end.ok_or("it is cut short")?)))
}

fn array_at<const LENGTH: usize>(file: &Positioned, start: u64) -> Checked<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    file.at(start)
        .read_exact(&mut bytes)
        .map_err(|_| "it is cut short")?;
    Ok(bytes)
}
