//! The main job: cameras, the pipeline and the links, put together.

mod answers;
mod check;
mod demo;
mod health;
mod painter;
mod pictures;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
pub use check::check;
pub use demo::demo;
use health::Health;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::board::{Board, systemd};
use crate::camera::Camera;
use crate::config::RunOptions;
use crate::engine::{Interrupted, Model};
use crate::limits::MAX_CANDIDATES;
use crate::pipeline::{Analyser, Run, Stats};
use crate::report::{CameraInfo, Catalog, FrameResult, Reporter};

/// The names and sizes that the links need.
pub fn catalog(analyser: &Analyser, cameras: &[Camera], options: &RunOptions) -> Catalog {
    let info = |camera: &Camera| CameraInfo { name: camera.name.clone(), live: camera.source.is_live() };
    Catalog {
        cameras: cameras.iter().map(info).collect(),
        labels: analyser.vision.labels.clone(),
        max_objects: analyser.vision.max_objects(&options.filter),
        keypoints_per_object: analyser.vision.keypoints_per_object(),
        outline_points: analyser.vision.outline_points(),
        ..Catalog::default()
    }
}

/// Serves until the cameras end, `--frames` is reached or a signal comes. `observe` sees each result too.
pub fn run(
    model: &Model,
    cameras: Vec<Camera>,
    options: &RunOptions,
    mut observe: impl FnMut(&FrameResult),
) -> Result<()> {
    check::check_source(model, &options.model_options)?;
    let prepared = answers::Prepared::new(options, &cameras)?;
    let request = options.load_request(cameras.len())?;
    let stop = request.stop.clone();
    for signal in [SIGINT, SIGTERM].into_iter().chain(minds_hangup().then_some(SIGHUP)) {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let links = Board::of(&options.model_options).links(&options.links)?;
    systemd::show(&format!("loading {model}"));
    let mut analyser = match Analyser::load(model, options, &request) {
        Err(error) if error.is::<Interrupted>() => return Ok(()),
        loaded => loaded?,
    };
    let catalog = prepared.add_places(catalog(&analyser, &cameras, options));
    let mut reporter = Reporter::start(&links, catalog.clone(), &options.model_options.state_dir()?, stop.clone())?;
    let stats = Arc::new(Stats::new(cameras.len()));
    let hub = reporter.hub();
    let run = Run { stop: &stop, most_results: options.frames, stats: &stats, hub: Some(&hub) };
    let mut answers = prepared.start(options, &hub, &stats, analyser.description.clone())?;
    let served = std::thread::scope(|scope| {
        let ((_serving, end), hub) = (crossbeam_channel::bounded(0), &hub);
        let health = Health::new(&stats, &catalog, &analyser.description, options);
        scope.spawn(move || health.watch(hub, &end));
        run.go(&mut analyser, cameras, |analysed| {
            answers.give(analysed, |result| {
                observe(result);
                reporter.publish(result)
            })
        })
    });
    answers.close_counts();
    served.and(reporter.finish()).and(answers.finish())?;
    log_losses(&catalog, &stats);
    Ok(())
}

/// Under `nohup` it does not.
fn minds_hangup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction != libc::SIG_IGN
    }
}

fn log_losses(catalog: &Catalog, stats: &Stats) {
    for (CameraInfo { name, live }, stats) in catalog.cameras.iter().zip(&stats.cameras) {
        let (frames, candidates) = (stats.frames_dropped.load(Relaxed), stats.candidates_dropped.load(Relaxed));
        if *live && frames > 0 {
            log::info!("{name}: {} results, {frames} frames dropped", stats.results.load(Relaxed));
        }
        if candidates > 0 {
            log::warn!("{name}: {candidates} candidates overflowed; each frame kept its best {MAX_CANDIDATES}");
        }
    }
}
