use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, DirEntry};
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::{Existing, StagedFile};

/// The directory that names are resolved against.
#[derive(Clone, Debug)]
pub struct DataRoot {
    base: PathBuf,
    /// Present when nothing outside `base` may be touched. Opening through the handle holds
    /// even if a symbolic link is swapped in after the path was checked.
    jail: Option<Arc<Dir>>,
}

/// A regular file, open for reading.
#[derive(Debug)]
pub struct LocalFile {
    pub file: File,
    /// With every link resolved.
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl DataRoot {
    /// A root for a person at a shell, who may name any file.
    pub fn unconfined(base: impl Into<PathBuf>) -> Self {
        Self {
            base: base.into(),
            jail: None,
        }
    }

    /// A root for a server: `..`, absolute paths and symbolic links cannot lead out of it.
    pub fn confined(base: &Path) -> Result<Self> {
        let unusable = |error| Diagnostic::io("use the data directory", base.display(), error);
        let base = base.canonicalize().map_err(unusable)?;
        let jail = Dir::open_ambient_dir(&base, cap_std::ambient_authority()).map_err(unusable)?;
        Ok(Self {
            base,
            jail: Some(Arc::new(jail)),
        })
    }

    pub fn open(&self, name: &str) -> Result<LocalFile> {
        let unreadable = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => self.missing(name),
            _ => Diagnostic::io("read", name, error),
        };
        let path = self.resolve(name)?;
        // Checked before opening, which would wait for ever on a named pipe.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(unreadable(io::Error::other("it is not a regular file")));
        }
        let file = match (&self.jail, path.strip_prefix(&self.base)) {
            (Some(jail), Ok(relative)) => jail.open(relative).map(cap_std::fs::File::into_std),
            (Some(_), Err(_)) => return Err(forbidden(name)),
            (None, _) => File::open(&path),
        };
        let file = file.map_err(unreadable)?;
        Ok(LocalFile {
            metadata: file.metadata().map_err(unreadable)?,
            file,
            path,
        })
    }

    /// Like [`Self::open`] for a file that need not exist, at the cost of one call if it does not.
    pub fn find(&self, name: &str) -> Option<LocalFile> {
        self.base
            .join(name)
            .is_file()
            .then(|| self.open(name).ok())?
    }

    /// Begins the file `name`, which appears only when it is published.
    pub fn stage(&self, name: &str, existing: Existing) -> Result<StagedFile> {
        let path = self.resolve(name)?;
        let unwritable = |error| Diagnostic::io("write", name, error);
        let is_regular = path.metadata().map_or(true, |found| found.is_file());
        let folder = path.parent().filter(|_| is_regular && !name.ends_with('/'));
        let folder =
            folder.ok_or_else(|| unwritable(io::Error::other("it is not a regular file")))?;
        let folder = self.open_folder(folder).map_err(unwritable)?;
        StagedFile::new(name, folder, path, existing)
    }

    /// Creates the folder that `name` is in, and any above it.
    pub fn create_folder_of(&self, name: &str) -> Result<()> {
        let path = self.resolve(name)?;
        let folder = path.parent().unwrap_or(&path);
        let created = match &self.jail {
            _ if folder.is_dir() => Ok(()),
            Some(jail) => self
                .within(folder)
                .and_then(|folder| jail.create_dir_all(folder)),
            None => std::fs::create_dir_all(folder),
        };
        created.map_err(|error| Diagnostic::io("create the folder of", name, error))
    }

    /// Removes `name` if it is there. A link is removed itself, never what it leads to.
    pub fn remove(&self, name: &str) -> Result<()> {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let folder = self.open_folder(&self.resolve(folder)?);
        match folder.and_then(|folder| folder.remove_file(file)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Diagnostic::io("remove", name, error))
            }
            _ => Ok(()),
        }
    }

    /// What a folder holds, in no order; nothing if there is no such folder.
    pub fn list(&self, folder: &str) -> Result<impl Iterator<Item = DirEntry> + use<>> {
        let entries = self
            .open_folder(&self.resolve(folder)?)
            .and_then(|folder| folder.entries());
        let entries = match entries {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                None
            }
            entries => Some(entries.map_err(|error| Diagnostic::io("list", folder, error))?),
        };
        Ok(entries.into_iter().flatten().flatten())
    }

    fn open_folder(&self, path: &Path) -> io::Result<Dir> {
        match &self.jail {
            Some(jail) => jail.open_dir(Path::new(".").join(self.within(path)?)),
            None => Dir::open_ambient_dir(path, cap_std::ambient_authority()),
        }
    }

    fn within<'a>(&self, path: &'a Path) -> io::Result<&'a Path> {
        path.strip_prefix(&self.base)
            .map_err(|_| ErrorKind::PermissionDenied.into())
    }

    /// The real path of `name`, which need not exist. A path outside a confined root is refused
    /// alike whether it exists or not.
    fn resolve(&self, name: &str) -> Result<PathBuf> {
        let joined = self.base.join(name);
        let (mut path, rest) = joined
            .ancestors()
            .find_map(|part| Some((part.canonicalize().ok()?, joined.strip_prefix(part).ok()?)))
            .unwrap_or((PathBuf::new(), &joined));
        let climbs = rest.components().any(|part| part == Component::ParentDir);
        path.extend(rest);
        if self.jail.is_some() && (climbs || !path.starts_with(&self.base)) {
            return Err(forbidden(name));
        }
        Ok(path)
    }

    fn missing(&self, name: &str) -> Diagnostic {
        const MOST_LISTED: usize = 1000;
        let folder = Path::new(name).parent().unwrap_or(Path::new(""));
        let entries = self
            .resolve(&folder.to_string_lossy())
            .ok()
            .and_then(|path| path.read_dir().ok());
        let mut neighbours: Vec<String> =
            (entries.into_iter().flatten().flatten().take(MOST_LISTED))
                .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
                .map(|entry| {
                    folder
                        .join(entry.file_name())
                        .to_string_lossy()
                        .into_owned()
                })
                .collect();
        neighbours.sort();
        Diagnostic::new(
            codes::SERVICE_RESOURCE,
            format!("there is no file {name:?}"),
        )
        .with("path", name)
        .suggest(name, neighbours.iter().map(String::as_str))
    }
}

fn forbidden(name: &str) -> Diagnostic {
    let message = format!("{name:?} is outside the data directory; name a file under it");
    Diagnostic::new(codes::PULSE_PATH_FORBIDDEN, message).with("path", name)
}
