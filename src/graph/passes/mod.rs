//! Rewrites that leave a graph's results as they are, and give TensorRT fewer or better layers.

mod fold;
mod layout;
mod patterns;

use std::collections::BTreeSet;

use anyhow::Result;
pub use fold::batch_norm_affine;

use super::{Binary, Graph, Node, Op, Tensor, TensorType, Value, ValueId};

/// Looks at one node, whose inputs are already rewritten, and returns another that gives the same outputs.
type Rule = fn(&mut Rewriter, &Node) -> Option<Node>;

const RULES: &[Rule] = &[
    fold::padding_into_convolution,
    fold::affine_into_convolution,
    fold::affine_into_normalization,
    layout::focus,
    layout::split_of_concatenation,
    patterns::layer_norm,
    patterns::hard_swish,
    patterns::row_gather,
];

impl Graph {
    /// Applies every rewrite in one sweep, except to the nodes named in `untouched`. Values keep their names.
    pub fn optimize(&mut self, untouched: &BTreeSet<String>) {
        let mut rewriter = Rewriter { producers: vec![], readers: vec![0; self.values.len()], untouched, graph: self };
        rewriter.sweep();
        self.prune();
    }

    pub fn add_value(&mut self, ty: TensorType) -> ValueId {
        self.values.push(Value { name: format!("rewritten_{}", self.values.len()), ty, constant: None });
        ValueId(self.values.len() - 1)
    }

    /// Adds a last node, which has one output.
    pub fn append(&mut self, op: Op, inputs: Vec<ValueId>) -> Result<ValueId> {
        let ty = op.infer(&inputs.iter().map(|&id| &self.value(id).ty).collect::<Vec<_>>())?.remove(0);
        let output = self.add_value(ty);
        self.nodes.push(Node { name: self.value(output).name.clone(), op, inputs, outputs: vec![output] });
        Ok(output)
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let id = self.add_value(tensor.ty());
        self.values[id.0].constant = Some(tensor);
        id
    }
}

struct Rewriter<'a> {
    graph: &'a mut Graph,
    untouched: &'a BTreeSet<String>,
    /// For each of the graph's first values, the index of the node that writes it and the number of its readers.
    producers: Vec<Option<usize>>,
    readers: Vec<usize>,
}

impl Rewriter<'_> {
    fn sweep(&mut self) {
        let nodes = std::mem::take(&mut self.graph.nodes);
        let read = nodes.iter().flat_map(|node| &node.inputs).chain(self.graph.outputs.iter().map(|(_, id)| id));
        read.for_each(|id| self.readers[id.0] += 1);
        self.producers = vec![None; self.readers.len()];
        for node in nodes {
            let is_free = !self.untouched.contains(&node.name);
            let node = RULES.iter().filter(|_| is_free).find_map(|rule| rule(self, &node)).unwrap_or(node);
            node.outputs.iter().for_each(|id| self.producers[id.0] = Some(self.graph.nodes.len()));
            self.graph.nodes.push(node);
        }
    }

    fn shape(&self, id: ValueId) -> &[usize] {
        &self.graph.value(id).ty.shape
    }

    fn floats(&self, id: ValueId) -> Option<&[f32]> {
        self.graph.value(id).constant.as_ref()?.as_f32()
    }

    fn scalar(&self, id: ValueId) -> Option<f32> {
        if let [value] = self.floats(id)? { Some(*value) } else { None }
    }

    fn producer(&self, id: ValueId) -> Option<&Node> {
        let node = &self.graph.nodes[(*self.producers.get(id.0)?)?];
        (!self.untouched.contains(&node.name)).then_some(node)
    }

    /// The node that writes a value that has one reader, and so can be merged into that reader.
    fn private_producer(&self, id: ValueId) -> Option<&Node> {
        self.producer(id).filter(|_| self.readers[id.0] == 1)
    }

    /// The computed and the constant input of a node that does `op`, the constant second unless `op` commutes.
    fn with_constant(&self, node: &Node, op: Binary) -> Option<(ValueId, ValueId)> {
        let (&[a, b], true) = (node.inputs.as_slice(), node.op == Op::Binary(op)) else { return None };
        let commutes = matches!(op, Binary::Add | Binary::Mul);
        let (x, constant) = if commutes && self.floats(a).is_some() { (b, a) } else { (a, b) };
        (self.floats(constant).is_some() && self.shape(x) == self.shape(node.outputs[0])).then_some((x, constant))
    }
}
