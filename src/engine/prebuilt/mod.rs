//! Engines that were built elsewhere. One that does not load is built again from its source.

mod file;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use file::write_plain;

use super::libraries::{Final, may_be_the_librarys, newest_that_works};
use super::platform::platform_id;
use super::store::{Store, id_of};
use super::worker::Display;
use super::{LoadedModel, Model, Order, Runner, stored};
use crate::backend::cuda::{Gpu, GpuInfo};
use crate::backend::tensorrt::{Library, Pinning, StoredPlan};
use crate::graph::{Port, Signature, given_shape};
use file::{PlanFile, sidecar_path};

const EXTENSIONS: [&str; 3] = ["engine", "plan", "trt"];
const SOURCE_EXTENSIONS: [&str; 3] = ["onnx", "pdmodel", "json"];

/// By its extension.
pub fn is_prebuilt(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

pub enum Outcome<T> {
    Usable(T),
    /// The order for its source.
    Rebuild(Box<Order>),
}

pub fn load(order: &Order, gpu: &GpuInfo) -> Result<LoadedModel> {
    match with_plan(order, true, |library, file| start(order, library, file))? {
        Outcome::Usable(loaded) => Ok(loaded),
        Outcome::Rebuild(source) => stored::load(&source, gpu),
    }
}

/// Finds out whether the plan will load: by loading it or, with no GPU, by its version.
pub fn check(order: &Order, gpu: Option<&GpuInfo>) -> Result<Outcome<String>> {
    with_plan(order, gpu.is_some(), |library, file| {
        let suits = format!("nothing to build: {} suits {}", order.model, library.version());
        if gpu.is_some() {
            return start(order, library, file).map(|_| suits);
        }
        ensure!(file.built_with() == Some(library.version()), "plans suit only the version that built them");
        Ok(suits + ", as far as its version tells: there is no GPU to load it on")
    })
}

/// The CPU cannot run a plan, but it can run the model that the plan came from.
pub fn source_for_cpu(order: Order) -> Result<Order> {
    if !order.is_prebuilt() {
        return Ok(order);
    }
    rebuild(&order, &open(&order)?, anyhow!("a prebuilt engine needs an NVIDIA GPU and TensorRT"))
}

fn open(order: &Order) -> Result<PlanFile> {
    PlanFile::open(path_of(order)).with_context(|| order.model.to_string())
}

fn path_of(order: &Order) -> &Path {
    match &order.model {
        Model::File(path) => path,
        Model::Onnx { name, .. } => name.as_ref(),
    }
}

/// What a plan's sidecar says against it.
fn check_sidecar(order: &Order, file: &PlanFile, will_run: bool) -> Result<()> {
    let sidecar = sidecar_path(path_of(order));
    let otherwise = format!("remove {} to take it as it is", sidecar.display());
    ensure!(file.is_intact(), "it was damaged or replaced after jetlens wrote it ({otherwise})");
    let is_unverified = file.sidecar.as_ref().is_some_and(|ours| ours.unverified);
    ensure!(!(will_run && is_unverified), "it was built with no GPU to verify it on ({otherwise})");
    for Port { name, ty } in file.inputs() {
        let given = given_shape(&order.options.input_shape, name);
        ensure!(given.is_none_or(|shape| *shape == ty.shape), "its input `{name}` is fixed at {ty}");
    }
    Ok(())
}

fn with_plan<T>(
    order: &Order,
    will_run: bool,
    attempt: impl Fn(&Library, &PlanFile) -> Result<T>,
) -> Result<Outcome<T>> {
    let file = open(order)?;
    if let Err(reason) = check_sidecar(order, &file, will_run) {
        return Ok(Outcome::Rebuild(rebuild(order, &file, reason)?.into()));
    }
    let outcome = newest_that_works(&order.options, |library, _| {
        library.insist_on_fp32(false);
        if file.sidecar.is_none() {
            library.load_standard_plugins().unwrap_or_else(|error| log::warn!("{error:#}"));
        }
        for plugin in &order.options.plugin {
            library.load_plugin(plugin).map_err(|error| Final(format!("{error:#}")))?;
        }
        attempt(library, &file).map_err(|error| match (file.built_with(), library.version()) {
            _ if !may_be_the_librarys(&error) => error,
            (Some(builder), own) if builder != own => error.context(format!("{builder} built it, and this is {own}")),
            (Some(_), own) => error.context(format!("it does not load in {own}")),
            (None, own) => error.context(format!("it does not load in {own}, and does not tell its own version")),
        })
    });
    match outcome {
        Ok(usable) => {
            if order.precision().is_some() || order.batch_mode().is_some() {
                log::warn!("{} is built already: --precision and --batch-mode apply only to a rebuild", order.model);
            }
            Ok(Outcome::Usable(usable))
        }
        Err(error) if !may_be_the_librarys(&error) => Err(error.context(order.model.to_string())),
        Err(error) => Ok(Outcome::Rebuild(rebuild(order, &file, error)?.into())),
    }
}

/// The order for the plan's source, with the plan's own shapes and class names.
fn rebuild(order: &Order, file: &PlanFile, reason: anyhow::Error) -> Result<Order> {
    let Some(source) = order.options.source.clone().or_else(|| source_beside(path_of(order))) else {
        let lacks_plugin = format!("{reason:#}").to_lowercase().contains("plugin");
        let plugin = if lacks_plugin { "its plugins with --plugin, or " } else { "" };
        bail!("{}: {reason:#}; give {plugin}the model that it was built from with --source", order.model);
    };
    if is_prebuilt(&source) {
        crate::usage_error!("--source takes a model, and {} is an engine", source.display());
    }
    log::warn!("{}: {reason:#}; taking {} instead", order.model, source.display());
    let plans_names = file.metadata().get("names").cloned();
    let mut order = Order { model: Model::File(source), plans_names, ..order.clone() };
    // First, since the last shape given for an input counts.
    order.options.input_shape.splice(..0, file.inputs().iter().map(|port| (port.name.clone(), port.ty.shape.clone())));
    Ok(order)
}

/// `yolo.onnx` for `yolo.engine`, or for `yolo.onnx.engine`.
fn source_beside(plan: &Path) -> Option<PathBuf> {
    let has_weights = |path: &Path| ["pdiparams", "params"].iter().any(|weights| path.with_extension(weights).exists());
    let is_model = |path: &PathBuf| match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => path.is_file() && has_weights(path),
        Some(extension) => path.is_file() && SOURCE_EXTENSIONS.contains(&extension),
        None => false,
    };
    SOURCE_EXTENSIONS.into_iter().chain([""]).map(|extension| plan.with_extension(extension)).find(is_model)
}

