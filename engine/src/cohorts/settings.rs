use std::env;
use std::path::PathBuf;

/// Where imports are kept, and for how long. A wrong value fails only the calls that need it.
#[derive(Clone, Debug)]
pub struct ImportSettings {
    /// The folder of managed imports, under the data root.
    pub folder: String,
    /// Of a managed import that names none: a duration, or `pin`.
    pub lifetime: String,
    /// Where tables that are named as cohorts are imported to. Without one, they last as long as
    /// the engine.
    pub cache_folder: Option<PathBuf>,
    /// The bytes that this cache may hold.
    pub cache_bytes: String,
}

impl ImportSettings {
    pub fn from_environment() -> Self {
        let setting = |name, default: &str| {
            env::var(name)
                .ok()
                .filter(|value| !value.is_empty())
                .unwrap_or_else(|| default.into())
        };
        Self {
            folder: setting("PULSE_IMPORTS_DIR", "imports"),
            lifetime: setting("PULSE_IMPORT_TTL", "7d"),
            cache_folder: user_cache().map(|cache| cache.join("pulse").join("imports")),
            cache_bytes: setting("PULSE_IMPORT_CACHE_BYTES", "10_000_000_000"),
        }
    }
}

fn user_cache() -> Option<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let under_home = if cfg!(target_os = "macos") {
        "Library/Caches"
    } else {
        ".cache"
    };
    absolute("XDG_CACHE_HOME")
        .or_else(|| absolute("LOCALAPPDATA").filter(|_| cfg!(windows)))
        .or_else(|| Some(env::home_dir()?.join(under_home)))
}
