//! Ends a YOLO's graph at its last convolutions.
//!
//! What follows them turns every anchor into a box and scores, although only a handful pass the threshold. The decoding
//! kernel does the same for just those. Exporters write that tail in many ways, so it is recognised by what it
//! computes: it is run on a probe, and cut only if our decoder gives the same candidates.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::abi::ExtraRule;
use super::decoders::{Cut, HEAD_NOTE};
use super::head_probe::{Probe, agree};
use super::{Extras, Vision};
use crate::config::DecodeOptions;
use crate::graph::{Activation, Binary, Graph, Op, ValueId};
use crate::plan::Version;

/// Every order in which a level's convolutions may give its boxes, scores and extras.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [1, 2, 0], [2, 1, 0], [0, 2, 1], [2, 0, 1]];

/// The graph without its tail, or `None` if it has none that our decoder can stand in for.
pub fn cut_head(graph: &Graph, options: &DecodeOptions, target: Version, batch: usize) -> Option<Graph> {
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
        let mut shortened = ended_at(graph, &ends, cut, joined_levels(cut, ends.len() / parts, target, batch)).ok()?;
        let decoder = Vision::new(&shortened.signature(), options).ok()?.decoder;
        let probe = Probe::new(graph, ends.into_iter().chain(prototypes.map(|(_, id)| *id)).collect(), parts);
        let expected = probe.candidates(graph, tail.iter().copied(), &whole).ok()?;
        let ours = probe.candidates(&shortened, graph.nodes.len()..shortened.nodes.len(), &decoder).ok()?;
        shortened.prune();
        agree(&expected, &ours).then_some(shortened)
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

/// How many of the finest levels share their outputs. That costs a copy, so it is only for where it measures faster.
fn joined_levels(cut: Cut, levels: usize, target: Version, batch: usize) -> usize {
    match target {
        Version::Rtx if cut.top.is_some() || cut.extras.is_some() => levels,
        Version::Rtx if batch == 1 => levels.saturating_sub(1),
        _ => 0,
    }
}

/// The graph with other outputs, and all its nodes.
fn ended_at(graph: &Graph, ends: &[ValueId], cut: Cut, joined_levels: usize) -> Result<Graph> {
    let (mut graph, parts) = (graph.clone(), cut.parts());
    let mut ends = ends.to_vec();
    if joined_levels > 1 {
        let apart = ends.split_off(joined_levels * parts.len());
        let join = |part| join_levels(&mut graph, ends.iter().copied().skip(part).step_by(parts.len()));
        ends = (0..parts.len()).map(join).chain(apart.into_iter().map(Ok)).collect::<Result<_>>()?;
    }
    let names = (0..).flat_map(|level| parts.iter().map(move |part| format!("jetlens_{part}_{level}")));
    graph.outputs.splice(..1, names.zip(ends));
    graph.metadata.insert(HEAD_NOTE.to_owned(), serde_json::to_string(&cut)?);
    Ok(graph)
}

/// Gives `[1, channels, anchors]`.
fn join_levels(graph: &mut Graph, levels: impl Iterator<Item = ValueId>) -> Result<ValueId> {
    let flatten = |id| {
        let (outer, cells) = graph.value(id).ty.shape.split_at(2);
        graph.append(Op::Reshape([outer, &[cells.iter().product()]].concat()), vec![id])
    };
    let flat = levels.map(flatten).collect::<Result<_>>()?;
    graph.append(Op::Concat { axis: 2 }, flat)
}
