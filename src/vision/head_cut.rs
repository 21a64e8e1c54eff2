//! Ends a YOLO's graph at its last convolutions.
//!
//! What follows them turns every anchor into a box and scores, although only a handful pass the threshold. The decoding
//! kernel does the same for just those. Exporters write that tail in many ways, so it is recognised by what it
//! computes: it is run on a probe, and cut only if our decoder gives the same candidates.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::abi::ExtraRule;
use super::candidate::{Candidate, decode_tensors};
use super::decoders::{Cut, HEAD_NOTE};
use super::{Decoder, Extras, Vision};
use crate::backend::cpu;
use crate::config::DecodeOptions;
use crate::convert::{ConvertOptions, convert};
use crate::graph::{Activation, Binary, Graph, Op, Tensor, ValueId};

/// Every order in which a level's convolutions may give its boxes, scores and extras.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [1, 2, 0], [2, 1, 0], [0, 2, 1], [2, 0, 1]];

/// The graph without its tail, or `None` if it has none that our decoder can stand in for.
pub fn cut_head(graph: &Graph, options: &DecodeOptions) -> Option<Graph> {
    let Vision { decoder: whole, input, .. } = Vision::new(&graph.signature(), options).ok()?;
    let top = match whole.name {
        "yolov8" => None,
        "yolo-end2end" => Some(whole.head.anchors),
        _ => return None,
    };
    let (rules, prototypes): (&[_], _) = match whole.extras {
        Extras::None => (&[None], None),
        Extras::Mask(prototypes) => (&[Some(ExtraRule::AsGiven)], graph.outputs.get(prototypes.field.tensor as usize)),
        Extras::Keypoints { .. } => (&[Some(ExtraRule::DoubledPoints), Some(ExtraRule::Points)], None),
        Extras::Angle => (&[Some(ExtraRule::SigmoidAngle), Some(ExtraRule::Angle)], None),
    };
    let predictions = graph.outputs[0].1;
    let has_no_other_output = graph.outputs[1..].iter().eq(prototypes);
    if input.frames != 1 || !has_no_other_output || !graph.value(predictions).ty.dtype.is_float() {
        return None;
    }
    let (tail, mut ends) = find_tail(graph)?;
    // Finest level first.
    ends.sort_by_key(|&id| (Reverse(graph.value(id).ty.shape.last().copied()), id));
    let mut guesses = rules.iter().flat_map(|&extras| ORDERS.map(|order| (Cut { top, extras }, order)));
    guesses.find_map(|(cut, order)| {
        let parts = cut.parts().len();
        let pick = |level: &[ValueId]| order[..parts].iter().map(|&part| level.get(part).copied()).collect::<Vec<_>>();
        let ends: Vec<_> = ends.chunks(parts).flat_map(pick).collect::<Option<_>>()?;
        let shortened = ended_at(graph, &ends, cut)?;
        let decoder = Vision::new(&shortened.signature(), options).ok()?.decoder;
        let tail = Graph {
            nodes: tail.iter().map(|&node| graph.nodes[node].clone()).collect(),
            inputs: ends,
            outputs: graph.outputs[..1].to_vec(),
            ..graph.clone()
        };
        decodes_alike(tail, &probe(&shortened, &decoder), &whole, &decoder).ok()?.then_some(shortened)
    })
}

/// The nodes between the last convolutions and the first output, and those convolutions' results.
fn find_tail(graph: &Graph) -> Option<(BTreeSet<usize>, Vec<ValueId>)> {
    let nodes = graph.nodes.iter().enumerate();
    let producers: HashMap<_, _> = nodes.flat_map(|(i, node)| node.outputs.iter().map(move |&id| (id, i))).collect();
    let follows_softmax = |mut id: ValueId| loop {
        match producers.get(&id).map(|&index| &graph.nodes[index]) {
            Some(node) if matches!(node.op, Op::Reshape(_) | Op::Transpose(_) | Op::Identity) => id = node.inputs[0],
            node => return node.is_some_and(|node| matches!(node.op, Op::Softmax { .. })),
        }
    };
    let (mut tail, mut ends, mut waiting) = (BTreeSet::new(), BTreeSet::new(), vec![graph.outputs[0].1]);
    while let Some(id) = waiting.pop() {
        if graph.value(id).constant.is_some() {
            continue;
        }
        let index = *producers.get(&id)?;
        let node = &graph.nodes[index];
        match node.op {
            // A convolution after a softmax only takes a distribution's mean.
            Op::Conv { .. } if !follows_softmax(node.inputs[0]) => drop(ends.insert(id)),
            // These could act only on values that the probe does not hold.
            Op::Where | Op::FakeQuantize { .. } | Op::Binary(Binary::Min | Binary::Max) => return None,
            Op::Activation(activation) if activation != Activation::Sigmoid => return None,
            _ if tail.insert(index) => waiting.extend(&node.inputs),
            _ => {}
        }
    }
    Some((tail, ends.into_iter().collect()))
}

