use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::Session;

/// A scratch directory that the binary runs in, with a cache directory of its own beside it.
/// Its folders `labels` and `ranges`, if it has them, hold the tables.
pub struct Workspace {
    binary: PathBuf,
    scratch: TempDir,
}

impl Workspace {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let workspace = Self {
            binary: binary.into(),
            scratch: TempDir::new().unwrap(),
        };
        std::fs::create_dir(workspace.path("")).unwrap();
        workspace
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join("data").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in the directory, in order.
    pub fn files(&self) -> Vec<String> {
        self.files_in("")
    }

    pub fn files_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env_remove("PULSE_DATA_DIR")
            .env("PULSE_LABEL_TABLES_DIR", self.path("labels"))
            .env("PULSE_RANGE_TABLES_DIR", self.path("ranges"));
        command.env("XDG_CACHE_HOME", self.scratch.path().join("cache"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The envelope of a command, checked to agree with its exit status.
    #[track_caller]
    pub fn envelope(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[arguments, &["--json"]].concat());
        let envelope: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("no envelope: {output:?}"));
        let has_failed = envelope["errors"].get(0).is_some();
        assert_eq!(output.status.code(), Some(has_failed.into()), "{envelope}");
        envelope
    }

    /// The `data` of a command that must succeed.
    #[track_caller]
    pub fn data(&self, arguments: &[&str]) -> Value {
        let mut envelope = self.envelope(arguments);
        assert!(envelope["errors"].get(0).is_none(), "{envelope}");
        envelope["data"].take()
    }

    /// The code of the error of a command that must fail.
    #[track_caller]
    pub fn failure(&self, arguments: &[&str]) -> String {
        let envelope = self.envelope(arguments);
        let code = envelope["errors"][0]["code"].as_str();
        code.unwrap_or_else(|| panic!("no error: {envelope}"))
            .into()
    }

    /// Makes the cohort `data.pulse` from CSV text.
    #[track_caller]
    pub fn import(&self, csv: &str, flags: &[&str]) -> &Self {
        self.write("data.csv", csv).data(
            &[
                &["import", "csv", "-i", "data.csv", "-o", "data.pulse"],
                flags,
            ]
            .concat(),
        );
        self
    }

    /// The envelope of `pulse api <command>`. The cohort is `data.pulse` unless the request says.
    #[track_caller]
    pub fn api(&self, command: &str, request: Value, flags: &[&str]) -> Value {
        self.write("request.json", with_cohort(request).to_string());
        self.envelope(&[&["api", command, "-r", "request.json"], flags].concat())
    }

    /// The rows of a process request that must succeed.
    #[track_caller]
    pub fn rows(&self, request: Value) -> Value {
        rows_of(self.api("process", request, &[]))
    }

    /// The error of a request that must be refused, checked to be the same from predict.
    #[track_caller]
    pub fn refusal(&self, request: Value) -> Value {
        let error = self.api("process", request.clone(), &[])["errors"][0].take();
        assert!(error.is_object(), "{request} was not refused");
        assert_eq!(self.api("predict", request, &[])["errors"][0], error);
        error
    }

    /// An MCP server over this directory.
    pub fn serve(&self, flags: &[&str]) -> Session {
        Session::start(self.command(&[&["mcp", "--data-dir", "."], flags].concat()))
    }
}

pub(crate) fn with_cohort(mut request: Value) -> Value {
    if let Some(request) = request.as_object_mut() {
        request
            .entry("cohort")
            .or_insert(serde_json::json!({"filename": "data.pulse"}));
    }
    request
}

#[track_caller]
pub(crate) fn rows_of(mut envelope: Value) -> Value {
    assert!(envelope["errors"].get(0).is_none(), "{envelope}");
    envelope["data"]
        .get_mut("data")
        .map_or(Value::Array(Vec::new()), Value::take)
}
