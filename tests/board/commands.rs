//! `check`, `doctor` and the package's scripts, as users call them.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::common::{fail, jetlens, json_lines, succeed};
use crate::trees::tree;

pub const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/models/builtin.onnx");
const SHIPPED: &str = include_str!("../../boards/package/jetlens.toml");

fn with_settings(command: &str, settings: &str, judge: impl FnOnce(&mut Command)) {
    let folder = tree(&[("jetlens.toml", settings)]);
    judge(jetlens().args([command, "--backend", "cpu", "--config"]).arg(folder.path().join("jetlens.toml")));
}

fn sound(more: &str) -> String {
    format!("model = {MODEL:?}\ncamera = 'synthetic'\n{more}")
}

#[test]
fn the_shipped_settings_are_sound_and_their_examples_are_real_keys() {
    let shipped = SHIPPED.replace("/usr/share/jetlens/demo.onnx", MODEL);
    with_settings("check", &shipped, |check| _ = succeed(check));
    let help = String::from_utf8(succeed(jetlens().args(["run", "--help"])).stdout).unwrap();
    let examples = SHIPPED.lines().take_while(|line| !line.starts_with("#[")).filter(|line| !line.starts_with("# "));
    for (key, _) in examples.filter_map(|line| line.strip_prefix('#')?.split_once(" = ")) {
        assert!(help.contains(&format!("--{key}")), "{key}");
    }
}

#[test]
fn check_refuses_what_run_would() {
    for (settings, code, cause) in [
        (sound("scor = 1"), 2, "did you mean `score`"),
        (sound("only = ['unicorn']"), 2, "no label `unicorn`"),
        (sound("mqtt = 'localhost'"), 2, "mqtt://HOST:PORT"),
        (sound("serial = '/dev/null'"), 2, "not a serial port"),
        (sound("serial = 'header'\nboard = 'thor'"), 2, "name the device"),
        (sound("dla = 0\nboard = 'orin-nano'"), 2, "has no DLA"),
        (sound("dla = 2\nboard = 'agx-orin'"), 2, "cores 0 to 1"),
        (sound("annotate = '/proc/pictures'"), 1, "--annotate cannot write"),
        (sound("annotate = '~/pictures'"), 2, "write the whole path"),
        (sound("min-size = 9\nmax-size = 8"), 2, "--min-size is above"),
        (sound("only = 'bus'\nline = [{name = 'a', labels = ['car'], points = [[0, 0], [1, 1]]}]"), 2, "leaves out"),
        (sound("source = '/dev/video0'"), 2, "a camera is --camera"),
        (sound("precision = 'int8'"), 1, "calibration"),
        (sound("precision = 'int8'\ncalibration = 'nowhere'"), 1, "nowhere"),
        (sound("dla = 0\nboard = 'agx-orin'"), 2, "runs on the CPU"),
        (sound("serial = 'jetlens.toml'"), 2, "/jetlens.toml: it is not a serial port"),
        (sound("board = 'pi'"), 2, "orin-nx"),
        (sound("").replace("synthetic", "missing.y4m"), 1, "missing.y4m"),
        (sound("").replace(MODEL, "missing.onnx"), 1, "missing.onnx"),
        (sound("").replace(MODEL, "missing.engine"), 1, "missing.engine"),
    ] {
        with_settings("check", &settings, |check| {
            let message = fail(check, code);
            assert!(message.contains(cause), "{settings}: {message}");
        });
    }
}

fn faults(doctor: &mut Command) -> Vec<(String, String)> {
    let output = doctor.arg("--json").output().unwrap();
    let report = json_lines(&output.stdout).remove(0);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let faults = report["findings"].as_array().unwrap().iter().filter(|finding| finding["state"] == "fault");
    let faults: Vec<_> = faults.map(|finding| (text(&finding["topic"]), text(&finding["detail"]))).collect();
    assert_eq!((output.status.success(), &report["ok"]), (faults.is_empty(), &Value::Bool(faults.is_empty())));
    faults
}

#[test]
fn doctor_finds_what_the_settings_need_and_lack() {
    with_settings("doctor", &sound(""), |doctor| assert_eq!(faults(doctor), []));
    // A server that hangs up on every client is no broker.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let more = format!("mqtt = 'mqtt://{}'\nserial = '/dev/ttyMISSING'", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().for_each(drop));
    with_settings("doctor", &sound(&more).replace("synthetic", "/dev/video999"), |doctor| {
        let topics: Vec<_> = faults(doctor).into_iter().map(|(topic, _)| topic).collect();
        assert_eq!(topics, ["camera", "serial", "broker"]);
    });
}

#[test]
#[ignore = "needs GStreamer"]
fn doctor_tries_a_network_camera() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("rtsp://admin:hunter2@{}/stream", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().for_each(drop));
    with_settings("doctor", &sound("").replace("synthetic", &url), |doctor| {
        let [(topic, detail)] = &faults(doctor)[..] else { panic!("one fault is expected") };
        assert!(topic == "camera" && detail.starts_with("cam0") && !detail.contains("hunter2"), "{detail}");
    });
}

#[test]
fn doctor_gives_the_loaders_reason() {
    let folder = tree(&[("libnvinfer.so.10", "cut"), ("libcuda.so.1", "cut"), ("empty.toml", "")]);
    let mut doctor = jetlens();
    doctor.args(["doctor", "--config"]).arg(folder.path().join("empty.toml")).env("LD_LIBRARY_PATH", folder.path());
    let report = String::from_utf8(doctor.output().unwrap().stdout).unwrap();
    for library in ["libnvinfer.so.10", "libcuda.so.1"] {
        assert!(report.contains(&format!("{library}: file too short")), "{report}");
    }
}

#[test]
#[ignore = "needs root, or user namespaces"]
fn root_takes_no_engine_from_a_folder_that_others_can_write() {
    let state = tree(&[("engines/locks/00", "")]);
    let engines = || {
        let mut command = Command::new("unshare");
        command.arg("--map-root-user").arg(crate::common::binary()).args(["engines", "--state-dir"]).arg(state.path());
        command
    };
    let set_mode = |name, mode| std::fs::set_permissions(state.path().join(name), PermissionsExt::from_mode(mode));
    for (state_mode, store_mode, is_safe) in [
        (0o755, 0o755, true),
        (0o1777, 0o755, true),
        (0o777, 0o755, false),
        (0o755, 0o775, false),
        (0o755, 0o1777, false),
    ] {
        set_mode("", state_mode).and(set_mode("engines", store_mode)).unwrap();
        if is_safe {
            succeed(&mut engines());
        } else {
            assert!(fail(&mut engines(), 2).contains("sudo -u jetlens"));
        }
    }
}

#[test]
fn packaging_for_a_jetpack_names_the_headers_that_it_lacks() {
    let eight = tree(&[("usr/include/aarch64-linux-gnu/NvInferVersion.h", "#define NV_TENSORRT_MAJOR 8 //!< Major\n")]);
    let package = |jetpack| {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/package"));
        command.args(["--jetpack", jetpack, "--headers"]).arg(eight.path()).env("CARGO_TARGET_DIR", eight.path());
        fail(&mut command, 1)
    };
    assert!(package("4.5.1").contains("TensorRT 7: copy /usr/include/aarch64-linux-gnu"));
    assert!(package("3.3").contains("4.4 to 7"));
}
