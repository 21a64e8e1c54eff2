//! From a graph to a plan for one target.
//!
//! The graph is rewritten, the [`registry`]'s converters write a plan for one sample, [`batch`] widens that, and
//! [`precision`] types it. The plan is then held against its target's rules.

mod batch;
mod bounds;
mod dense_fusion;
mod int8;
mod net;
mod ops;
mod options;
mod precision;
mod registry;
mod shuffles;

use anyhow::{Result, anyhow, ensure};

pub use int8::{calibrate, is_quantized};
pub use options::{ConvertOptions, Ranges};

use crate::graph::Graph;
use crate::plan::{BatchMode, Feature, LayerKind, Plan, Precision, Target, Version};

/// Part of every engine's key: raise it whenever a graph would get another plan than before.
pub const REVISION: u32 = 4;

/// The last version on which implicit batch is the default.
const LAST_TO_PREFER_IMPLICIT: Version = Version::V8_2;

pub fn convert(graph: &Graph, options: &ConvertOptions) -> Result<Plan> {
    let target = |batch_mode| Target { version: options.version, batch_mode };
    let attempt = |mode| {
        convert_for(graph, target(mode), options)
            .map_err(|error| anyhow!("cannot convert for {}: {}", target(mode), one_line(&error)))
    };
    if let Some(mode) = options.batch_mode {
        return attempt(mode);
    }
    let prefers_implicit = graph.preferences.implicit_batch.unwrap_or(options.version <= LAST_TO_PREFER_IMPLICIT);
    if !prefers_implicit || !target(BatchMode::Implicit).has(Feature::ImplicitBatch) {
        return attempt(BatchMode::Explicit);
    }
    let reason =
        if options.precision == Precision::Int8 && int8::uses_layers(graph, target(BatchMode::Explicit), options) {
            anyhow!("the model's own quantization needs it")
        } else {
            match convert_for(graph, target(BatchMode::Implicit), options) {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            }
        };
    let plan = attempt(BatchMode::Explicit)?;
    log::info!("taking explicit batch: {}", one_line(&reason));
    Ok(plan)
}

/// Keeps a node's name from breaking the line or steering the terminal.
fn one_line(error: &anyhow::Error) -> String {
    format!("{error:#}").replace(char::is_control, " ")
}

fn convert_for(graph: &Graph, target: Target, options: &ConvertOptions) -> Result<Plan> {
    ensure!(options.batch > 0, "a batch needs at least one sample");
    if target.batch_mode == BatchMode::Implicit {
        target.require(Feature::ImplicitBatch, "implicit batch")?;
    }
    let mut graph = graph.clone();
    if options.optimize {
        graph.remove_duplicates();
        graph.optimize(&options.fp32_nodes);
    }
    if options.precision == Precision::Int8 {
        int8::prepare(&mut graph, target, options)?;
    }
    let (mut sample, _) = registry::convert_graph(&graph, target, options)?;
    sample.remove_unused();
    if options.optimize {
        dense_fusion::fuse(&mut sample);
    }
    let mut plan = batch::widen(sample, options.batch)?;
    if options.optimize {
        shuffles::merge(&mut plan);
    }
    separate_outputs(&mut plan)?;
    if options.precision != Precision::Fp32 {
        precision::lower(&mut plan, options)?;
    }
    plan.remove_unused();
    if options.precision == Precision::Int8 {
        int8::require_scales(&plan)?;
    }
    plan.check()?;
    Ok(plan)
}

/// TensorRT wants each output to be a tensor of its own that a layer computes.
fn separate_outputs(plan: &mut Plan) -> Result<()> {
    let mut taken: Vec<bool> = plan.constants().iter().map(Option::is_some).collect();
    plan.inputs.iter().for_each(|input| taken[input.tensor.0] = true);
    for index in 0..plan.outputs.len() {
        let output = plan.outputs[index].clone();
        if std::mem::replace(&mut taken[output.tensor.0], true) {
            let copy = plan.add_layer(&output.name, LayerKind::Identity, &[output.tensor], None)?.outputs[0];
            plan.outputs[index].tensor = copy;
        }
    }
    Ok(())
}
