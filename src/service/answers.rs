//! What becomes of a frame's objects besides their report: tracks, zones and lines, pictures, and the page.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Context, Result};

use super::painter::Painter;
use super::pictures::Pictures;
use crate::camera::{Camera, View};
use crate::config::RunOptions;
use crate::pipeline::{Analysed, CameraStats, Stage, Stats, Tracking};
use crate::report::http::{Access, CameraProgress, Gallery, Listener, Progress, Server, Subject};
use crate::report::{Catalog, FrameResult, Hub};
use crate::usage_error;
use crate::vision::zones::Places;

/// What can be settled before the model is loaded, which may take minutes, so that wrong settings fail at once.
pub struct Prepared {
    places: Places,
    views: Vec<View>,
    listener: Option<Listener>,
}

/// Refuses what [`Prepared::new`] would, without taking the port or making the folder.
pub fn check(options: &RunOptions) -> Result<()> {
    let cameras = options.cameras.cameras()?;
    Places::new(&options.tracking, &cameras.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    check_folder(options)?;
    Access::new(&options.preview).map(drop)
}

fn check_folder(options: &RunOptions) -> Result<()> {
    let Some(folder) = &options.preview.annotate else { return Ok(()) };
    let mut sources = options.cameras.cameras().into_iter().flatten().map(|(_, camera)| camera.source);
    if folder.canonicalize().is_ok_and(|own| sources.any(|source| fs::canonicalize(source).is_ok_and(|it| it == own))) {
        usage_error!("--annotate {} is a camera's folder, which would then play the drawn pictures", folder.display());
    }
    let whole = std::path::absolute(folder)?;
    let existing = whole.ancestors().find(|path| path.exists()).unwrap_or(&whole);
    tempfile::tempfile_in(existing).map(drop).with_context(|| cannot_write(folder))
}

fn cannot_write(folder: &Path) -> String {
    format!("--annotate cannot write to the folder {}", folder.display())
}

impl Prepared {
    pub fn new(options: &RunOptions, cameras: &[Camera]) -> Result<Self> {
        let names: Vec<_> = cameras.iter().map(|camera| camera.name.as_str()).collect();
        let (places, listener) = (Places::new(&options.tracking, &names)?, Listener::bind(&options.preview)?);
        check_folder(options)?;
        if let Some(folder) = &options.preview.annotate {
            fs::create_dir_all(folder).with_context(|| cannot_write(folder))?;
        }
        Ok(Self { places, views: cameras.iter().map(|camera| camera.view).collect(), listener })
    }

    pub fn add_places(&self, catalog: Catalog) -> Catalog {
        let [zones, lines] = self.places.names();
        Catalog { zones, lines, ..catalog }
    }

    /// `engine` says in words what runs the model.
    pub fn start(self, options: &RunOptions, hub: &Arc<Hub>, stats: &Arc<Stats>, engine: String) -> Result<Answers> {
        let tracking = Tracking::new(&options.tracking, &self.places, hub.catalog());
        let gallery = Arc::new(Gallery::new(self.views.len()));
        let pictures = Pictures::start(Painter {
            hub: hub.clone(),
            gallery: gallery.clone(),
            folder: options.preview.annotate.clone(),
            places: self.places,
            cameras: self.views.into_iter().map(|view| (view, Default::default())).collect(),
        })?;
        let (name, watched) = (options.links.device_name(), stats.clone());
        let progress = Box::new(move || progress(&watched));
        let subject = Subject { name, engine, hub: hub.clone(), gallery, progress };
        let _server = self.listener.map(|listener| listener.serve(subject)).transpose()?;
        Ok(Answers { tracking, pictures, hub: hub.clone(), stats: stats.clone(), _server })
    }
}

fn progress(stats: &Stats) -> Progress {
    let camera = |stats: &CameraStats| CameraProgress {
        ended: stats.has_ended.load(Relaxed),
        results: stats.results.load(Relaxed),
        frames_dropped: stats.frames_dropped.load(Relaxed),
        candidates_dropped: stats.candidates_dropped.load(Relaxed),
        latency_us: stats.latency_us.load(Relaxed),
        stages_ns: Stage::ALL.iter().map(|&stage| (stage.name(), stats.time_ns(stage))).collect(),
    };
    Progress { heartbeats: stats.heartbeats.load(Relaxed), cameras: stats.cameras.iter().map(camera).collect() }
}

pub struct Answers {
    tracking: Tracking,
    pictures: Pictures,
    hub: Arc<Hub>,
    stats: Arc<Stats>,
    _server: Option<Server>,
}

impl Answers {
    /// Tracks a frame's objects, has the result published, and then copies the frame if a picture is wanted.
    pub fn give(&mut self, mut analysed: Analysed, publish: impl FnOnce(&FrameResult) -> Result<()>) -> Result<()> {
        let (stats, began) = (&self.stats.cameras[analysed.slot.camera], Instant::now());
        self.tracking.update(&mut analysed, |result, passage| self.hub.pass(result, passage));
        let (result, tracked) = (analysed.result(), Instant::now());
        publish(&result)?;
        self.pictures.offer(analysed.slot, &result)?;
        stats.add_time(Stage::Tracking, tracked - began);
        stats.add_time(Stage::Report, tracked.elapsed());
        Ok(())
    }

    /// Call it after the last frame, while the links still take events.
    pub fn close_counts(&self) {
        let catalog = self.hub.catalog();
        self.tracking.finish(catalog, |result, passage| self.hub.pass(result, passage));
        for (index, line) in catalog.lines.iter().enumerate() {
            let ([inward, outward], camera) = (self.hub.crossings(index), &catalog.cameras[line.camera].name);
            log::info!("{camera}: line {:?} has counted {inward} in and {outward} out", line.name);
        }
    }

    pub fn finish(self) -> Result<()> {
        self.pictures.finish()
    }
}
