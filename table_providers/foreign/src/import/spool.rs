//! Parsed values, kept on disk until every row has been seen and the fields are known.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use pulse_diagnostics::{Diagnostic, Result};

/// One chunk's arrays. A column with no value in the chunk has none.
pub struct Frame {
    pub rows: usize,
    pub arrays: Vec<(Slot, ArrayRef)>,
}

/// Which array of which column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub usize);

impl Slot {
    pub const PER_COLUMN: usize = 2;

    pub fn values(column: usize) -> Self {
        Self(column * Self::PER_COLUMN)
    }

    pub fn nanos(column: usize) -> Self {
        Self(column * Self::PER_COLUMN + 1)
    }
}

/// Each frame is an Arrow stream of its own, since a column's type may differ between chunks.
pub struct Spool {
    file: BufWriter<File>,
    frames: usize,
}

impl Spool {
    pub fn new(scratch_dir: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(scratch_dir)
            .map_err(|error| Diagnostic::io("write in", scratch_dir.display(), error))?;
        Ok(Self {
            file: BufWriter::with_capacity(1 << 20, file),
            frames: 0,
        })
    }

    pub fn push(&mut self, frame: Frame) -> Result<()> {
        self.frames += 1;
        write_frame(frame, &mut self.file).map_err(scratch_fault)
    }

    pub fn into_frames(self) -> Result<impl Iterator<Item = Result<Frame>>> {
        let file = self.file.into_inner();
        let mut file = file.map_err(|error| scratch_fault(error.into_error().into()))?;
        file.rewind().map_err(|error| scratch_fault(error.into()))?;
        let mut file = BufReader::new(file);
        Ok((0..self.frames).map(move |_| read_frame(&mut file).map_err(scratch_fault)))
    }
}

fn write_frame(frame: Frame, file: &mut BufWriter<File>) -> Result<(), ArrowError> {
    let (fields, arrays): (Vec<_>, Vec<_>) = (frame.arrays.into_iter())
        .map(|(Slot(slot), array)| {
            let field = Field::new(slot.to_string(), array.data_type().clone(), true);
            (field, array)
        })
        .unzip();
    let schema = Arc::new(Schema::new(fields));
    let rows = RecordBatchOptions::new().with_row_count(Some(frame.rows));
    let mut stream = StreamWriter::try_new(file, &schema)?;
    stream.write(&RecordBatch::try_new_with_options(schema, arrays, &rows)?)?;
    stream.finish()
}

fn read_frame(file: &mut BufReader<File>) -> Result<Frame, ArrowError> {
    let batches = StreamReader::try_new(file, None)?.collect::<Result<Vec<_>, _>>()?;
    let lost = || ArrowError::IpcError("a frame was lost".into());
    let batch = batches.first().ok_or_else(lost)?;
    let arrays = (batch.schema_ref().fields().iter().zip(batch.columns()))
        .map(|(field, array)| Some((Slot(field.name().parse().ok()?), array.clone())));
    Ok(Frame {
        rows: batch.num_rows(),
        arrays: arrays.collect::<Option<_>>().ok_or_else(lost)?,
    })
}

fn scratch_fault(error: ArrowError) -> Diagnostic {
    match error {
        ArrowError::IoError(_, error) => Diagnostic::io("use", "the import's scratch file", error),
        other => Diagnostic::internal(other),
    }
}
