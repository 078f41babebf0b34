mod discovery;
mod export;
mod tables;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_table_providers::{CacheFirstPool, ColumnCache, DataRoot, OpenCohort};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::call::Call;
use crate::cohorts::{Cohorts, ImportSettings, Notes};
use crate::execute::Runner;
use crate::named_tables::Tables;
use crate::plan::{Analysis, Context, plan_process, resolve};
use crate::request::{
    Arguments, InspectArguments, Preset, Request, SampleArguments, SampleRequest,
};
use crate::respond::{self, Form, Response};
use crate::{Envelope, Limit, Limits};

/// DataFusion walks plans recursively. The pages are touched only if they are needed.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct EngineOptions {
    pub root: DataRoot,
    pub limits: Limits,
    /// Keeps columns in up to half of the memory pool. Worth it for more than one request.
    pub caches_columns: bool,
    /// For a request without a `return` block.
    pub default_preset: Preset,
    /// The default is one for each core.
    pub threads: Option<NonZero<usize>>,
    /// Each `*.json` in it is a label table, read when the engine starts.
    pub label_tables_dir: Option<PathBuf>,
    /// The same for range tables.
    pub range_tables_dir: Option<PathBuf>,
    pub imports: ImportSettings,
}

impl EngineOptions {
    pub fn new(root: DataRoot) -> Self {
        Self {
            root,
            limits: Limits::default(),
            caches_columns: true,
            default_preset: Preset::Full,
            threads: None,
            label_tables_dir: None,
            range_tables_dir: None,
            imports: ImportSettings::from_environment(),
        }
    }
}

/// How one call treats its request.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions {
    /// Requires a `type` in every slot.
    pub no_defaults: bool,
    pub no_components: bool,
    /// Turns warnings into errors.
    pub strict: bool,
    /// Puts the request, after defaults, in the envelope.
    pub echo_request: bool,
}

/// Answers requests. Work runs on the engine's own threads, so a caller's runtime stays
/// responsive, and it stops when the future of its call is dropped.
pub struct Engine {
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    options: EngineOptions,
    cache: Arc<ColumnCache>,
    runner: Runner,
    tables: Arc<Tables>,
    cohorts: Arc<Cohorts>,
}

