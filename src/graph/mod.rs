//! Typed operators with static shapes, the same whichever framework a model came from.

mod attributes;
mod banded;
mod builder;
mod compose;
mod composite;
mod cost;
mod custom;
mod duplicates;
mod hash;
mod infer;
mod name;
mod op;
mod passes;
mod prune;
mod shape;
mod signature;
mod tensor;
mod topology;

use std::collections::BTreeMap;

pub use attributes::*;
pub use builder::{ConstantFolder, GraphBuilder};
pub use cost::{Bound, Cost, MemoryBoundGroup};
pub use custom::{Attribute, Attributes, CustomOperators};
pub use op::Op;
pub use passes::batch_norm_affine;
pub use shape::{broadcast, checked_elements, given_shape, resolve_axis};
pub use signature::{Port, Signature};
pub use tensor::{DType, Data, Shape, Tensor, TensorType};
pub use topology::Topology;

/// An index into [`Graph::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub usize);

/// An edge: an input, a constant, or a node's output.
#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    pub ty: TensorType,
    pub constant: Option<Tensor>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// The model's own name for the node, for messages and profiles.
    pub name: String,
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub values: Vec<Value>,
    /// In an order in which they can run.
    pub nodes: Vec<Node>,
    pub inputs: Vec<ValueId>,
    /// Each output's name and value. It may be an input or a constant, and a value may appear twice.
    pub outputs: Vec<(String, ValueId)>,
    /// What the exporter said of the model: `names`, `task`, `imgsz` and the like.
    pub metadata: BTreeMap<String, String>,
    /// The largest magnitudes that the model states, by the value's name: INT8 needs no calibration then.
    pub ranges: BTreeMap<String, f32>,
    pub preferences: Preferences,
}

/// How the model's author wanted it built. These decide only what the user leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preferences {
    pub implicit_batch: Option<bool>,
    pub fp16: Option<bool>,
    pub workspace_bytes: Option<usize>,
}

impl Graph {
    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }

    pub fn signature(&self) -> Signature {
        let port = |name: &str, id: ValueId| Port { name: name.to_owned(), ty: self.value(id).ty.clone() };
        Signature {
            inputs: self.inputs.iter().map(|&id| port(&self.value(id).name, id)).collect(),
            outputs: self.outputs.iter().map(|(name, id)| port(name, *id)).collect(),
            metadata: self.metadata.clone(),
        }
    }
}
