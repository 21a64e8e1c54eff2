//! The work itself: import, then build and verify step by step, then store.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};

use super::job::{Attempt, DoesNotRun, Event, Sink, StoredEngineFails, is_out_of_memory};
use super::memory::workspace_bytes;
use crate::backend::cuda::Gpu;
use crate::backend::tensorrt::{BuildSettings, Built, Library, Progress, port_names};
use crate::board::Board;
use crate::config::UsageError;
use crate::convert::{self, ConvertOptions};
use crate::engine::libraries::Final;
use crate::engine::platform::{kernels_id, platform_id};
use crate::engine::store::{Entry, EntryHeader, Store, id_of};
use crate::engine::tensors::GpuTensors;
use crate::engine::verify::{Verdict, Verifier};
use crate::engine::{Key, Model, Order, Step, compile_kernels, ladder, stored};
use crate::graph::{Graph, Signature};
use crate::plan::{BatchMode, Feature, Plan, Precision, Target};
use crate::usage_error;

struct Workshop<'a> {
    order: &'a Order,
    attempt: &'a Attempt,
    report: Sink,
    library: &'static Library,
    store: Store,
    key: Key,
    graph: Graph,
    /// With a GPU at hand.
    checking: Option<(Gpu, Verifier)>,
}

/// What verification leaves for the approval.
struct Passed {
    runtime_caches: Vec<Vec<u8>>,
    /// With the ports' real types.
    signature: Signature,
}

/// Returns the entry's id.
pub fn work(order: &Order, attempt: &Attempt, report: Sink) -> Result<String> {
    let started = Instant::now();
    let library =
        Library::named(&attempt.library).context("the library is gone")?.library.map_err(|why| anyhow!(why))?;
    let (store, gpu) = (Store::open(&order.options.store)?, Gpu::find()?);
    report(Event::Stage("reading the model".into(), None));
    let snapshot = order.snapshot().map_err(as_final)?;
    let key = Key::new(order, snapshot.digest(), (library.version(), attempt.target), gpu.as_ref())?;
    let id = key.id();
    let _lock = store.lock(&id, || report(Event::Notice("waiting for another process's build".into())))?;
    let existing = store.entry(&id).ok().flatten().filter(|_| !attempt.builds_anew);
    let is_approved = |entry| gpu.as_ref().is_none_or(|gpu| store.approval(entry, &platform_id(gpu)).is_some());
    if !attempt.distrust && existing.as_ref().is_some_and(is_approved) {
        return Ok(id);
    }
    let graph = order.graph(&snapshot, attempt.target).map_err(as_final)?;
    drop(snapshot);

    let mut workshop = Workshop { order, attempt, report, library, store, key, graph, checking: None };
    let (options, steps) = workshop.steps()?;
    workshop.announce(existing.is_some());
    if let Some(gpu) = Gpu::open()? {
        (workshop.report)(Event::Stage("computing reference results on the CPU".into(), None));
        workshop.checking =
            Some((gpu, Verifier::new(order, &workshop.graph, library.always_uses_tf32()).map_err(as_final)?));
    }
    workshop.descend(&options, &steps, existing)?;
    workshop.store.prune(Some(&id))?;
    workshop.notice(format!("stored the engine after {:.1} s", started.elapsed().as_secs_f32()));
    Ok(id)
}

fn as_final(error: anyhow::Error) -> anyhow::Error {
    if error.is::<UsageError>() { error } else { Final(format!("{error:#}")).into() }
}

