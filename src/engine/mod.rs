//! From a model file to something that runs: keys, the store, builds and verification.

mod key;
mod ladder;
mod libraries;
pub mod npy;
mod order;
mod pictures;
mod platform;
mod prebuilt;
mod preview;
mod request;
mod setback;
pub mod store;
mod stored;
mod tensors;
mod verify;
mod worker;

use std::path::Path;

use anyhow::{Context, Result, bail};

pub use key::Key;
pub use ladder::Step;
pub use pictures::calibration_pictures;
pub use platform::compile_kernels;
pub use prebuilt::is_prebuilt;
pub use preview::{Preview, preview};
pub use request::{
    Adapter, AdapterSettings, BuildOptions, Examples, Interrupted, LoadRequest, Model, Options, Picture, only_set,
};
pub use worker::serve_builds;

use crate::backend::cuda::Gpu;
use crate::backend::tensorrt::Library;
use crate::backend::{cpu, tensorrt};
use crate::config::{Backend, ModelOptions};
use crate::convert;
use crate::graph::Signature;
use crate::plan::{Precision, Version};
use order::Order;

pub enum Runner {
    Cpu(cpu::Executor),
    TensorRt(tensorrt::Runner),
}

pub struct LoadedModel {
    /// That of the graph as it was built. A TensorRT runner tells the types that its ports really have.
    pub signature: Signature,
    pub runner: Runner,
    /// The most samples in one run.
    pub max_batch: usize,
    /// Where and how it runs.
    pub description: String,
}

/// Makes a model ready to run, building and verifying its engine if the store has none.
pub fn load(model: impl Into<Model>, options: &ModelOptions, request: &LoadRequest) -> Result<LoadedModel> {
    let order = Order::new(model.into(), options, request)?;
    let gpu = if options.backend == Backend::Cpu { None } else { Gpu::find()? };
    match (gpu, options.backend) {
        (Some(gpu), _) if order.is_prebuilt() => prebuilt::load(&order, &gpu),
        (Some(gpu), _) => stored::load(&order, &gpu),
        (None, Backend::Tensorrt) => {
            libraries::newest_that_works(options, |_, _| Ok(()))?;
            bail!("there is no NVIDIA GPU to run TensorRT on: check the driver, or give --backend cpu")
        }
        (None, _) => load_on_cpu(&prebuilt::source_for_cpu(order)?),
    }
}

/// Builds and stores what [`load`] will need, and says what that is. With `plain_plan` it also writes there an engine
/// with the model's own inputs and outputs.
pub fn build(
    model: impl Into<Model>,
    options: &ModelOptions,
    request: &LoadRequest,
    plain_plan: Option<&Path>,
) -> Result<String> {
    let mut order = Order::new(model.into(), options, request)?;
    let gpu = if options.backend == Backend::Cpu { None } else { Gpu::find()? };
    if let (Model::File(model), Some(Ok(output))) = (&order.model, plain_plan.map(Path::canonicalize))
        && model.canonicalize().is_ok_and(|model| model == output)
    {
        crate::usage_error!("--output would overwrite the model {}: give it a name that ends in .engine", order.model);
    }
    let no_tensorrt = || gpu.is_none() && !Library::installed().any(|found| found.library.is_ok());
    if options.backend == Backend::Cpu || (options.backend == Backend::Auto && plain_plan.is_none() && no_tensorrt()) {
        if plain_plan.is_some() {
            crate::usage_error!("--output writes a TensorRT plan, which --backend cpu has none of");
        }
        let loaded = load_on_cpu(&prebuilt::source_for_cpu(order)?)?;
        return Ok(format!("nothing to build: it runs on {}", loaded.description));
    }
    if order.is_prebuilt() {
        match prebuilt::check(&order, gpu.as_ref())? {
            prebuilt::Outcome::Rebuild(source) => order = *source,
            prebuilt::Outcome::Usable(_) if plain_plan.is_some() => {
                crate::usage_error!("{} is a plan already: give --output a model", order.model)
            }
            prebuilt::Outcome::Usable(description) => return Ok(description),
        }
    }
    // First, so that the room for it is not made by pruning the engine for `run`.
    let mut unchanged = order.clone();
    unchanged.request.build = BuildOptions { unchanged: true, ..Default::default() };
    let plain = plain_plan.map(|_| stored::prepare(&unchanged, gpu.as_ref())).transpose()?;
    let built = stored::prepare(&order, gpu.as_ref())?;
    if let Some((path, plain)) = plain_plan.zip(plain) {
        prebuilt::write_plain(&plain, &order, gpu.is_some(), path)?;
        if gpu.is_none() {
            log::warn!("with no GPU {} is not verified, so jetlens will run its model instead", path.display());
        }
        if order.adapter_settings().is_some_and(|adapter| !adapter.options.is_empty()) {
            log::warn!("{} holds no decoding option: give them again with it", path.display());
        }
        if plain.header.signature.metadata.contains_key(crate::import::CUT_KEY) {
            log::warn!("{} ends before the model's NMS, which jetlens does outside the engine", path.display());
        }
    }
    let verified = if gpu.is_some() { "verified" } else { "to be verified at its first start on a GPU" };
    Ok(format!("engine {} is ready: {}; {verified}", built.short_id(), built.header))
}

/// Refuses what the CPU could only ignore.
pub fn check_for_cpu(options: &ModelOptions) -> Result<()> {
    if options.dla.is_some() {
        crate::usage_error!("--dla needs TensorRT on a Jetson, and this runs on the CPU");
    }
    Ok(())
}

fn load_on_cpu(order: &Order) -> Result<LoadedModel> {
    check_for_cpu(&order.options)?;
    let version = order.options.target.unwrap_or(Version::NEWEST);
    let graph = order.graph(&order.snapshot()?, version)?;
    if order.options.backend == Backend::Auto {
        log::info!("no NVIDIA GPU was found, so the model runs on the CPU");
    }
    let precision = order.precision().unwrap_or(Precision::Fp32);
    let options = order.convert_options(&graph, version, precision)?;
    let options = convert::ConvertOptions { fp16_inputs: false, fp16_outputs: false, ..options };
    let plan = convert::convert(&graph, &options).with_context(|| order.model.to_string())?;
    Ok(LoadedModel {
        signature: order.with_plans_names(graph.signature()),
        runner: Runner::Cpu(cpu::Executor::new(&plan).with_context(|| order.model.to_string())?),
        max_batch: plan.batch,
        description: format!("the CPU, {precision}"),
    })
}
