//! The graph and the plan that a model comes to, without a build.

use anyhow::{Context, Result};

use super::order::Order;
use super::{LoadRequest, Model};
use crate::backend::tensorrt::Library;
use crate::config::{Backend, ModelOptions};
use crate::convert::convert;
use crate::graph::Graph;
use crate::plan::{Plan, Precision, Version};

pub struct Preview {
    pub graph: Graph,
    /// The first that a build would try, or why the model does not convert.
    pub plan: Result<Plan>,
}

/// Any target may be asked for, whichever TensorRT is installed.
pub fn preview(model: impl Into<Model>, options: &ModelOptions, request: &LoadRequest) -> Result<Preview> {
    let order = Order::new(model.into(), options, request)?;
    let on_cpu = options.backend == Backend::Cpu;
    let installed = || Library::installed().take_while(|_| !on_cpu).find_map(|found| found.library.ok());
    let version = options.target.or_else(|| installed().map(Library::target)).unwrap_or(Version::NEWEST);
    let graph = order.graph(&order.snapshot()?, version)?;
    let precision = order.precision().unwrap_or(if on_cpu { Precision::Fp32 } else { Precision::Fp16 });
    let plan = convert(&graph, &order.convert_options(&graph, version, precision)?);
    Ok(Preview { plan: plan.with_context(|| order.model.to_string()), graph })
}