impl Workshop<'_> {
    fn notice(&self, text: String) {
        (self.report)(Event::Notice(text));
    }

    fn model_name(&self) -> String {
        match &self.order.model {
            Model::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Model::Onnx { name, .. } => name.clone(),
        }
    }

    fn announce(&self, exists: bool) {
        let (model, library) = (self.model_name(), self.library.version());
        if exists {
            return self.notice(format!("verifying the stored engine for {model} on this GPU and driver"));
        }
        let changes = self.store.changes(&self.key, &model).join(", and ");
        let reason = if changes.is_empty() { changes } else { format!(", since {changes}") };
        self.notice(format!("building an engine for {model} with {library}{reason}"));
    }

    /// The options that all steps share, and the steps.
    fn steps(&self) -> Result<(ConvertOptions, Vec<Step>)> {
        use Precision::{Fp16, Fp32, Int8};
        let (library, version) = (self.library.version(), self.attempt.target);
        let precisions = match self.order.precision() {
            Some(Int8) if library.rtx => {
                usage_error!("{library} cannot build INT8 convolutions: give --precision fp16, or --backend cpu")
            }
            Some(chosen) => vec![chosen],
            None if self.graph.preferences.fp16 == Some(false) && self.order.options.dla.is_none() => vec![Fp32],
            None => vec![Fp16, Fp32],
        };
        if library.rtx && self.order.options.dla.is_some() {
            usage_error!("{library} has no DLA: leave out --dla");
        }
        let options = self.order.convert_options(&self.graph, version, precisions[0]).map_err(as_final)?;
        // This settles the batch mode, and refuses a model that no step could build.
        let last = ConvertOptions { precision: precisions[precisions.len() - 1], ..options.clone() };
        let first = convert::convert(&self.graph, &options).or_else(|_| convert::convert(&self.graph, &last))?;
        let mut modes = vec![first.target.batch_mode];
        let has_both = Target { version, batch_mode: BatchMode::Implicit }.has(Feature::ImplicitBatch);
        if has_both && self.order.batch_mode().is_none() {
            modes.push(if modes[0] == BatchMode::Implicit { BatchMode::Explicit } else { BatchMode::Implicit });
        }
        Ok((options, ladder::steps(&precisions, &modes)))
    }

    /// Stores the first step that builds and passes, beginning with the entry that is there.
    fn descend(&self, options: &ConvertOptions, mut steps: &[Step], existing: Option<Entry>) -> Result<()> {
        let mut rejected = Vec::new();
        if let Some(entry) = existing.filter(|_| self.attempt.crashed.is_empty()) {
            let header = &entry.header;
            match self.verify(header, entry.plans().collect()).context(StoredEngineFails)? {
                Ok(passed) => return self.approve(&entry, passed),
                Err(fault) => {
                    rejected.clone_from(&header.rejected);
                    self.reject(&mut rejected, header.step, &fault);
                    let next = steps.iter().position(|step| *step == header.step).map_or(0, |index| index + 1);
                    // The last step is built again, rather than none.
                    steps = &steps[next.min(steps.len() - 1)..];
                }
            }
        }
        for &step in steps {
            match self.try_step(options, step, &rejected)? {
                Ok(()) => return Ok(()),
                Err(fault) => self.reject(&mut rejected, step, &fault),
            }
        }
        let insisted = self.order.precision().is_some_and(|chosen| chosen != Precision::Fp32);
        let hint = if insisted { "; --precision auto may do better" } else { "" };
        bail!("{}{hint}", rejected.last().map_or("there is no way to build it", String::as_str))
    }

    fn reject(&self, rejected: &mut Vec<String>, step: Step, fault: &str) {
        rejected.push(format!("{step} {fault}"));
        self.notice(format!("{step} {fault}"));
    }

    /// The inner error rejects only this step.
    fn try_step(&self, options: &ConvertOptions, step: Step, rejected: &[String]) -> Result<Verdict> {
        if let Some((_, cause)) = self.attempt.crashed.iter().find(|(crashed, _)| *crashed == step) {
            return Ok(Err(cause.clone()));
        }
        let verifier = self.checking.as_ref().map(|(_, verifier)| verifier);
        let overflowing = verifier.map_or_else(BTreeSet::new, Verifier::overflowing_nodes);
        let (header, plans) = match self.build(&step.options(options, &overflowing), step, rejected) {
            Err(error) if !is_out_of_memory(&error) => return Ok(Err(format!("does not build: {error:#}"))),
            built => built?,
        };
        let plans: Vec<_> = plans.iter().map(Vec::as_slice).collect();
        let passed = match self.verify(&header, plans.clone()).context(DoesNotRun(step))? {
            Ok(passed) => passed,
            Err(fault) => return Ok(Err(fault)),
        };
        self.approve(&self.store.write_entry(&header, &plans)?, passed).map(Ok)
    }

    fn build(&self, options: &ConvertOptions, step: Step, rejected: &[String]) -> Result<(EntryHeader, Vec<Vec<u8>>)> {
        let mut header = EntryHeader {
            key: self.key.clone(),
            model: self.model_name(),
            library: self.library.version(),
            signature: self.graph.signature(),
            port_names: Vec::new(),
            batches: ladder::batches(step.batch_mode, self.order.batch()),
            step,
            rejected: rejected.to_vec(),
            dla_core: self.order.options.dla,
            nodes_on_gpu: Vec::new(),
        };
        let mut plans = Vec::new();
        for &batch in &header.batches {
            (self.report)(Event::Stage(format!("building in {step} for a batch of {batch}"), Some(step)));
            let plan = convert::convert(&self.graph, &ConvertOptions { batch, ..options.clone() })?;
            let built = self.build_plan(&plan)?;
            (header.port_names, header.nodes_on_gpu) = (port_names(&plan), built.nodes_on_gpu);
            plans.push(built.plan);
        }
        Ok((header, plans))
    }

    fn build_plan(&self, plan: &Plan) -> Result<Built> {
        let timing_cache = self.store.cache(&self.timing_cache_id()).unwrap_or_default();
        let (board, most) = (Board::of(&self.order.options), self.graph.preferences.workspace_bytes);
        let settings = BuildSettings {
            workspace_bytes: workspace_bytes(&board, self.gpu(), most, self.attempt.retries),
            cublas_and_cudnn: false,
            layer_sources: self.order.request.build.layer_sources,
            dla_core: self.order.options.dla,
            timing_cache: &timing_cache,
        };
        log::debug!("the workspace is {} MiB", settings.workspace_bytes >> 20);
        let report = self.report.clone();
        let progress = Progress::new(move |share| report(Event::Share(share)));
        let built = match self.library.build(plan, &settings, &progress) {
            Err(error) if self.library.version().family() == Some("8") && !is_out_of_memory(&error) => {
                self.notice(format!("trying again with cuBLAS and cuDNN: {error:#}"));
                self.library.build(plan, &BuildSettings { cublas_and_cudnn: true, ..settings }, &progress)?
            }
            built => built?,
        };
        if !built.timing_cache.is_empty() {
            self.store.keep_cache(&self.timing_cache_id(), &built.timing_cache);
        }
        Ok(built)
    }

    fn gpu(&self) -> Option<&Gpu> {
        self.checking.as_ref().map(|(gpu, _)| gpu)
    }

    fn timing_cache_id(&self) -> String {
        id_of(&("timings", self.library.version(), self.gpu().map(|gpu| platform_id(gpu.info()))))
    }

    /// Passes with `None` where there is no GPU to verify on.
    fn verify(&self, header: &EntryHeader, plans: Vec<&[u8]>) -> Result<Verdict<Option<Passed>>> {
        let Some((gpu, verifier)) = &self.checking else { return Ok(Ok(None)) };
        (self.report)(Event::Stage(format!("verifying the engine in {}", header.step), Some(header.step)));
        let mut engine = GpuTensors::new(stored::start(self.library, gpu, header, plans.into_iter(), &[])?)?;
        engine.capture()?;
        if let Err(fault) = verifier.check(header.step, &header.batches, |batch| engine.run(batch))? {
            return Ok(Err(fault));
        }
        let (inputs, outputs) = engine.runner.ports().split_at(engine.runner.input_count());
        let signature = Signature { inputs: inputs.to_vec(), outputs: outputs.to_vec(), ..header.signature.clone() };
        Ok(Ok(Some(Passed { runtime_caches: engine.runner.runtime_caches()?, signature })))
    }

    fn approve(&self, entry: &Entry, passed: Option<Passed>) -> Result<()> {
        let Some((gpu, passed)) = self.gpu().zip(passed) else { return Ok(()) };
        let mut caches = vec![self.timing_cache_id()];
        let adapter = self.order.request.adapter.as_ref().filter(|_| !self.order.request.build.unchanged);
        if let Some(source) = adapter.and_then(|adapter| adapter.kernel_source(&passed.signature)) {
            (self.report)(Event::Stage("compiling the frame path's kernels".into(), None));
            match compile_kernels(gpu, &self.order.options, &source) {
                Ok(_) => caches.push(kernels_id(gpu.info(), &source)),
                Err(error) => self.notice(format!("the frame path's kernels are not ready: {error:#}")),
            }
        }
        let runtime_caches: Vec<_> = passed.runtime_caches.iter().map(Vec::as_slice).collect();
        self.store.approve(entry, (&platform_id(gpu.info()), &gpu.info().name), &runtime_caches, caches)
    }
}
