//! Arrow IPC, as a file or as a stream.

use std::io::BufReader;

use arrow::array::RecordBatchReader;
use arrow::ipc::reader::{FileReader, StreamReader};
use pulse_diagnostics::Result;

use super::positioned::Positioned;
use super::{batches, damaged, guarded};
use crate::import::Source;
use crate::import::table::Table;

pub fn open(source: &Source) -> Result<Table<'_>> {
    let fields = reader(source, Positioned::new(source)?)?
        .schema()
        .fields()
        .clone();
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
    if file.starts_with(b"ARROW1") {
        Ok(Box::new(guarded(source, || {
            FileReader::try_new(BufReader::new(file), None)
        })?))
    } else if file.starts_with(&[0xff; 4]) {
        Ok(Box::new(guarded(source, || {
            StreamReader::try_new(BufReader::new(file), None)
        })?))
    } else {
        Err(damaged(
            source,
            "it does not start like an Arrow file or stream",
        ))
    }
}
