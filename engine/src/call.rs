//! What follows one call wherever its work runs: who watches it, and what it has read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use pulse_diagnostics::{Diagnostic, Result, codes};
use tokio_util::sync::CancellationToken;

use crate::Envelope;

/// How far one long step of a call has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// Such as `Importing sales.csv`.
    pub step: String,
    /// From 0 to 1.
    pub share: f64,
}

type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

tokio::task_local! {
    static OBSERVER: Observer;
    static CALL: Arc<Call>;
}

/// Tells `observer`, often and from any thread, of the imports and exports that `calls` make.
pub async fn with_progress<T>(
    observer: impl Fn(Progress) + Send + Sync + 'static,
    calls: impl Future<Output = T>,
) -> T {
    OBSERVER.scope(Arc::new(observer), calls).await
}

#[derive(Default)]
pub(crate) struct Call {
    observer: Option<Observer>,
    /// The long step that is under way.
    step: Mutex<Option<Progress>>,
    inputs: Mutex<Vec<PathBuf>>,
    /// Of imports on first use, which no later request repeats.
    notes: Mutex<Vec<Diagnostic>>,
}

impl Call {
    pub fn begin() -> Arc<Self> {
        Arc::new(Self {
            observer: OBSERVER.try_with(Arc::clone).ok(),
            ..Self::default()
        })
    }

    pub fn scope<T>(self: Arc<Self>, work: impl Future<Output = T>) -> impl Future<Output = T> {
        CALL.scope(self, work)
    }

    pub fn current() -> Arc<Self> {
        CALL.try_with(Arc::clone).unwrap_or_default()
    }

    pub fn reads(&self, real_path: &Path) {
        self.inputs.lock().push(real_path.into());
    }

    pub fn has_read(&self, real_path: &Path) -> bool {
        self.inputs.lock().iter().any(|input| input == real_path)
    }

    /// Notes that the caller gets even if the call fails.
    pub fn keep_notes(&self, notes: &[Diagnostic]) {
        self.notes.lock().extend_from_slice(notes);
    }

    /// The failure of a call that ran out of time. No change to a request shortens an import.
    pub fn timeout(&self, mut fault: Diagnostic) -> Envelope {
        if let Some(Progress { step, share }) = self.step.lock().take() {
            let fix = "do that step on the command line, or raise --limit request_timeout=";
            fault.message = format!(
                "{step} was {:.0}% done when time ran out; {fix}",
                share * 100.0
            );
        }
        self.failure(fault)
    }

    pub fn failure(&self, fault: Diagnostic) -> Envelope {
        let mut envelope = Envelope::from(fault);
        envelope.warnings = self.notes.lock().clone();
        envelope
    }
}

/// Blocking work's link to its call.
pub(crate) struct Watch {
    pub call: Arc<Call>,
    abandoned: CancellationToken,
}

impl Watch {
    /// Fails once nobody waits for the work.
    pub fn check(&self) -> Result<()> {
        match self.abandoned.is_cancelled() {
            true => Err(Diagnostic::new(
                codes::PULSE_CANCELLED,
                "the request was cancelled",
            )),
            false => Ok(()),
        }
    }

    pub fn report(&self, verb: &str, name: &str, done: u64, total: u64) -> Result<()> {
        let progress = Progress {
            step: format!("{verb} {name}"),
            share: (done as f64 / total.max(1) as f64).min(1.0),
        };
        if let Some(observer) = &self.call.observer {
            observer(progress.clone());
        }
        *self.call.step.lock() = Some(progress).filter(|_| done < total);
        self.check()
    }
}

/// Runs `work` off the query threads. Dropping the future makes its [`Watch`] fail.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&Watch) -> Result<T> + Send + 'static,
) -> Result<T> {
    let watch = Watch {
        call: Call::current(),
        abandoned: CancellationToken::new(),
    };
    let _until_dropped = watch.abandoned.clone().drop_guard();
    tokio::task::spawn_blocking(move || work(&watch))
        .await
        .map_err(Diagnostic::internal)?
}
