//! What an ONNX tensor's name stands for.

use std::rc::Rc;

use anyhow::{Result, bail};

use super::element::Element;
use crate::graph::{DType, GraphBuilder, Op, Shape, ValueId};

#[derive(Clone)]
pub struct Operand {
    pub id: ValueId,
    pub element: Element,
    pub detail: Detail,
}

/// What the graph's value does not say.
#[derive(Clone)]
pub enum Detail {
    None,
    /// The true values of a constant that 32 bits cannot hold. The graph's value has only the right shape.
    Wide(Rc<[i64]>),
    /// The result of quantizing `source` with these values.
    Quantized {
        source: ValueId,
        scale: ValueId,
        zero_point: Option<ValueId>,
        axis: usize,
    },
    /// A dequantized constant. The value here is equal to it, and also carries the scales.
    Scaled(ValueId),
}

impl Operand {
    pub fn new(id: ValueId, element: Element) -> Self {
        Self { id, element, detail: Detail::None }
    }

    /// An integer constant.
    pub fn integers(graph: &mut GraphBuilder, element: Element, shape: Shape, values: Vec<i64>) -> Result<Self> {
        let id = graph.constant(element.tensor(shape, &values))?;
        let is_wide = element.dtype() == DType::I32 && values.iter().any(|&value| i32::try_from(value).is_err());
        Ok(Self { id, element, detail: if is_wide { Detail::Wide(values.into()) } else { Detail::None } })
    }

    /// The value to compute with.
    pub fn value(&self) -> Result<ValueId> {
        if let Detail::Wide(_) = self.detail {
            bail!("a constant does not fit into a 32-bit integer");
        }
        Ok(self.id)
    }

    /// The value as an output of the model.
    pub fn into_port(self, graph: &mut GraphBuilder) -> Result<ValueId> {
        let id = self.value()?;
        if !self.element.is_integer() {
            return Ok(id);
        }
        // Bytes are held as floats. TensorRT 7 cannot cast those back, so take the integers that they were made from.
        let nodes = &graph.graph().nodes;
        let producer = nodes.binary_search_by_key(&id, |node| node.outputs[0]).ok().map(|index| &nodes[index]);
        let source = producer.filter(|node| node.op == Op::Cast(DType::F32)).map(|node| node.inputs[0]);
        graph.cast(source.filter(|&source| graph.dtype(source) == DType::I32).unwrap_or(id), DType::I32)
    }
}
