//! Plans that were built elsewhere, as far as that needs no GPU.

use std::process::Command;

use crate::common::{data, env_path, fail, succeed};
use crate::rig::{BUILDING, Rig, assert_says, assert_scaled, find_in, log, rtx};

/// Builds a plan with NVIDIA's own parser.
pub fn parser_plan(rig: &Rig, words: &str) {
    rig.write("parser-plan.py", include_str!("../../tools/parser-plan.py"));
    let mut python = rig.within(Command::new("python3"), &format!("parser-plan.py {words}"));
    succeed(find_in(python.env("PYTHONPATH", env_path("JETLENS_TEST_RTX_PYTHON")), &[rtx("1.6")]));
}

#[test]
#[ignore = "needs TensorRT-RTX and its Python bindings"]
fn a_plan_from_nvidias_parser_is_recognised_and_its_plugins_are_loaded() {
    let rig = Rig::new();
    parser_plan(&rig, "model.onnx theirs.engine --ultralytics");
    rig.write("plugin.c", "int puts(const char*); __attribute__((constructor)) void load() { puts(\"registered\"); }");
    succeed(&mut rig.within(Command::new("cc"), "-shared -fPIC plugin.c -o plugin.so"));
    assert_eq!(succeed(&mut rig.jetlens("build theirs.engine --plugin plugin.so")).stdout, b"registered\n");
    let message = fail(&mut rig.jetlens("build theirs.engine --plugin plugin.c"), 1);
    assert_says(&message, &["theirs.engine", "plugin library plugin.c", "does not load"]);
    assert!(rig.engines().is_empty());
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn a_plain_plan_is_written_with_its_metadata() {
    let rig = Rig::new();
    log(&mut rig.jetlens("build model.onnx --output plain.engine --precision fp32"));
    let overridden = rig.engines().into_iter().map(|engine| engine["entry"]["key"]["TF32 override"] == "0");
    assert_eq!(overridden.collect::<Vec<_>>(), [true, false], "other programs could not load the plain one");
    assert!(std::fs::read(rig.path("plain.engine")).unwrap().starts_with(b"vtrt"));
    let metadata: serde_json::Value =
        serde_json::from_slice(&std::fs::read(rig.path("plain.engine.json")).unwrap()).unwrap();
    assert_eq!(metadata["inputs"], serde_json::json!([{"name": "x", "dtype": "f32", "shape": [1, 2, 4, 4]}]));
    assert_says(&log(&mut rig.jetlens("build plain.engine")), &["nothing to build"]);
    assert_says(&fail(&mut rig.jetlens("build model.onnx --output model.onnx"), 2), &["--output", ".engine"]);
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn a_plan_of_another_version_is_rebuilt_from_its_source_or_both_are_named() {
    let rig = Rig::new();
    log(&mut rig.under("1.5", "build model.onnx --output old.plan"));
    std::fs::remove_file(rig.path("old.plan.json")).unwrap();
    let plan = std::fs::read(rig.path("old.plan")).unwrap();
    let prefixed = [&2u32.to_le_bytes()[..], b"{}", &plan].concat();
    rig.write("old.engine", &prefixed);
    for name in ["old.plan", "old.engine"] {
        let message = fail(rig.jetlens("build").arg(name), 1);
        assert_says(&message, &[name, "TensorRT-RTX 1.5.0.114", "TensorRT-RTX 1.6.1.120", "--source"]);
    }
    assert_says(&log(&mut rig.jetlens("build old.plan --source model.onnx")), &["taking model.onnx", BUILDING]);
    rig.write("model.engine", &prefixed);
    assert_says(&log(&mut rig.jetlens("build model.engine")), &["taking model.onnx", "is ready"]);
}

#[test]
#[ignore = "needs TensorRT-RTX and the test data"]
fn a_plans_source_gets_its_shape_and_labels() {
    let rig = Rig::new();
    std::fs::copy(data("models/yolo11_pose.onnx"), rig.path("pose.onnx")).unwrap();
    rig.write("names", "dancer");
    log(&mut rig.under("1.5", "build pose.onnx --input-shape images=1x3x96x128 --labels names --output pose.engine"));
    assert_says(&log(&mut rig.jetlens("build pose.engine --output new.engine")), &["taking pose.onnx"]);
    let [old, new] = ["pose.engine.json", "new.engine.json"]
        .map(|name| serde_json::from_slice::<serde_json::Value>(&std::fs::read(rig.path(name)).unwrap()).unwrap());
    assert_eq!((&new["inputs"], &new["metadata"]), (&old["inputs"], &old["metadata"]));
    log(&mut rig.bare("run --model pose.engine --backend cpu --camera synthetic --frames 1 --only dancer"));
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn a_plan_that_is_damaged_or_has_another_shape_gives_way_to_its_source() {
    let rig = Rig::new();
    log(&mut rig.jetlens("build model.onnx --output plain.plan"));
    let message = fail(&mut rig.jetlens("build plain.plan --input-shape x=1x2x8x8"), 1);
    assert_says(&message, &["`x` is fixed at f32[1, 2, 4, 4]", "--source"]);
    assert_says(&log(&mut rig.jetlens("build plain.plan --precision fp32")), &["apply only to a rebuild"]);
    let plan = std::fs::read(rig.path("plain.plan")).unwrap();
    rig.write("plain.plan", &plan[..plan.len() / 2]);
    assert_says(&fail(&mut rig.jetlens("build plain.plan"), 1), &["damaged or replaced", "plain.plan.json"]);
    assert_says(&log(&mut rig.jetlens("build plain.plan --source model.onnx")), &["taking model.onnx", "is ready"]);
}

#[test]
fn the_cpu_runs_a_plans_source() {
    let rig = Rig::new();
    rig.write("model.engine", "ftrt and the rest of a plan");
    assert_scaled(&rig.infer(&mut rig.bare("infer model.engine --backend cpu")).0, 2.0);
    rig.write("alone.engine", "ftrt and the rest of a plan");
    let message = fail(&mut rig.bare("infer alone.engine --backend cpu --output-dir out"), 1);
    assert_says(&message, &["alone.engine", "needs an NVIDIA GPU", "--source"]);
}

#[test]
fn what_is_no_plan_is_named() {
    let rig = Rig::new();
    rig.write("empty.engine", "");
    rig.write("foreign.trt", crate::models::scaling(2.0));
    rig.write("prefix.engine", b"\x01\0\0\0{ftrt");
    for (name, cause) in [
        ("empty.engine", "empty"),
        ("foreign.trt", "no TensorRT engine"),
        ("prefix.engine", "metadata"),
        ("missing.plan", "No such file"),
    ] {
        assert_says(&fail(rig.bare("infer --output-dir out").arg(name), 1), &[name, cause]);
    }
}
