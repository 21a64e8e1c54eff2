//! Keys, pruning, export and import, and the store's format.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::common::{data, fail, json_lines, succeed};
use crate::models::{self, FLOAT, Onnx, SHAPE};
use crate::rig::{BUILDING, Rig, assert_builds_nothing, assert_says, log};

/// An entry, an approval and a cache as the first release wrote them, with words as content. Never rewrite it.
const FORMAT_1: &[u8] = include_bytes!("format-1.export");

#[test]
#[ignore = "needs TensorRT-RTX"]
fn the_same_content_builds_once_whatever_its_path() {
    let rig = Rig::new();
    let odd_name = rig.path(OsStr::from_bytes(b"caf\xe9 copy.onnx"));
    std::fs::copy(rig.path("model.onnx"), &odd_name).unwrap();
    assert_says(&log(rig.jetlens("build").arg(&odd_name)), &[BUILDING]);
    assert_builds_nothing(&mut rig.build());
    assert_builds_nothing(rig.jetlens("build").arg(rig.path("model.onnx")).current_dir("/"));
    assert_eq!(rig.engines().len(), 1);
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn a_changed_key_builds_again_and_says_what_changed() {
    let rig = Rig::new();
    log(&mut rig.build());
    assert_says(&log(rig.build().args(["--precision", "fp32"])), &["the precision changed from auto to fp32"]);
    assert_says(&log(rig.build().args(["--max-batch", "4"])), &["since the batch changed from 1 to 4"]);
    assert_eq!(rig.engines()[0]["entry"]["batches"], serde_json::json!([1, 2, 4]));
    rig.write("model.onnx", models::scaling(3.0));
    assert_says(&log(&mut rig.build()), &["since the model changed"]);
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn external_weights_are_part_of_the_key() {
    let rig = Rig::new();
    let model = Onnx::new(FLOAT, &SHAPE).external("gain", &[1], "weights.bin").node("Mul", &["x", "gain"], "y");
    rig.write("model.onnx", model.bytes());
    for gain in [2f32, 3.0] {
        rig.write("weights.bin", gain.to_le_bytes());
        assert_says(&log(&mut rig.build()), &[BUILDING]);
    }
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn settings_choose_the_engine_and_the_store() {
    let rig = Rig::new();
    let settings = "model = 'model.onnx'\ncamera = ['synthetic', 'synthetic']\nstate-dir = 'elsewhere'\nscore = 0.5";
    rig.write("service.toml", settings);
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/models/builtin.onnx"), rig.path("model.onnx")).unwrap();
    log(&mut rig.jetlens("build --config service.toml"));
    assert_builds_nothing(&mut rig.jetlens("build model.onnx --max-batch 2 --state-dir elsewhere"));
    let listed = succeed(&mut rig.bare("engines list --config service.toml")).stdout;
    assert_says(&String::from_utf8_lossy(&listed), &["model.onnx", "up to 2 frames"]);
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn pruning_keeps_the_newest_and_the_last_that_served() {
    let rig = Rig::new();
    let build = |gain, limit: &str| {
        rig.write("model.onnx", models::scaling(gain));
        log(rig.build().args(["--store-limit", limit]));
        rig.engines()[0]["id"].as_str().unwrap().to_owned()
    };
    let ids = || rig.engines().iter().map(|engine| engine["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let store = rig.store();
    let served = build(2.0, "100");
    store.mark_served(&store.entry(&served).unwrap().unwrap());
    build(3.0, "100");
    assert_eq!(ids().len(), 2);
    rig.write("state/engines/notes.txt", "the user's own");

    let newest = build(4.0, "0");
    assert_eq!(ids(), [newest, served.clone()]);
    assert_says(&log(&mut rig.bare("engines prune")), &["removed: 0"]);
    assert_says(&log(&mut rig.bare("engines prune --all")), &["removed: 1"]);
    assert_eq!(ids(), [served]);
    assert!(rig.path("state/engines/notes.txt").exists());
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn one_board_builds_for_another() {
    let (builder, other) = (Rig::new(), Rig::new());
    // The engine for the plain plan is the newer one.
    builder.write("names", "cat\ndog");
    log(builder.build().args(["--output", "plain.engine", "--labels", "names"]));
    assert_says(&std::fs::read_to_string(builder.path("plain.engine.json")).unwrap(), &["cat", "dog"]);
    let store = builder.store();
    let (entry, platform, cache) = (store.find("model.onnx").unwrap(), "a".repeat(32), "b".repeat(32));
    store.keep_cache(&cache, b"kernels");
    store.approve(&entry, (&platform, "Orin"), &[b"compiled"], vec![cache.clone()]).unwrap();

    log(builder.bare("engines export model.onnx").arg(other.path("fleet")));
    log(&mut other.bare("engines import fleet"));
    assert_builds_nothing(&mut other.build());
    let store = other.store();
    let approval = store.approval(&store.find(&entry.short_id()).unwrap(), &platform).unwrap();
    assert_eq!(approval.runtime_caches().collect::<Vec<_>>(), [b"compiled"]);
    assert_eq!(store.cache(&cache).unwrap(), b"kernels");
}

/// Its outputs fit two families, and it names no class.
fn with_yolox() -> Rig {
    let rig = Rig::new();
    std::fs::copy(data("models/yolox_nano.onnx"), rig.path("model.onnx")).unwrap();
    rig
}

#[test]
#[ignore = "needs TensorRT-RTX and the test data"]
fn an_export_brings_its_labels_and_decoder() {
    let (builder, other) = (with_yolox(), with_yolox());
    let build = "build model.onnx --decoder yolox --resize top-left --mean 0.1,0,0 --precision fp16 --max-batch 2";
    log(&mut builder.jetlens(build));
    let names: Vec<_> = (0..80).map(|class| format!("thing \"{class}\"")).collect();
    builder.write("names", names.join("\r\n"));
    assert_builds_nothing(builder.jetlens(build).args(["--labels", "names"]));
    log(builder.bare("engines export model.onnx").arg(other.path("fleet")));
    drop(builder);

    other.write("fleet.toml", succeed(&mut other.bare("engines import fleet")).stdout);
    assert_builds_nothing(&mut other.jetlens("build model.onnx --config fleet.toml"));
    log(&mut other.bare("engines prune --all"));
    let described = &json_lines(&succeed(&mut other.bare("inspect model.onnx --json --config fleet.toml")).stdout)[0];
    assert_eq!((&described["decoder"], &described["labels"]), (&"yolox".into(), &names.into()));
}

#[test]
#[ignore = "needs TensorRT-RTX and the test data"]
fn a_model_that_a_service_cannot_read_is_refused_before_its_build() {
    let rig = with_yolox();
    let mut for_a_service = rig.jetlens("build model.onnx --camera synthetic");
    assert_says(&fail(&mut for_a_service, 2), &["model.onnx", "--decoder yolox"]);
    rig.write("names", "cat\ndog\n");
    assert_says(&fail(for_a_service.args(["--decoder", "yolox", "--labels", "names"]), 2), &["names has 2 labels"]);
    assert!(rig.engines().is_empty());
    assert_says(&log(&mut rig.build()), &["`jetlens run` will refuse it", "--decoder yolox", BUILDING]);
}

#[test]
fn an_entry_of_format_1_still_opens() {
    let rig = Rig::new();
    rig.write("old", FORMAT_1);
    log(&mut rig.bare("engines import old"));
    let entry = rig.store().find("model.onnx").unwrap();
    assert_eq!(entry.header.to_string(), "TensorRT-RTX 1.6.1.120, fp16");
    assert_eq!(entry.header.signature.outputs[0].ty.shape, SHAPE);
    assert_eq!(entry.plans().collect::<Vec<_>>(), [b"vtrt plan"]);
    let approval = rig.store().approval(&entry, &"f".repeat(32)).unwrap();
    assert_eq!(approval.runtime_caches().collect::<Vec<_>>(), [b"compiled"]);
    assert_eq!(rig.store().cache(&approval.header.caches[0]).unwrap(), b"kernels");
    assert_eq!(rig.engines()[0]["id"], entry.id());
}

#[test]
fn an_approval_holds_for_one_platform_and_one_build() {
    let rig = Rig::new();
    rig.write("old", FORMAT_1);
    let store = rig.store();
    let (entry, platform) = (store.import(&rig.path("old")).unwrap(), "a".repeat(32));
    store.approve(&entry, (&platform, "Orin"), &[], Vec::new()).unwrap();
    assert!(store.approval(&entry, &platform).is_some());
    assert!(store.approval(&entry, &"b".repeat(32)).is_none());
    let rebuilt = store.write_entry(&entry.header, &[b"another plan"]).unwrap();
    assert!(store.approval(&rebuilt, &platform).is_none());
}

#[test]
fn an_export_replaces_only_an_export() {
    let rig = Rig::new();
    rig.write("fleet", FORMAT_1);
    log(&mut rig.bare("engines import fleet"));
    let id = rig.engines()[0]["id"].as_str().unwrap().to_owned();
    log(&mut rig.bare(&format!("engines export {id} fleet")));
    assert_says(&fail(&mut rig.bare(&format!("engines export {id} model.onnx")), 2), &["model.onnx exists"]);
    assert_eq!(std::fs::read(rig.path("model.onnx")).unwrap(), crate::models::scaling(2.0));
}

#[test]
fn what_is_no_export_is_refused_and_changes_nothing() {
    let rig = Rig::new();
    rig.write("cut", &FORMAT_1[..FORMAT_1.len() - 1]);
    rig.write("empty", "");
    for file in ["cut", "empty", "model.onnx", "missing", "."] {
        assert_says(&fail(rig.bare("engines import").arg(file), 1), &[file, "no exported engine"]);
    }
    assert!(!rig.path("state").exists());
    assert_says(&fail(&mut rig.bare("engines export nothing file"), 2), &["no engine `nothing`"]);
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn an_export_by_name_takes_the_engine_that_was_last_asked_for() {
    let rig = Rig::new();
    for precision in ["fp16", "fp32", "fp16"] {
        log(rig.build().args(["--precision", precision]));
    }
    assert_eq!(rig.store().find("model.onnx").unwrap().header.step.to_string(), "fp16");
}

#[test]
#[ignore = "needs TensorRT-RTX"]
fn a_plain_plan_does_not_push_out_the_engine_for_run() {
    let rig = Rig::new();
    log(&mut rig.jetlens("build model.onnx --store-limit 0 --output plain.engine"));
    assert!(rig.path("plain.engine").metadata().unwrap().len() > 1000);
    assert_builds_nothing(&mut rig.build());
}
