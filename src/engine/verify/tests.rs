//! The CPU executor stands in for the GPU: it rounds an FP16 plan as TensorRT does.

use std::path::PathBuf;

use super::*;
use crate::backend::cpu::Executor;
use crate::config::RunOptions;
use crate::convert::ConvertOptions;
use crate::engine::tensors::run_on_cpu;
use crate::engine::{Examples, Model, Picture, ladder};
use crate::graph::{DType, GraphBuilder, Port, Signature, TensorType, Unary, ValueId};
use crate::plan::{BatchMode, Version};

const FP16: Step = Step { precision: Precision::Fp16, guarded: false, batch_mode: BatchMode::Explicit };
const INT8: Step = Step { precision: Precision::Int8, ..FP16 };

/// Verifies a step, with `spoil` changing the results of each batch.
fn verdict(verifier: &Verifier, graph: &Graph, step: Step, batch: usize, spoil: fn(&mut [Vec<Tensor>])) -> Verdict {
    let mut options = ConvertOptions::default();
    if step.precision == Precision::Int8 {
        options.ranges = convert::calibrate(graph, verifier.reference.samples.iter().cloned().map(Ok)).unwrap();
    }
    let plan = convert::convert(graph, &step.options(&options, &verifier.overflowing_nodes())).unwrap();
    let (mut executor, signature) = (Executor::new(&plan).unwrap(), graph.signature());
    let run = |samples: &[&Vec<Tensor>]| {
        let each = samples.iter().map(|sample| run_on_cpu(&mut executor, &signature, sample, |_, _| {}));
        let mut results = each.collect::<Result<Vec<_>>>()?;
        spoil(&mut results);
        Ok(results)
    };
    verifier.check(step, &[batch], run).unwrap()
}

fn small(body: impl FnOnce(&mut GraphBuilder, ValueId) -> Result<ValueId>) -> (Verifier, Graph) {
    let (mut builder, ty) = (GraphBuilder::new(), TensorType::new(DType::F32, [1, 64]));
    let x = builder.input("x", ty.clone()).unwrap();
    let y = body(&mut builder, x).unwrap();
    builder.output("y", y).unwrap();
    let graph = builder.finish().unwrap();
    let samples = (0..3).map(|number| vec![samples::seeded(&ty, [number, 0])]).collect();
    (Verifier::with_samples(&graph, samples, false).unwrap(), graph)
}

/// As a matrix product, since the converters keep plain arithmetic at a model's end in FP32 anyway.
fn multiply(graph: &mut GraphBuilder, x: ValueId, factor: f32) -> Result<ValueId> {
    let diagonal: Vec<_> = (0..64 * 64).map(|index| if index % 65 == 0 { factor } else { 0.0 }).collect();
    let matrix = graph.constant(Tensor::f32([64, 64], diagonal))?;
    graph.matmul(x, matrix)
}

fn first_step_to_pass((verifier, graph): (Verifier, Graph)) -> String {
    let mut steps = ladder::steps(&[Precision::Fp16, Precision::Fp32], &[BatchMode::Explicit]).into_iter();
    steps.find(|&step| verdict(&verifier, &graph, step, 1, |_| {}).is_ok()).unwrap().to_string()
}

#[test]
fn a_tame_model_passes_in_fp16() {
    assert_eq!(first_step_to_pass(small(|graph, x| multiply(graph, x, 1.1))), "fp16");
}

#[test]
fn an_overflow_is_mended_by_keeping_its_layers_in_fp32() {
    let overflowing = small(|graph, x| {
        let scaled = multiply(graph, x, 1000.0)?;
        let large = multiply(graph.named("large"), scaled, 1000.0)?;
        multiply(graph.named("back"), large, 0.001)
    });
    let fault = verdict(&overflowing.0, &overflowing.1, FP16, 1, |_| {}).unwrap_err();
    assert!(fault.contains("infinities or NaNs (node `large` reaches"), "{fault}");
    assert_eq!(first_step_to_pass(overflowing), "fp16 with sensitive layers in fp32");
}

#[test]
fn lost_precision_takes_fp32() {
    let rounded_away = small(|graph, x| multiply(graph, x, 10_003.0).and_then(|y| graph.unary(Unary::Sin, y)));
    assert_eq!(first_step_to_pass(rounded_away), "fp32");
}

#[test]
fn a_batch_that_repeats_its_first_slot_is_caught() {
    let (verifier, graph) = small(|graph, x| multiply(graph, x, 1.1));
    let fault = verdict(&verifier, &graph, FP16, 3, |results| results.fill(results[0].clone())).unwrap_err();
    assert!(fault.contains("in slot 2 of 3"), "{fault}");
}

/// Rows of a box, a score and a class, best first.
fn detections(rows: std::ops::Range<usize>) -> Vec<[f32; 6]> {
    let row = |rank: usize| {
        let side = |prime: usize| (rank * prime % 640) as f32;
        [side(37), side(101), side(211), side(307), 0.9 / (1 + rank * rank) as f32 + 1e-3, (rank * 7 % 80) as f32]
    };
    rows.map(row).collect()
}

fn compare_rows(actual: &[[f32; 6]], ranked: bool) -> Verdict {
    let tensor = |rows: &[[f32; 6]]| Tensor::f32([1, rows.len(), 6], rows.concat());
    Output { name: "y".into(), ranked }.compare(
        &tensor(&detections(0..300)),
        &tensor(actual),
        &Tolerance::of(FP16.precision),
    )
}

