//! A head is cut only where the kernel computes what its tail did.

use jetlens::config::DecodeOptions;
use jetlens::engine::Adapter;
use jetlens::graph::{Binary, Graph, Op, Tensor};
use jetlens::import::{ImportOptions, Snapshot};
use jetlens::plan::Version;
use jetlens::vision::FramePathAdapter;

use crate::common::data;

fn imported(model: &str) -> Graph {
    Snapshot::read(&data(&format!("models/{model}.onnx"))).unwrap().import(&ImportOptions::default()).unwrap()
}

fn rewritten(graph: Graph, target: Version, batch: usize) -> Graph {
    FramePathAdapter::new(&DecodeOptions::default(), false).unwrap().rewrite(graph, target, batch).unwrap()
}

/// Whether a model is cut once `shift` is added to one of an anchor's values, which counts from the last.
fn is_cut(model: &str, from_last: usize, shift: f32, target: Version) -> bool {
    let mut graph = imported(model);
    let predictions = graph.outputs[0].1;
    let mut shifts = vec![0.0; graph.value(predictions).ty.shape[1]];
    *shifts.iter_mut().nth_back(from_last).unwrap() = shift;
    let shifts = graph.add_constant(Tensor::f32([1, shifts.len(), 1], shifts));
    graph.outputs[0].1 = graph.append(Op::Binary(Binary::Add), vec![predictions, shifts]).unwrap();
    rewritten(graph, target, 1).metadata.contains_key("jetlens.head")
}

#[test]
#[ignore = "needs the test data"]
fn a_tail_that_changes_a_score_a_box_or_an_extra_stays() {
    for (model, from_last) in
        [("yolo11n", 0), ("yolo11n", 83), ("yolo11_seg", 0), ("yolo11_pose", 1), ("yolo11_obb", 0)]
    {
        for target in [Version::V8_6, Version::Rtx] {
            assert_eq!([0.0, 0.05].map(|shift| is_cut(model, from_last, shift, target)), [true, false], "{model}");
        }
    }
}

#[test]
#[ignore = "needs the test data"]
fn levels_are_joined_only_where_that_is_faster() {
    for (model, expected) in [("yolo11n", [4, 6, 6]), ("yolo26n", [2, 2, 6]), ("yolo11_pose", [3, 3, 9])] {
        let outputs = |(target, batch)| rewritten(imported(model), target, batch).outputs.len();
        assert_eq!([(Version::Rtx, 1), (Version::Rtx, 8), (Version::V10_3, 1)].map(outputs), expected, "{model}");
    }
}
