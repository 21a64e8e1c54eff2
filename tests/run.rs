//! `demo`, `run` and `bench` as users call them.

mod common;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use common::{data, fail, jetlens, json_lines, succeed};
use jetlens::camera::synthetic::MODEL;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// A folder with the built-in model as `model.onnx`.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.onnx"), MODEL).unwrap();
    folder
}

fn run_in(folder: &Path) -> Command {
    let mut command = jetlens();
    command.current_dir(folder).args(["run", "--backend", "cpu"]);
    command
}

fn labels(results: &[Value]) -> std::collections::BTreeSet<&str> {
    results.iter().flat_map(|r| r["objects"].as_array().unwrap()).map(|o| o["label"].as_str().unwrap()).collect()
}

fn assert_demo_finds_everything(backend: &str) {
    let state = tempfile::tempdir().unwrap();
    let output = succeed(jetlens().args(["demo", "--backend", backend, "--state-dir"]).arg(state.path()));
    let results = json_lines(&output.stdout);
    assert!(results.iter().map(|result| result["frame"].as_u64().unwrap()).eq(0..150));
    let errors = String::from_utf8(output.stderr).unwrap();
    let recall = errors.lines().last().and_then(|line| line.strip_prefix("recall ")?[..5].parse::<f32>().ok());
    assert!(recall.is_some_and(|recall| recall > 0.98), "{errors}");
}

