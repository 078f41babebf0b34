//! Files that appear whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions};
use pulse_diagnostics::{Diagnostic, Result, codes};

const TEMPORARY_PREFIX: &str = ".pulse-staged-";

/// What becomes of a file that already has the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Replace,
    Refuse,
}

/// A file being written. It has no name where the system allows, so that even a kill leaves
/// nothing; elsewhere it has a hidden one, which a later write in the folder sweeps away.
#[derive(Debug)]
pub struct StagedFile {
    name: String,
    path: PathBuf,
    folder: Dir,
    file: File,
    temporary: Option<String>,
    existing: Existing,
    write_back: Option<WriteBack>,
}

impl Existing {
    pub fn replace_if(overwrite: bool) -> Self {
        if overwrite {
            Self::Replace
        } else {
            Self::Refuse
        }
    }
}

impl StagedFile {
    pub(crate) fn new(name: &str, folder: Dir, path: PathBuf, existing: Existing) -> Result<Self> {
        let created = match unnamed::create(&folder) {
            Some(file) => Ok((file, None)),
            None => create_hidden(&folder).map(|(file, name)| (file, Some(name))),
        };
        let unwritable = |error| Diagnostic::io("write", name, error);
        let (file, temporary) = created.map_err(unwritable)?;
        let staged = Self {
            name: name.into(),
            write_back: WriteBack::start(&file).ok(),
            path,
            folder,
            file,
            temporary,
            existing,
        };
        match staged.path.symlink_metadata() {
            Ok(_) if existing == Existing::Refuse => return Err(staged.taken()),
            // A file that was private stays so. Some file systems keep no permissions.
            Ok(old) if old.is_file() => drop(staged.file.set_permissions(old.permissions())),
            _ => {}
        }
        Ok(staged)
    }

    /// Open for reading too.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where it will be, with every link resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.file.metadata().map_err(|error| self.unwritable(error))
    }

    pub fn unwritable(&self, error: io::Error) -> Diagnostic {
        Diagnostic::io("write", &self.name, error)
    }

    /// Gives the file its name, once its bytes are on the disk.
    pub fn publish(mut self) -> Result<()> {
        let written_back = self.write_back.take().map_or(Ok(()), WriteBack::stop);
        let flushed = written_back.and_then(|()| self.file.sync_all());
        match flushed.and_then(|()| self.link()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(self.taken()),
            linked => linked.map_err(|error| self.unwritable(error))?,
        }
        // Not every system can flush a folder, and the file is whole either way.
        drop(self.folder.open(".").and_then(|folder| folder.sync_all()));
        Ok(())
    }

    fn link(&mut self) -> io::Result<()> {
        let (folder, name) = (
            &self.folder,
            Path::new(self.path.file_name().unwrap_or_default()),
        );
        let temporary = match &self.temporary {
            Some(temporary) => temporary,
            None => match unnamed::link(&self.file, folder, name) {
                // Only a rename replaces a file in one step, and it needs a name to start from.
                Err(error)
                    if error.kind() == ErrorKind::AlreadyExists
                        && self.existing == Existing::Replace =>
                {
                    let temporary = temporary_name();
                    unnamed::link(&self.file, folder, temporary.as_ref())?;
                    self.temporary.insert(temporary)
                }
                linked => return linked,
            },
        };
        if self.existing == Existing::Refuse {
            match folder.hard_link(temporary, folder, name) {
                // A file system with no hard links cannot check and name in one step.
                Err(_) if folder.symlink_metadata(name).is_err() => {}
                Err(_) => return Err(ErrorKind::AlreadyExists.into()),
                Ok(()) => return Ok(()),
            }
        }
        folder.rename(temporary, folder, name)
    }

    fn taken(&self) -> Diagnostic {
        let message = format!(
            "{:?} exists; choose another name, or set `overwrite` (--overwrite)",
            self.name
        );
        Diagnostic::new(codes::SERVICE_VALIDATION, message)
            .with("path", &self.name)
            .with("reason", "exists")
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            drop(self.folder.remove_file(temporary));
        }
    }
}

fn temporary_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let time = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_nanos();
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!("{TEMPORARY_PREFIX}{}-{count}-{time}", std::process::id())
}

