//! Engines on a real GPU.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::common::{data, fail, json_lines, succeed};
use crate::models::{self, FLOAT, Onnx, SHAPE};
use crate::prebuilt::parser_plan;
use crate::rig::{BUILDING, Rig, assert_builds_nothing, assert_says, assert_scaled, errors, log};

const INFER: &str = "infer model.onnx --backend tensorrt";

fn with_yolo() -> Rig {
    let rig = Rig::new();
    std::fs::copy(data("models/yolo11n.onnx"), rig.path("yolo.onnx")).unwrap();
    rig
}

/// Holds `run`'s objects in a picture against those that the model's own framework found, and returns the log.
fn assert_detects(command: &mut Command) -> String {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(data("models/yolo11n.expected.json")).unwrap()).unwrap();
    let pictures = expected["images"].as_object().unwrap();
    let (picture, wanted) = pictures.iter().max_by_key(|(_, objects)| objects.as_array().unwrap().len()).unwrap();
    let output = succeed(command.args(["--iou", "0.7", "--camera"]).arg(data("images").join(picture)));
    eprint!("{}", errors(&output));
    let found = &json_lines(&output.stdout)[0]["objects"];
    let near = |a: &Value, b: &Value, limit: f64| (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= limit;
    let same = |a: &Value, b: &Value| {
        let boxes_agree = (0..4).all(|side| near(&a["box"][side], &b["box"][side], 4.0));
        a["label"] == b["label"] && near(&a["score"], &b["score"], 0.06) && boxes_agree
    };
    for (these, those) in [(wanted, found), (found, wanted)] {
        let mut sure = these.as_array().unwrap().iter().filter(|object| object["score"].as_f64().unwrap() > 0.31);
        assert!(sure.all(|a| those.as_array().unwrap().iter().any(|b| same(a, b))), "{found} instead of {wanted}");
    }
    errors(&output)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_store_made_under_1_5_rebuilds_under_1_6() {
    let rig = with_yolo();
    let run = |version| assert_detects(&mut rig.under(version, "run --model yolo.onnx"));
    assert_says(&run("1.5"), &[BUILDING]);
    assert_says(&run("1.6"), &[BUILDING, "from TensorRT-RTX 1.5.0.114 to TensorRT-RTX 1.6.1.120"]);
    assert!(!run("1.5").contains(BUILDING));
}

#[test]
#[ignore = "needs a GPU, and TensorRT-RTX's Python bindings"]
fn gpu_plans_from_nvidias_parser_find_the_same_objects() {
    let rig = with_yolo();
    std::fs::copy(data("models/coco.names"), rig.path("names")).unwrap();
    for (plan, built_with, run_with) in [
        ("plain.plan", "", "--labels names"),
        ("prefixed.engine", "--fp16 --ultralytics", ""),
        ("dynamic.engine", "--fp16-io --ultralytics --batch 4 --dynamic", "--max-batch 2"),
    ] {
        parser_plan(&rig, &format!("yolo.onnx {plan} {built_with}"));
        assert_detects(&mut rig.jetlens(&format!("run --model {plan} {run_with}")));
    }
    assert!(rig.engines().is_empty());
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_model_that_overflows_in_fp16_is_caught_and_served_correctly() {
    let rig = Rig::new();
    rig.write("model.onnx", models::overflowing());
    for _start in ["cold", "warm"] {
        let (results, log) = rig.infer(&mut rig.jetlens(INFER));
        assert_says(&log, &["stepped down to fp16 with sensitive layers in fp32", "which overflows"]);
        assert!(results.iter().all(|(x, y)| (y - 1000.0 * x.abs()).abs() < 1.0), "{results:?}");
    }
}

/// FP16 holds such angles in steps of up to a radian. Nothing overflows.
#[test]
#[ignore = "needs a GPU"]
fn gpu_wrong_results_step_down_to_fp32_or_are_refused() {
    let rig = Rig::new();
    let model = Onnx::new(FLOAT, &SHAPE).product("x", 2047.0, "large").node("Abs", &["large"], "positive");
    let model = model.node("Add", &["positive", "x"], "angle").node("Sin", &["angle"], "wave");
    rig.write("model.onnx", model.product("wave", 1.0, "y").bytes());
    let (results, log) = rig.infer(&mut rig.jetlens(INFER));
    assert_says(&log, &["stepped down to fp32", "gives wrong results"]);
    assert!(results.iter().all(|(x, y)| (y - ((x * 2047.0).abs() + x).sin()).abs() < 0.01), "{results:?}");
    let mut insisting = rig.jetlens(&format!("{INFER} --precision fp16 --input x=x.npy --output-dir out"));
    assert_says(&fail(&mut insisting, 1), &["model.onnx", "gives wrong results", "--precision auto"]);
}

/// TF32 would be off by up to 5e-4.
#[test]
#[ignore = "needs a GPU"]
fn gpu_fp32_is_not_tf32() {
    let rig = Rig::new();
    rig.write("model.onnx", Onnx::new(FLOAT, &SHAPE).product("x", 1.0003, "y").bytes());
    for _start in ["cold", "warm"] {
        let (results, _) = rig.infer(&mut rig.jetlens(&format!("{INFER} --precision fp32")));
        assert!(results.iter().all(|(x, y)| (y - x * 1.0003).abs() < 1e-5), "{results:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_an_engine_built_without_one_is_verified_at_its_first_start() {
    let rig = Rig::new();
    rig.write("model.onnx", include_bytes!("../../models/builtin.onnx"));
    log(rig.jetlens("build model.onnx --max-batch 4").env("CUDA_VISIBLE_DEVICES", ""));
    assert_eq!(rig.engines()[0]["verified_on"], serde_json::json!([]));
    let run = || rig.jetlens("run --model model.onnx --max-batch 4 --camera synthetic --frames 3");
    let first = log(&mut run());
    assert!(first.contains("verifying the stored engine") && !first.contains(BUILDING), "{first}");
    assert_builds_nothing(&mut run());
    let engine = &rig.engines()[0];
    assert!(engine["served_last"] == true && engine["verified_on"][0].is_string(), "{engine}");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_plain_plan_runs_with_and_without_its_metadata() {
    let rig = Rig::new();
    log(&mut rig.jetlens("build model.onnx --output plain.plan"));
    assert_scaled(&rig.infer(&mut rig.jetlens("infer plain.plan")).0, 2.0);
    std::fs::remove_file(rig.path("plain.plan.json")).unwrap();
    assert_scaled(&rig.infer(&mut rig.jetlens("infer plain.plan")).0, 2.0);

    let mut infer = rig.jetlens("infer plain.plan --input x=x.npy --output-dir out");
    let plan = std::fs::read(rig.path("plain.plan")).unwrap();
    rig.write("plain.plan", &plan[..plan.len() / 2]);
    assert_says(&fail(&mut infer, 1), &["plain.plan", "--source"]);
    assert_scaled(&rig.infer(&mut rig.jetlens("infer plain.plan --source model.onnx")).0, 2.0);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_plain_plan_written_without_one_gives_way_to_its_source() {
    let rig = Rig::new();
    rig.write("model.onnx", models::overflowing());
    log(rig.jetlens("build model.onnx --output model.plan").env("CUDA_VISIBLE_DEVICES", ""));
    let (results, log) = rig.infer(&mut rig.jetlens("infer model.plan"));
    assert_says(&log, &["no GPU to verify it on", "taking model.onnx"]);
    assert!(results.iter().all(|(x, y)| (y - 1000.0 * x.abs()).abs() < 1.0), "{results:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_an_entry_that_no_longer_loads_is_built_again() {
    let rig = Rig::new();
    rig.infer(&mut rig.jetlens(INFER));
    let store = rig.store();
    let spoiled = store.write_entry(&store.find("model.onnx").unwrap().header, &[b"vtrt, but no more"]).unwrap();
    let approval = rig.stored(".approval").remove(0);
    let platform = approval.to_str().unwrap().rsplit('.').nth(1).unwrap();
    store.approve(&spoiled, (platform, "this GPU"), &[], Vec::new()).unwrap();
    let (results, log) = rig.infer(&mut rig.jetlens(INFER));
    assert_says(&log, &["does not start", "building again"]);
    assert_scaled(&results, 2.0);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_real_model_passes_verification_in_plain_fp16() {
    let rig = Rig::new();
    let models = ["yolov5n", "yolox_nano", "yolo26n", "yolo11_seg", "ultraface_rfb_320"];
    let builds = models.map(|model| {
        let mut build = rig.jetlens(if model == "yolox_nano" { "build --decoder yolox" } else { "build" });
        build.arg(data(&format!("models/{model}.onnx"))).stderr(Stdio::piped()).spawn().unwrap()
    });
    for log in builds.map(|build| errors(&build.wait_with_output().unwrap())) {
        assert_says(&log, &["1.6.1.120, fp16; verified"]);
    }
}

/// A benchmark: it prints the time and memory of warm starts, and holds only the mapping to account.
#[test]
#[ignore = "needs a GPU"]
fn gpu_warm_start_benchmark() {
    let rig = with_yolo();
    log(&mut rig.jetlens("build yolo.onnx"));
    for _ in 0..5 {
        let started = Instant::now();
        let mut run = rig.jetlens("run --model yolo.onnx --camera synthetic").stdout(Stdio::piped()).spawn().unwrap();
        let mut results = BufReader::new(run.stdout.take().unwrap()).lines();
        let first = results.next();
        let seconds = started.elapsed().as_secs_f32();
        let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", run.id())).unwrap();
        let (status, maps) = (read("status"), read("maps"));
        run.kill().and_then(|()| run.wait()).unwrap();
        let memory: Vec<_> = status.lines().filter(|line| line.contains("Rss") || line.contains("VmRSS")).collect();
        println!("first result after {seconds:.2} s; {}", memory.join("; ").replace(['\t', ' '], ""));
        assert!(first.is_some() && !maps.contains("state/engines"), "{maps}");
    }
}
