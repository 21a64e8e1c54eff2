//! Several cameras in one engine's batches.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use jetlens::config::{Backend, PrecisionChoice, RunOptions};
use jetlens::engine::Model;
use jetlens::pipeline::{Analyser, Run, Stats};
use jetlens::report::Object;

use crate::common::{data, is_alone, succeed};
use crate::support::open;
use crate::video::VIDEOS;

/// Each camera's objects by frame, and how many frames were in each batch.
fn play(clips: &[PathBuf], options: &RunOptions) -> (Vec<Vec<Vec<Object>>>, Vec<usize>) {
    let (model, request) = (Model::File(data("models/yolo11n.onnx")), options.load_request(clips.len()).unwrap());
    let mut analyser = Analyser::load(&model, options, &request).unwrap();
    let (mut found, mut batches) = (vec![Vec::new(); clips.len()], BTreeMap::<Instant, usize>::new());
    let run = Run { stop: &AtomicBool::new(false), most_results: None, stats: &Stats::new(clips.len()), hub: None };
    run.go(&mut analyser, clips.iter().map(|clip| open(clip).unwrap()).collect(), |analysed| {
        found[analysed.slot.camera].push(analysed.found.objects.clone());
        *batches.entry(analysed.on_device[0]).or_default() += 1;
        Ok(())
    })
    .unwrap();
    (found, batches.into_values().collect())
}

/// Each batch size has kernels of its own, which round differently.
fn are_twins(one: &Object, other: &Object) -> bool {
    let mut sides = one.bounds.unwrap().into_iter().zip(other.bounds.unwrap());
    one.class_id == other.class_id && (one.score - other.score).abs() < 1e-3 && sides.all(|(a, b)| (a - b).abs() < 0.1)
}

#[test]
#[ignore = "needs a GPU, the test data and Python with OpenCV"]
fn gpu_three_videos_in_batches_each_give_the_results_that_they_give_alone() {
    if !is_alone(&[]) {
        return;
    }
    let (folder, mut options) = (tempfile::tempdir().unwrap(), RunOptions::default());
    let clips = VIDEOS.map(|name| {
        let (script, clip) = (include_str!("video_to_y4m.py"), folder.path().join(name).with_extension("y4m"));
        succeed(Command::new("python3").args(["-c", script]).arg(data("videos").join(name)).arg(&clip));
        clip
    });
    let model = &mut options.model_options;
    (model.backend, model.precision) = (Backend::Tensorrt, PrecisionChoice::Fp32);
    model.store.state_dir = Some(folder.path().join("state"));
    let (together, batches) = play(&clips, &options);
    assert!(batches.iter().filter(|&&frames| frames == 3).count() > 30, "{batches:?}");
    for (clip, together) in clips.iter().zip(together) {
        let alone = play(std::slice::from_ref(clip), &options).0.remove(0);
        assert!(alone.len() == together.len() && alone.iter().flatten().count() > 5, "{clip:?}");
        for (these, those) in alone.iter().zip(&together).flat_map(|(a, b)| [(a, b), (b, a)]) {
            let mut sure = these.iter().filter(|object| object.score > options.filter.score + 1e-3);
            assert!(sure.all(|one| those.iter().any(|other| are_twins(one, other))), "{these:?}, {those:?}");
        }
    }
}
