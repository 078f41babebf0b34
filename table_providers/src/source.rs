//! One version of a cohort's bytes, from a local file or an object store.

use std::fs::Metadata;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use datafusion::arrow::datatypes::SchemaRef;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Cohort, Dictionary, Field, ReadAt, Schema};
use tokio::runtime::Handle;

use crate::{ColumnCache, DataRoot, LocalFile};

/// Tells one content of one cohort from every other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub location: String,
    version: String,
}

/// A cohort pinned to the version that was opened: a read gives that version or fails.
pub struct OpenCohort {
    pub cohort: Cohort,
    /// The fields as requests see them.
    pub fields: Arc<Schema>,
    pub schema: SchemaRef,
    /// What a sidecar says of the file that the cohort came from.
    pub suggested_weight: Option<String>,
    pub(crate) identity: Identity,
    /// Reads wait on a network, so they must leave the query threads.
    pub(crate) is_remote: bool,
}

/// A local file that a name led to.
pub struct CohortFile {
    /// What messages call it.
    pub name: String,
    pub file: LocalFile,
    /// One shard of an archive.
    pub anchor: Option<String>,
}

impl CohortFile {
    /// Opens `name` under `root`. `archive.pulse#shard.pulse` names one shard.
    pub fn open(root: &DataRoot, name: &str) -> Result<Self> {
        let (name, anchor, file) = match (root.open(name), name.rsplit_once('#')) {
            (Err(missing), Some((archive, shard))) if missing.code == codes::SERVICE_RESOURCE => {
                (archive, Some(shard), root.open(archive)?)
            }
            (file, _) => (name, None, file?),
        };
        if file.path.with_added_extension("append").exists() {
            let message = format!(
                "an append to {name:?} did not finish; repair the archive with the program that began it"
            );
            return Err(
                Diagnostic::new(codes::PULSE_SHARD_APPEND_INCOMPLETE, message)
                    .with("archive", name)
                    .with("journal", format!("{name}.append")),
            );
        }
        Ok(Self {
            name: name.into(),
            file,
            anchor: anchor.map(Into::into),
        })
    }
}

impl OpenCohort {
    /// Unless the cache has this version of the file and of its `sidecar`, the schema is read and
    /// `annotate` adds what the sidecar says.
    pub fn local(
        CohortFile { name, file, anchor }: CohortFile,
        sidecar: Option<&LocalFile>,
        cache: &ColumnCache,
        annotate: impl FnOnce(&mut Self, &LocalFile),
    ) -> Result<Arc<Self>> {
        let anchor = anchor.as_deref();
        let identity = Identity {
            location: format!("{}\0{}", file.path.display(), anchor.unwrap_or_default()),
            version: file.version() + &sidecar.map(LocalFile::version).unwrap_or_default(),
        };
        cache.cohort(&identity, || {
            let file = Arc::new(PinnedFile(file));
            let open = Self::read(file.clone(), anchor, identity.clone(), false);
            let mut open = open.map_err(|fault| fault.at(name))?;
            annotate(&mut open, &file.0);
            Ok(open)
        })
    }

    /// Shows the labels that `relabel` gives for a field, in place of its own.
    pub fn relabel(&mut self, relabel: impl Fn(&Field) -> Option<Dictionary>) {
        for (position, field) in self.fields.fields.iter().enumerate() {
            if let Some(labels) = relabel(field) {
                self.cohort.relabel(position, labels);
            }
        }
        self.fields = Arc::new(self.cohort.schema().clone());
    }

    /// Opens an object with one `HEAD` and ranged reads of its schema.
    pub async fn remote(
        store: Arc<dyn ObjectStore>,
        path: &Path,
        cache: Arc<ColumnCache>,
    ) -> Result<Arc<Self>> {
        let meta = store
            .head(path)
            .await
            .map_err(|error| Diagnostic::io("read", path, error.into()))?;
        let version = format!(
            "{} {} {:?} {:?}",
            meta.size, meta.last_modified, meta.e_tag, meta.version
        );
        let identity = Identity {
            location: format!("{store}/{path}"),
            version,
        };
        let object = Arc::new(PinnedObject {
            store,
            meta,
            runtime: Handle::current(),
        });
        let open = move || {
            cache.cohort(&identity, || {
                Self::read(object, None, identity.clone(), true)
            })
        };
        tokio::task::spawn_blocking(open)
            .await
            .map_err(Diagnostic::internal)?
    }

    fn read(
        source: Arc<dyn ReadAt>,
        anchor: Option<&str>,
        identity: Identity,
        is_remote: bool,
    ) -> Result<Self> {
        let cohort = Cohort::open(source, anchor)?;
        let fields = Arc::new(cohort.schema().clone());
        Ok(Self {
            schema: Arc::new(fields.to_arrow()),
            fields,
            cohort,
            suggested_weight: None,
            identity,
            is_remote,
        })
    }
}

impl fmt::Debug for OpenCohort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(formatter)
    }
}

impl LocalFile {
    /// Changes whenever the content may have, even if its size and time were put back.
    pub fn version(&self) -> String {
        let version = format!("{:?}", stamp(&self.metadata));
        #[cfg(unix)]
        let version = {
            use std::os::unix::fs::MetadataExt;
            let file = &self.metadata;
            format!(
                "{version} {} {}.{}",
                file.ino(),
                file.ctime(),
                file.ctime_nsec()
            )
        };
        version
    }

    /// Fails if the file was written to since it was opened.
    pub fn check_unchanged(&self) -> io::Result<()> {
        if stamp(&self.file.metadata()?) == stamp(&self.metadata) {
            return Ok(());
        }
        Err(changed())
    }
}

fn stamp(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

fn changed() -> io::Error {
    io::Error::other("it changed while it was being read; send the request again")
}

/// The open handle outlives a rename over the file; a write into it is caught after each read.
struct PinnedFile(LocalFile);

impl ReadAt for PinnedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata.len())
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = self.0.file.read_exact_at(buffer, offset);
        self.0.check_unchanged()?;
        read
    }
}

struct PinnedObject {
    store: Arc<dyn ObjectStore>,
    meta: ObjectMeta,
    runtime: Handle,
}

impl ReadAt for PinnedObject {
    fn size(&self) -> io::Result<u64> {
        Ok(self.meta.size)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let options = GetOptions {
            range: Some((offset..offset + buffer.len() as u64).into()),
            if_match: self.meta.e_tag.clone(),
            ..GetOptions::default()
        };
        let get = async {
            self.store
                .get_opts(&self.meta.location, options)
                .await?
                .bytes()
                .await
        };
        let bytes = self.runtime.block_on(get).map_err(|error| match error {
            object_store::Error::Precondition { .. } => changed(),
            error => error.into(),
        })?;
        io::Read::read_exact(&mut bytes.as_ref(), buffer)
    }

    fn read_size(&self) -> usize {
        8 << 20
    }
}
