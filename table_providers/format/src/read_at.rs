use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

/// Bytes that several threads read at once. Nothing is mapped: a mapped file that shrinks
/// kills the process.
pub trait ReadAt: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Bytes to ask for at a time. The default stays in a core's own cache while it is decoded.
    fn read_size(&self) -> usize {
        192 << 10
    }
}

impl ReadAt for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = std::os::windows::fs::FileExt::seek_read(self, buffer, offset)?;
        if read == buffer.len() {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}

impl ReadAt for Vec<u8> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.get(offset as usize..)
            .unwrap_or_default()
            .read_exact(buffer)
    }
}

/// One range of a source as a stream. Positions count from the start of the source.
pub(crate) struct Stream<'a> {
    pub source: &'a dyn ReadAt,
    pub unread: Range<u64>,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .unread
            .end
            .saturating_sub(self.unread.start)
            .min(buffer.len() as u64);
        if length > 0 {
            self.source
                .read_exact_at(&mut buffer[..length as usize], self.unread.start)?;
            self.unread.start += length;
        }
        Ok(length as usize)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.unread.start.checked_add_signed(step),
            SeekFrom::End(step) => self.unread.end.checked_add_signed(step),
        };
        self.unread.start = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.unread.start)
    }
}