fn ended_at(graph: &Graph, ends: &[ValueId], cut: Cut) -> Option<Graph> {
    let names = (0..).flat_map(|level| cut.parts().iter().map(move |part| format!("jetlens_{part}_{level}")));
    let outputs = names.zip(ends.iter().copied()).chain(graph.outputs[1..].iter().cloned()).collect();
    let mut graph = Graph { outputs, ..graph.clone() };
    graph.metadata.insert(HEAD_NOTE.to_owned(), serde_json::to_string(&cut).ok()?);
    graph.prune();
    Some(graph)
}

fn decodes_alike(mut tail: Graph, probe: &[Tensor], whole: &Decoder, cut: &Decoder) -> Result<bool> {
    tail.prune();
    let plan = convert(&tail, &ConvertOptions { optimize: false, ..ConvertOptions::default() })?;
    let (ends, prototypes) = probe.split_at(tail.inputs.len());
    let outputs = [&cpu::evaluate(&plan, ends)?, prototypes].concat();
    let (expected, ours) = (candidates(whole, &outputs), candidates(cut, probe));
    let alike = |(a, b): (&Ranked, &Ranked)| {
        a.class_id == b.class_id
            && (a.score - b.score).abs() < 1e-5
            && a.bounds.iter().zip(b.bounds).all(|(a, b)| (a - b).abs() < 0.01)
            && a.extras.iter().zip(&b.extras).all(|(a, b)| (a - b).abs() < 1e-3)
    };
    Ok(whole.head.extras == cut.head.extras
        && !ours.is_empty()
        && expected.len() == ours.len()
        && expected.iter().zip(&ours).all(alike))
}

/// Outputs with scattered values, and a distinct score for one class of every anchor and a second class of some.
fn probe(shortened: &Graph, cut: &Decoder) -> Vec<Tensor> {
    let scatter = |index: usize| (index as u32).wrapping_mul(0x9e37_79b1);
    let (anchors, classes) = (cut.head.anchors as usize, cut.classes());
    // A prime above any anchor count, so that multiplying by it shuffles them.
    let logit = |anchor: usize| 3.0 - 10.0 * (anchor * 1_000_003 % anchors) as f32 / anchors as f32;
    let tensors = shortened.outputs.iter().enumerate().map(|(index, &(_, id))| {
        let ty = &shortened.value(id).ty;
        let Some(level) = cut.head.level.iter().find(|level| level.scores.tensor as usize == index) else {
            let values = (0..ty.elements()).map(|at| (scatter(at + index) >> 8) as f32 / (1 << 21) as f32 - 1.0);
            return Tensor::f32(ty.shape.clone(), values.collect::<Vec<_>>());
        };
        let (cells, first) = (ty.elements() / classes, level.first_anchor as usize);
        let mut values = vec![-20.0; ty.elements()];
        for (cell, anchor) in (first..first + cells).enumerate() {
            if anchor % 7 == 0 {
                values[(anchor + 1) % classes * cells + cell] = logit(anchor) - 5.0 / anchors as f32;
            }
            values[anchor % classes * cells + cell] = logit(anchor);
        }
        Tensor::f32(ty.shape.clone(), values)
    });
    tensors.collect()
}

struct Ranked {
    class_id: u32,
    score: f32,
    bounds: [f32; 4],
    extras: Vec<f32>,
}

/// Best first, with no bound on their number but the model's own.
fn candidates(decoder: &Decoder, outputs: &[Tensor]) -> Vec<Ranked> {
    let mut head = decoder.head;
    if decoder.needs_nms {
        head.capacity = head.anchors;
    }
    let result = decode_tensors(&head, outputs, 0);
    let mut all: Vec<_> = Candidate::all(&head, &result).collect();
    all.sort_by_key(|candidate| Reverse(candidate.key()));
    let ranked = |it: Candidate| Ranked {
        class_id: it.class_id(&head),
        score: it.score(),
        bounds: it.bounds(),
        extras: it.extras().into(),
    };
    all.into_iter().map(ranked).collect()
}