/// A writer holds a lock on its file, so one that is old and has none was left by a kill.
fn create_hidden(folder: &Dir) -> io::Result<(File, String)> {
    let is_abandoned = |file: File| {
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        Some(age > Duration::from_secs(60) && file.try_lock().is_ok())
    };
    for entry in folder.entries().into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(TEMPORARY_PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && entry
                .open()
                .ok()
                .and_then(|file| is_abandoned(file.into_std()))
                == Some(true)
        {
            drop(entry.remove_file());
        }
    }
    let name = temporary_name();
    let file = folder
        .open_with(
            &name,
            OpenOptions::new().read(true).write(true).create_new(true),
        )?
        .into_std();
    // On Windows a lock would bar the writer's other handles, and an open file is safe anyway.
    if cfg!(unix) {
        drop(file.try_lock());
    }
    Ok((file, name))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat};

    use super::{Dir, File, Path, io};

    /// None on a file system that has no unnamed files, or without `/proc` to name one through.
    pub fn create(folder: &Dir) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = openat(folder, ".", flags, Mode::from(0o666)).ok()?.into();
        Path::new(&address(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, folder: &Dir, name: &Path) -> io::Result<()> {
        Ok(linkat(
            CWD,
            address(file),
            folder,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }

    fn address(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{Dir, File, Path, io};

    pub fn create(_: &Dir) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Dir, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Flushes a file while it grows, so that the last flush has little left to wait for.
#[derive(Debug)]
struct WriteBack {
    running: mpsc::Sender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl WriteBack {
    fn start(file: &File) -> io::Result<Self> {
        const PAUSE: Duration = Duration::from_millis(10);
        const STEP_BYTES: u64 = 16 << 20;
        let (file, (running, stopped)) = (file.try_clone()?, mpsc::channel());
        let thread = std::thread::Builder::new().spawn(move || {
            let mut flushed = 0;
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                let size = file.metadata()?.len();
                if size >= flushed + STEP_BYTES {
                    file.sync_data()?;
                    flushed = size;
                }
            }
            Ok(())
        })?;
        Ok(Self { running, thread })
    }

    /// The system reports a failed flush only once, so it must be passed on.
    fn stop(self) -> io::Result<()> {
        drop(self.running);
        self.thread
            .join()
            .unwrap_or_else(|_| Err(ErrorKind::Other.into()))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Each way of staging, holding `new`.
    fn staged(scratch: &Path, is_hidden: bool, existing: Existing) -> StagedFile {
        let folder = Dir::open_ambient_dir(scratch, cap_std::ambient_authority()).unwrap();
        let mut staged = StagedFile::new("out", folder, scratch.join("out"), existing).unwrap();
        if is_hidden && staged.temporary.is_none() {
            let (file, name) = create_hidden(&staged.folder).unwrap();
            (staged.file, staged.temporary) = (file, Some(name));
        }
        staged.file().write_all(b"new").unwrap();
        staged
    }

    #[test]
    fn a_file_that_appears_meanwhile_is_replaced_only_if_that_is_allowed() {
        for is_hidden in [false, true] {
            for (existing, content) in [(Existing::Refuse, "old"), (Existing::Replace, "new")] {
                let scratch = tempfile::tempdir().unwrap();
                let (file, out) = (
                    staged(scratch.path(), is_hidden, existing),
                    scratch.path().join("out"),
                );
                std::fs::write(&out, "old").unwrap();
                assert_eq!(file.publish().is_ok(), existing == Existing::Replace);
                assert_eq!(std::fs::read_to_string(out).unwrap(), content);
                assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
            }
        }
    }

    #[test]
    fn a_hidden_file_is_swept_only_when_its_writer_is_gone() {
        let scratch = tempfile::tempdir().unwrap();
        let alive = staged(scratch.path(), true, Existing::Replace);
        let killed = scratch.path().join(temporary_name());
        for file in [&File::create(&killed).unwrap(), alive.file()] {
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        drop(staged(scratch.path(), true, Existing::Replace));
        assert!(!killed.exists());
        alive.publish().unwrap();
        assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
    }
}