fn start(order: &Order, library: &Library, file: &PlanFile) -> Result<LoadedModel> {
    let gpu = Gpu::open()?.context("the GPU is gone")?;
    let options = &order.options;
    let takes_frames = order.request.adapter.is_some() && !order.request.build.unchanged;
    let pinning = Pinning { input_shapes: &options.input_shape, batch: takes_frames.then(|| order.batch()) };
    let store = Store::open(&options.store)?;
    let id = id_of(&("runtime", &file.digest, library.version(), platform_id(gpu.info())));
    let cache = store.cache(&id);
    // Without its cache TensorRT-RTX compiles for many seconds.
    let _display = (library.version().rtx && cache.is_none()).then(Display::start);
    let (plan, runtime_cache) = (file.plan(), cache.as_deref().unwrap_or_default());
    let runner = match &file.sidecar {
        Some(ours) => {
            let plans = [StoredPlan { batch: ours.batch, plan, runtime_cache }];
            library.load(&gpu, &plans, &ours.signature, &ours.port_names, options.dla)?
        }
        None => library.load_prebuilt(&gpu, plan, runtime_cache, &pinning, options.dla)?,
    };
    if let (None, [compiled]) = (&cache, &runner.runtime_caches()?[..])
        && !compiled.is_empty()
    {
        store.keep_cache(&id, compiled);
    }
    let (inputs, outputs) = runner.ports().split_at(runner.input_count());
    let metadata = file.metadata().clone();
    Ok(LoadedModel {
        signature: Signature { inputs: inputs.to_vec(), outputs: outputs.to_vec(), metadata },
        max_batch: runner.max_batch(),
        runner: Runner::TensorRt(runner),
        description: format!("{}, {}, prebuilt", gpu.info().name, library.version()),
    })
}