#[test]
fn the_demo_ends_with_its_recall() {
    assert_demo_finds_everything("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_demo_ends_with_its_recall() {
    assert_demo_finds_everything("tensorrt");
}

#[test]
fn the_demos_recall_is_measured() {
    let output = succeed(jetlens().args(["demo", "--backend", "cpu", "--frames", "5", "--score", "1"]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("recall 0.000: found 0 of"));
}

#[test]
fn a_settings_file_is_read_from_its_own_folder_and_flags_win() {
    let folder = folder();
    std::fs::write(folder.path().join("names.txt"), "w\nx\ny\nz\n").unwrap();
    let text = "\u{feff}model = 'model.onnx'\r\ncamera = ['synthetic']\r\nlabels = 'names.txt'\r\nframes = 3\r\n\
                mean = [0, 0, 0]\r\nkeep-head = true\r\nmax_objects = 1\r\n";
    let file = folder.path().join("jetlens.toml");
    std::fs::write(&file, text).unwrap();
    let results = json_lines(&succeed(run_in(Path::new("/")).arg("--config").arg(&file)).stdout);
    assert!(results.len() == 3 && results.iter().all(|result| result["objects"].as_array().unwrap().len() == 1));
    assert!(labels(&results).is_subset(&["w", "x", "y", "z"].into()));
    assert_eq!(
        json_lines(&succeed(run_in(Path::new("/")).args(["--frames=1", "--config"]).arg(&file)).stdout).len(),
        1
    );
}

#[test]
fn wrong_settings_name_the_file_and_the_cause() {
    let folder = folder();
    for (text, cause) in [
        ("scroe = 0.5", "unknown key `scroe`; did you mean `score`?"),
        ("[mqtt]\nhost = 'x'", "`mqtt`"),
        ("\nscore = 0,5", "line 2"),
        ("score = 50", "from 0 to 1"),
        ("score = [0.1, 0.2]", "--score"),
        ("resize = 'squash'", "letterbox"),
        ("top_k = 0", "--max-objects"),
        ("track = 'true'", "without quotes"),
        ("[[camera]]\nsource = 'synthetic'\nscore = 0.5", "`score` is no key of [[camera]]: move it above"),
        ("[[line]]\nname = 'a'\npassword = 'hunter2'", "password = \"…\""),
    ] {
        std::fs::write(folder.path().join("bad.toml"), text).unwrap();
        let message = fail(run_in(folder.path()).args(["--config", "bad.toml"]), 2);
        assert!(message.contains("bad.toml") && message.contains(cause), "{message}");
    }
    assert!(fail(run_in(folder.path()).args(["--config", "absent.toml"]), 2).contains("absent.toml"));
}

#[test]
fn wrong_options_and_files_name_the_cause() {
    let folder = folder();
    for (name, bytes) in [("empty.onnx", &[][..]), ("cut.onnx", &MODEL[..MODEL.len() / 2]), ("no.png", b"text")] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    for (words, code, cause) in [
        ("--camera synthetic", 2, "--model"),
        ("--model model.onnx", 2, "--camera"),
        ("--model model.onnx --camera synthetic --bogus", 2, "--bogus"),
        ("--model model.onnx --camera synthetic --mean 1,2", 2, "one value or three"),
        ("--model model.onnx --camera synthetic --std 0", 2, "above zero"),
        ("--model model.onnx --camera synthetic --mean 0.485,0.456,0.406 --std 0.229", 2, "by 255"),
        ("--model model.onnx --camera synthetic --decoder ssd", 2, "model.onnx"),
        ("--model model.onnx --camera synthetic --labels no.png", 2, "4 classes, but no.png has 1"),
        ("--model model.onnx --camera synthetic rtsp://me:hunter2@host/a", 2, "rtsp://me:…@host"),
        ("--model rtsp://me:hunter2@host/a --camera synthetic", 1, "rtsp://me:…@host"),
        ("--model model.onnx --camera synthetic --dla 0", 2, "--dla"),
        ("--model model.onnx --camera . --annotate .", 2, "a camera's folder"),
        ("--model model.onnx --camera synthetic --label-score passenger=50", 2, "'passenger=50'"),
        ("--model model.onnx --camera 0", 1, "/dev/video0"),
        ("--model model.onnx --camera no.png", 1, "no.png"),
        ("--model absent.onnx --camera synthetic", 1, "absent.onnx"),
        ("--model empty.onnx --camera synthetic", 1, "empty.onnx"),
        ("--model cut.onnx --camera synthetic", 1, "cut.onnx"),
        ("--model no.png --camera synthetic", 1, "no.png"),
    ] {
        let message = fail(run_in(folder.path()).args(words.split(' ')), code);
        assert!(message.contains(cause), "{words}: {message}");
    }
}

/// Starts a live run, and calls `end` once it has reported. Gives what else came out.
fn end_a_live_run(end: impl FnOnce(Pid, &mut dyn Read) -> Vec<u8>) -> Vec<u8> {
    let folder = folder();
    let mut command = run_in(folder.path());
    command.args(["--model", "model.onnx", "--camera", "synthetic"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut results = BufReader::new(child.stdout.take().unwrap());
    assert!(results.read_line(&mut String::new()).unwrap() > 0);
    let rest = end(Pid::from_child(&child), &mut results);
    drop(results);
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !errors.contains("error"), "{}: {errors}", output.status);
    rest
}

#[test]
fn a_signal_ends_the_run_after_a_whole_line() {
    for signal in [Signal::INT, Signal::TERM] {
        let rest = end_a_live_run(|pid, results| {
            kill_process(pid, signal).unwrap();
            let mut rest = Vec::new();
            results.read_to_end(&mut rest).unwrap();
            rest
        });
        assert_eq!(json_lines(&rest).len(), rest.iter().filter(|&&byte| byte == b'\n').count());
    }
}

#[test]
fn a_camera_path_starts_at_the_settings_file() {
    let folder = folder();
    std::fs::create_dir(folder.path().join("etc")).unwrap();
    for camera in ["model.onnx", "name=door,source=model.onnx"] {
        std::fs::write(folder.path().join("etc/a.toml"), format!("camera = '{camera}'")).unwrap();
        let message = fail(run_in(folder.path()).args(["--model", "model.onnx", "--config", "etc/a.toml"]), 1);
        assert!(message.contains("cannot open the camera etc/model.onnx"), "{message}");
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    end_a_live_run(|_, _| Vec::new());
}

#[test]
fn bench_times_each_stage() {
    let output = succeed(jetlens().args(["bench", "--backend", "cpu", "--frames", "10", "--live", "0", "--json"]));
    let figures = &json_lines(&output.stdout)[0];
    assert_eq!(figures["picture"], "1920x1080 NV12");
    for stage in ["preprocess", "inference", "decode", "objects", "json", "total"] {
        assert!(figures["stages"][stage]["p50_ms"].as_f64().unwrap() > 0.0, "{stage}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn cutting_a_head_changes_no_result() {
    let detectors = ["yolo11n", "yolo26n"].map(|model| (model, "bottles"));
    let others = ["yolo11_seg", "yolo11_pose", "yolo11_obb"].map(|model| (model, "shapes_tall"));
    for (model, picture) in detectors.into_iter().chain(others) {
        let objects = |options: &[&str]| {
            let mut command = run_in(&data("."));
            command.args(["--model", &format!("models/{model}.onnx")]);
            command.args(["--camera", &format!("images/{picture}.png"), "--score", "0.01", "--max-objects", "30"]);
            let output = succeed(command.args(options).env("JETLENS_LOG", "jetlens=debug"));
            let was_cut = String::from_utf8_lossy(&output.stderr).contains("last convolutions");
            (was_cut, json_lines(&output.stdout)[0]["objects"].take())
        };
        let (was_cut_anyway, whole) = objects(&["--keep-head"]);
        // TensorRT-RTX gets joined levels.
        for target in ["11", "rtx"] {
            let (was_cut, cut) = objects(&["--target", target]);
            assert!(was_cut && !was_cut_anyway && cut[2].is_object(), "{model} for {target}: {cut}");
            assert!(agree(&cut, &whole, 0.0), "{model} for {target}: {cut}\n{whole}");
        }
    }
}

/// Whether two results differ by no more than the rounding of their scores and coordinates.
fn agree(ours: &Value, theirs: &Value, step: f64) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= step,
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b, step)),
        (Value::Object(a), Value::Object(b)) => {
            let step = |key: &str| if key == "score" { 0.0011 } else { 0.11 };
            a.keys().eq(b.keys()) && a.iter().all(|(key, value)| agree(value, &b[key], step(key)))
        }
        _ => ours == theirs,
    }
}
