use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pulse_diagnostics::Result;
use pulse_format::ReadAt;

use crate::import::Source;

/// A reader with a position of its own, so that several can share one open file.
#[derive(Clone)]
pub struct Positioned {
    file: Arc<File>,
    position: u64,
    /// Where the last read of any clone ended.
    reached: Arc<AtomicU64>,
    pub size: u64,
}

impl Positioned {
    pub fn new(source: &Source) -> Result<Self> {
        let file = source
            .file
            .try_clone()
            .map_err(|error| source.unreadable(error))?;
        Ok(Self {
            file: Arc::new(file),
            position: 0,
            reached: Arc::default(),
            size: source.size()?,
        })
    }

    pub fn at(&self, position: u64) -> Self {
        Self {
            position,
            ..self.clone()
        }
    }

    /// Tells how far through the file it is, after a library has taken it over.
    pub fn share_read(&self) -> impl Fn() -> f64 + Send + use<> {
        let (reached, size) = (self.reached.clone(), self.size.max(1));
        move || reached.load(Ordering::Relaxed) as f64 / size as f64
    }

    /// Checks `length`, which may come from a damaged file, before it allocates.
    pub fn bytes_at(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        if start.saturating_add(length) > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }

    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.bytes_at(0, magic.len() as u64)
            .is_ok_and(|start| start == magic)
    }
}

impl Read for Positioned {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .size
            .saturating_sub(self.position)
            .min(buffer.len() as u64);
        self.file
            .read_exact_at(&mut buffer[..length as usize], self.position)?;
        self.position += length;
        self.reached.store(self.position, Ordering::Relaxed);
        Ok(length as usize)
    }
}

impl Seek for Positioned {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
