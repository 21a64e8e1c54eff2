//! Made-up results of a YOLO's last convolutions, on which two ways to decode them must agree.

use std::cmp::Reverse;

use anyhow::Result;

use super::Decoder;
use super::candidate::{Candidate, decode_tensors};
use crate::backend::cpu;
use crate::convert::{ConvertOptions, convert};
use crate::graph::{Graph, Tensor, ValueId};

/// Where the scores stand among a level's parts.
const SCORES: usize = 1;

pub struct Probe {
    ends: Vec<ValueId>,
    tensors: Vec<Tensor>,
}

pub struct Ranked {
    class_id: u32,
    score: f32,
    bounds: [f32; 4],
    extras: Vec<f32>,
}

impl Probe {
    /// Scattered values, and a distinct score for one class of every anchor and a second class of some. `ends` has
    /// `parts` for each level, and then any prototypes.
    pub fn new(graph: &Graph, ends: Vec<ValueId>, parts: usize) -> Self {
        let scatter = |index: usize| ((index as u32).wrapping_mul(0x9e37_79b1) >> 8) as f32 / (1 << 21) as f32 - 1.0;
        let cells_of = |id: &ValueId| graph.value(*id).ty.shape[2..].iter().product::<usize>();
        let anchors: usize = ends.iter().skip(SCORES).step_by(parts).map(cells_of).sum();
        // A prime above any anchor count, so that multiplying by it shuffles them.
        let logit = |anchor: usize| 3.0 - 10.0 * (anchor * 1_000_003 % anchors) as f32 / anchors as f32;
        let mut first = 0;
        let tensors = ends.iter().enumerate().map(|(index, id)| {
            let ty = &graph.value(*id).ty;
            if index % parts != SCORES {
                return Tensor::f32(ty.shape.clone(), Vec::from_iter((index..index + ty.elements()).map(scatter)));
            }
            let (classes, cells, mut values) = (ty.shape[1], cells_of(id), vec![-20.0; ty.elements()]);
            for (cell, anchor) in (first..first + cells).enumerate() {
                if anchor % 7 == 0 {
                    values[(anchor + 1) % classes * cells + cell] = logit(anchor) - 5.0 / anchors as f32;
                }
                values[anchor % classes * cells + cell] = logit(anchor);
            }
            first += cells;
            Tensor::f32(ty.shape.clone(), values)
        });
        Self { tensors: tensors.collect(), ends }
    }

    /// Runs the nodes that lead from the ends to the outputs, and decodes those. The best come first, with no bound on
    /// their number but the model's own.
    pub fn candidates(
        &self,
        graph: &Graph,
        nodes: impl Iterator<Item = usize>,
        decoder: &Decoder,
    ) -> Result<Vec<Ranked>> {
        let nodes = nodes.map(|node| graph.nodes[node].clone()).collect();
        let mut tail = Graph { nodes, inputs: self.ends.clone(), ..graph.clone() };
        tail.prune();
        let plan = convert(&tail, &ConvertOptions { optimize: false, ..ConvertOptions::default() })?;
        let mut head = decoder.head;
        if decoder.needs_nms {
            head.capacity = head.anchors;
        }
        let result = decode_tensors(&head, &cpu::evaluate(&plan, &self.tensors)?, 0);
        let mut all: Vec<_> = Candidate::all(&head, &result).collect();
        all.sort_by_key(|candidate| Reverse(candidate.key()));
        let ranked = |it: Candidate| Ranked {
            class_id: it.class_id(&head),
            score: it.score(),
            bounds: it.bounds(),
            extras: it.extras().into(),
        };
        Ok(all.into_iter().map(ranked).collect())
    }
}

pub fn agree(expected: &[Ranked], ours: &[Ranked]) -> bool {
    let near = |a: &[f32], b: &[f32], most| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < most);
    let alike = |(a, b): (&Ranked, &Ranked)| {
        a.class_id == b.class_id
            && (a.score - b.score).abs() < 1e-5
            && near(&a.bounds, &b.bounds, 0.01)
            && near(&a.extras, &b.extras, 1e-3)
    };
    !ours.is_empty() && expected.len() == ours.len() && expected.iter().zip(ours).all(alike)
}
