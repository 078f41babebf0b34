use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use pulse_diagnostics::{Diagnostic, Result, codes};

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
