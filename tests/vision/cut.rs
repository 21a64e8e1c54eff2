//! A head is cut only where the kernel computes what its tail did.

use jetlens::config::DecodeOptions;
use jetlens::engine::Adapter;
use jetlens::graph::{Binary, Op, Tensor};
use jetlens::import::{ImportOptions, Snapshot};
use jetlens::plan::Version;
use jetlens::vision::FramePathAdapter;

use crate::common::data;

/// Whether a model is cut once `shift` is added to one of an anchor's values, which counts from the last.
fn is_cut(model: &str, from_last: usize, shift: f32, target: Version) -> bool {
    let snapshot = Snapshot::read(&data(&format!("models/{model}.onnx"))).unwrap();
    let mut graph = snapshot.import(&ImportOptions::default()).unwrap();
    let predictions = graph.outputs[0].1;
    let mut shifts = vec![0.0; graph.value(predictions).ty.shape[1]];
    *shifts.iter_mut().nth_back(from_last).unwrap() = shift;
    let shifts = graph.add_constant(Tensor::f32([1, shifts.len(), 1], shifts));
    graph.outputs[0].1 = graph.append(Op::Binary(Binary::Add), vec![predictions, shifts]).unwrap();
    let adapter = FramePathAdapter::new(&DecodeOptions::default(), false).unwrap();
    adapter.rewrite(graph, target).unwrap().metadata.contains_key("jetlens.head")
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