#[test]
fn broken_scores_show_beside_large_boxes() {
    assert_eq!(compare_rows(&detections(0..300), false), Ok(()));
    for ranked in [false, true] {
        for spoil in [|_| 0.0, |score| score / 2.0, |score: f32| score.min(0.1), |_| f32::NAN] {
            let mut rows = detections(0..300);
            rows.iter_mut().for_each(|row| row[4] = spoil(row[4]));
            assert!(compare_rows(&rows, ranked).is_err(), "{:?}", rows[0]);
        }
    }
}

#[test]
fn top_k_rows_may_be_reordered_and_the_last_replaced_but_not_mixed() {
    let mut rows = [detections(0..270), detections(400..430)].concat();
    rows[10..].reverse();
    assert_eq!(compare_rows(&rows, true), Ok(()));
    assert!(compare_rows(&rows, false).is_err());
    for index in 1..rows.len() {
        (rows[index - 1][0], rows[index][0]) = (rows[index][0], rows[index - 1][0]);
    }
    assert!(compare_rows(&rows, true).is_err());
}

#[test]
fn a_few_class_numbers_may_flip() {
    let flipped = |count| Tensor::i32([200], (0..200).map(|index| i32::from(index < count)).collect::<Vec<_>>());
    let compare = |count| measure::compare(&flipped(0), &flipped(count), &Tolerance::of(Precision::Fp16));
    assert!(compare(2).is_ok() && compare(20).is_err());
}

fn real(model: &str, decoder: &str, keep_head: bool, pictures: &[&str]) -> (Verifier, Graph) {
    let data = PathBuf::from(std::env::var_os("JETLENS_TEST_DATA").expect("run this test through tools/test"));
    let mut options = RunOptions { keep_head, ..Default::default() };
    options.decode.decoder = Some(decoder.to_owned());
    let mut request = options.load_request(1).unwrap();
    request.examples = Examples::Pictures(pictures.iter().map(|name| data.join("images").join(name)).collect());
    let order = Order::new(Model::File(data.join(model)), &options.model_options, &request).unwrap();
    let graph = order.graph(&order.snapshot().unwrap(), Version::NEWEST).unwrap();
    (Verifier::new(&order, &graph, false).unwrap(), graph)
}

#[test]
#[ignore = "needs the test data"]
fn real_detectors_pass_in_fp16() {
    for (model, decoder, keep_head) in
        [("yolo26n", "auto", true), ("yolo26n", "auto", false), ("yolox_nano", "yolox", true)]
    {
        let (verifier, graph) = real(&format!("models/{model}.onnx"), decoder, keep_head, &["person.png"]);
        assert_eq!(verdict(&verifier, &graph, FP16, 1, |_| {}), Ok(()), "{model}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn the_synthetic_scene_is_enough_to_see_a_real_detectors_scores_vanish() {
    let (verifier, graph) = real("models/yolo11n.onnx", "auto", true, &[]);
    let without_scores = |results: &mut [Vec<Tensor>]| {
        let mut values = results[0][0].as_f32().unwrap().to_vec();
        values[4 * 8400..].fill(0.0);
        results[0][0] = Tensor::f32([1, 84, 8400], values);
    };
    let fault = verdict(&verifier, &graph, FP16, 1, without_scores).unwrap_err();
    assert!(fault.contains("is off by 100% at position"), "{fault}");
}

#[test]
#[ignore = "needs the test data"]
fn a_real_detector_passes_in_int8() {
    let (verifier, graph) = real("models/yolov5n.onnx", "auto", false, &["person.png", "cars.png"]);
    assert_eq!(verdict(&verifier, &graph, INT8, 1, |_| {}), Ok(()));
}

#[test]
#[ignore = "needs the test data"]
fn clipped_peaks_show_among_a_cut_heads_background() {
    let (verifier, graph) = real("models/yolo11n.onnx", "auto", false, &[]);
    let clipped = |results: &mut [Vec<Tensor>]| {
        for logits in results[0].iter_mut().skip(1).step_by(2) {
            let values: Vec<_> = logits.as_f32().unwrap().iter().map(|logit| logit.min(-3.0)).collect();
            *logits = Tensor::f32(logits.shape.clone(), values);
        }
    };
    for step in [FP16, INT8] {
        assert_eq!(verdict(&verifier, &graph, step, 1, |_| {}), Ok(()), "{step}");
        let fault = verdict(&verifier, &graph, step, 1, clipped).unwrap_err();
        assert!(fault.contains("its best scores are off by") && fault.contains("reach 0.05"), "{step}: {fault}");
    }
}

#[test]
fn a_models_own_batch_has_another_picture_in_each_slot() {
    let input = Port { name: "x".into(), ty: TensorType::new(DType::F32, [2, 3, 32, 32]) };
    let adapter = RunOptions::default().load_request(1).unwrap().adapter.unwrap();
    let sample = adapter.input(&Signature { inputs: vec![input], ..Default::default() }, Picture::Synthetic(0));
    let sample = sample.unwrap().unwrap();
    let (first, second) = sample.as_f32().unwrap().split_at(3 * 32 * 32);
    assert!(first.iter().zip(second).filter(|(first, second)| first != second).count() > 1000);
}