impl Engine {
    pub fn new(options: EngineOptions) -> Result<Self> {
        let threads = options
            .threads
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZero::get);
        let mut runtime = Builder::new_multi_thread();
        runtime
            .worker_threads(threads)
            .thread_name("pulse-query")
            .thread_stack_size(STACK_BYTES);
        let memory = options.limits.get(Limit::Memory);
        let cache_bytes = memory.unwrap_or_else(Limits::default_memory) as usize / 2;
        let pool_bytes = memory.map_or(usize::MAX / 2, |bytes| bytes as usize);
        let pool = CacheFirstPool::new(
            pool_bytes,
            if options.caches_columns {
                cache_bytes
            } else {
                0
            },
        );
        let tables = Tables::load(
            options.label_tables_dir.as_deref(),
            options.range_tables_dir.as_deref(),
        )?;
        let shared = Shared {
            tables: Arc::new(tables),
            cache: pool.cache().clone(),
            cohorts: Arc::new(Cohorts::new(
                options.root.clone(),
                options.imports.clone(),
                options.limits,
                pool.cache().clone(),
            )),
            runner: Runner::new(Arc::new(pool), threads, options.limits)?,
            options,
        };
        Ok(Self {
            shared: Arc::new(shared),
            runtime: Some(runtime.build().map_err(Diagnostic::internal)?),
        })
    }

    pub fn options(&self) -> &EngineOptions {
        &self.shared.options
    }

    /// Answers a [`Request`].
    pub async fn process(&self, request: Value, call: CallOptions) -> Envelope {
        self.call(call, |shared| async move {
            let request = Request::read(request, &shared.options.limits)?;
            shared.run(request, Form::Whole, call).await
        })
        .await
    }

    /// Checks a [`Request`] as a run would, reading no record, and lists every fault.
    pub async fn predict(&self, request: Value, call: CallOptions) -> Envelope {
        self.call(call, |shared| async move {
            let request = match Request::read(request, &shared.options.limits) {
                Ok(request) => request,
                Err(fault) => return respond::predict_unread(fault),
            };
            let written = json!(request);
            let mut analysis = shared.analyse(request, call).await?;
            if analysis.errors.is_empty() {
                let planned =
                    plan_process(&analysis, shared.options.limits.get(Limit::ResponseBytes));
                let trace = |fault| analysis.request.expansion.trace(fault);
                analysis.errors.extend(planned.err().map(trace));
            }
            if call.strict {
                analysis.errors.append(&mut analysis.warnings);
            }
            let echo = call.echo_request.then(|| json!(analysis.request));
            let mut envelope = respond::predict(written, analysis, &shared.options.limits)?;
            envelope.request = echo;
            Ok(envelope)
        })
        .await
    }

    /// Takes [`SampleArguments`], and answers `{"rows": [...]}`.
    pub async fn sample(&self, arguments: Value) -> Envelope {
        let call = CallOptions::default();
        self.call(call, |shared| async move {
            shared
                .run(
                    SampleArguments::decode(arguments)?.into(),
                    Form::NamedRows,
                    call,
                )
                .await
        })
        .await
    }

    /// Takes `{cohort, n}`, and answers the bare rows.
    pub async fn sample_request(&self, request: Value, call: CallOptions) -> Envelope {
        self.call(call, |shared| async move {
            shared
                .run(SampleRequest::decode(request)?.into(), Form::BareRows, call)
                .await
        })
        .await
    }

    /// Takes [`InspectArguments`].
    pub async fn inspect(&self, arguments: Value) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            let arguments = InspectArguments::decode(arguments)?;
            let (open, notes) = shared.cohorts.open(&arguments.path, Notes::Always).await?;
            respond::inspect(&open, &arguments, notes, &shared.options.limits)
        })
        .await
    }

    async fn call<Work>(
        &self,
        call: CallOptions,
        work: impl FnOnce(Arc<Shared>) -> Work,
    ) -> Envelope
    where
        Work: Future<Output = Result<Envelope>> + Send + 'static,
    {
        let limits = &self.shared.options.limits;
        let context = Call::begin();
        let task = {
            let _on_query_threads = self.runtime.as_ref().map(Runtime::enter);
            SpawnedTask::spawn(context.clone().scope(work(self.shared.clone())))
        };
        // Timed here, where no query can keep the timer from firing.
        let finished = match limits.get(Limit::Timeout) {
            Some(nanoseconds) => tokio::time::timeout(Duration::from_nanos(nanoseconds), task)
                .await
                .ok(),
            None => Some(task.await),
        };
        match finished {
            None => context.timeout(limits.exceeded(Limit::Timeout, None)),
            Some(Err(panic)) => Diagnostic::internal(panic).into(),
            Some(Ok(Err(fault))) => context.failure(fault),
            Some(Ok(Ok(envelope))) if call.strict && !envelope.warnings.is_empty() => {
                Envelope::failure(envelope.warnings)
            }
            Some(Ok(Ok(envelope))) => envelope,
        }
    }
}

impl Drop for Engine {
    /// Waiting for the threads is not allowed inside a caller's runtime.
    fn drop(&mut self) {
        self.runtime
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

impl Shared {
    /// The cohort, and whatever its caller should be told about how it was read.
    async fn open(&self, name: &str) -> Result<(Arc<OpenCohort>, Vec<Diagnostic>)> {
        self.cohorts.open(name, Notes::OnFirstUse).await
    }

    fn context(&self, call: CallOptions) -> Context {
        Context {
            cache: self.cache.clone(),
            tables: self.tables.clone(),
            default_preset: self.options.default_preset,
            limits: self.options.limits,
            applies_defaults: !call.no_defaults,
            disables_components: call.no_components,
        }
    }

    async fn analyse(&self, request: Request, call: CallOptions) -> Result<Analysis> {
        let (cohort, notes) = self.open(&request.cohort.path()).await?;
        let mut analysis = resolve(request, cohort, &self.context(call))?;
        let expansion = &analysis.request.expansion;
        expansion.trace_all(&mut analysis.errors);
        expansion.trace_all(&mut analysis.warnings);
        analysis.warnings.splice(0..0, notes);
        Ok(analysis)
    }

    async fn run(&self, request: Request, form: Form, call: CallOptions) -> Result<Envelope> {
        let limits = &self.options.limits;
        let analysis = self.analyse(request, call).await?;
        if let Some(first) = analysis.errors.first() {
            return Err(first.clone());
        }
        let trace = |fault| analysis.request.expansion.trace(fault);
        let program = plan_process(&analysis, limits.get(Limit::ResponseBytes)).map_err(trace)?;
        for stage in &program.stages {
            self.runner.run(stage).await.map_err(trace)?;
        }
        let mut envelope = Response {
            analysis: &analysis,
            program: &program,
        }
        .envelope(form, limits)?;
        envelope.request = call.echo_request.then(|| json!(analysis.request));
        Ok(envelope)
    }
}
