//! What a parent and its child say to each other, as JSON lines.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::backend::cuda::CudaError;
use crate::backend::tensorrt::LibraryVersion;
use crate::config::{ModelOptions, UsageError};
use crate::engine::libraries::Final;
use crate::engine::{Adapter, AdapterSettings, BuildOptions, Examples, LoadRequest, Model, Order, Step};
use crate::plan::Version;

/// Gives back the adapter whose [`Adapter::settings`] these are.
pub type RestoreAdapter = fn(AdapterSettings) -> Result<Arc<dyn Adapter>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// The library's file name.
    pub library: String,
    pub target: Version,
    pub distrust: bool,
    /// How often memory has run out.
    pub retries: u32,
    /// Whether the stored engine has ended an earlier child.
    pub builds_anew: bool,
    /// The steps that ended an earlier child, each with its fault.
    pub crashed: Vec<(Step, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    model: Model,
    options: ModelOptions,
    build: BuildOptions,
    examples: Examples,
    adapter: Option<AdapterSettings>,
    attempt: Attempt,
    /// Those of the fields above, which could carry only UTF-8.
    paths: Vec<OsString>,
}

impl Job {
    pub fn new(order: &Order, attempt: &Attempt) -> Self {
        let Order { model, options, request: LoadRequest { build, examples, adapter, .. }, .. } = order.clone();
        let adapter = adapter.map(|adapter| adapter.settings().clone());
        let mut job = Self { model, options, build, examples, adapter, attempt: attempt.clone(), paths: Vec::new() };
        job.paths = job.each_path().into_iter().map(|path| std::mem::take(path).into()).collect();
        job
    }

    pub fn unpack(mut self, restore: RestoreAdapter) -> Result<(Order, Attempt)> {
        let paths = std::mem::take(&mut self.paths);
        self.each_path().into_iter().zip(paths).for_each(|(field, path)| *field = path.into());
        let Self { model, options, build, examples, adapter, attempt, .. } = self;
        let request = LoadRequest { build, examples, adapter: adapter.map(restore).transpose()?, ..Default::default() };
        Ok((Order { model, options, request, plans_names: None }, attempt))
    }

    fn each_path(&mut self) -> Vec<&mut PathBuf> {
        let ModelOptions { calibration, plugin, source, store, .. } = &mut self.options;
        let mut paths: Vec<_> =
            calibration.iter_mut().chain(plugin).chain(source).chain(&mut store.state_dir).collect();
        if let Model::File(path) = &mut self.model {
            paths.push(path);
        }
        match &mut self.examples {
            Examples::None => {}
            Examples::Pictures(pictures) => paths.extend(pictures),
            Examples::Tensors(files) => paths.extend(files.iter_mut().map(|(_, path)| path)),
        }
        paths
    }
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// Something for the log.
    Notice(String),
    /// What is being done now, and for which step of the ladder.
    Stage(String, Option<Step>),
    /// How much of the stage is done, from 0 to 1.
    Share(f32),
    /// The entry's id.
    Finished(Result<String, Failure>),
}

pub type Sink = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Usage(String),
    /// See [`Final`].
    Final(String),
    OutOfMemory(String),
    Crashed {
        step: Step,
        cause: String,
    },
    StoredEngineFails(String),
    Other(String),
}

/// The context of an error in running a new engine. CUDA may be unusable after it, so the next step needs a new child.
#[derive(Debug, thiserror::Error)]
#[error("does not run")]
pub struct DoesNotRun(pub Step);

/// The same for a stored engine, which a new build of its step may mend.
#[derive(Debug, thiserror::Error)]
#[error("the stored engine does not run")]
pub struct StoredEngineFails;

/// TensorRT tells it only in its messages.
pub fn is_out_of_memory(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}").to_lowercase();
    error.downcast_ref().is_some_and(CudaError::is_out_of_memory)
        || ["out of memory", "outofmemory", "bad_alloc"].iter().any(|sign| text.contains(sign))
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        match () {
            () if error.is::<UsageError>() => Self::Usage(text),
            () if error.is::<Final>() => Self::Final(text),
            () if is_out_of_memory(&error) => Self::OutOfMemory(text),
            () if error.is::<StoredEngineFails>() => Self::StoredEngineFails(text),
            () => match error.downcast_ref() {
                Some(&DoesNotRun(step)) => Self::Crashed { step, cause: text },
                None => Self::Other(text),
            },
        }
    }
}

impl Failure {
    pub fn into_error(self, model: &Model, library: LibraryVersion) -> anyhow::Error {
        match self {
            Self::Usage(text) => UsageError(text).into(),
            Self::Final(text) => Final(text).into(),
            Self::OutOfMemory(cause) => anyhow!(
                "{model}: {library} has too little memory to build the engine ({cause}): stop other programs, or \
                 build on another board and use `jetlens engines import`"
            ),
            Self::Crashed { cause, .. } | Self::StoredEngineFails(cause) | Self::Other(cause) => {
                anyhow!("{model}: no engine from {library}: {cause}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{BatchMode, Precision};

    #[test]
    fn an_engine_that_does_not_run_costs_its_step_unless_memory_was_short() {
        let step = Step { precision: Precision::Fp16, guarded: false, batch_mode: BatchMode::Implicit };
        let failure = |cause| Failure::from(anyhow::Error::msg(cause).context(DoesNotRun(step)));
        let Failure::Crashed { step: blamed, cause } = failure("enqueue failed") else { panic!("the ladder ends") };
        assert_eq!((blamed, &*cause), (step, "does not run: enqueue failed"));
        assert!(matches!(failure("out of memory"), Failure::OutOfMemory(_)));
    }
}
