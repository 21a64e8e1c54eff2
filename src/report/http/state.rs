//! The figures that the page and the metrics show. Sums run from the start, so a reader takes rates over any time.

use std::sync::Arc;

use serde::Serialize;

use super::{Gallery, LabelCount};
use crate::report::{Hub, Place};

#[derive(Clone, Debug, Serialize)]
pub struct CameraProgress {
    pub ended: bool,
    pub results: u64,
    pub frames_dropped: u64,
    pub candidates_dropped: u64,
    /// Summed over the results, as is the time of each stage.
    pub latency_us: u64,
    pub stages_ns: Vec<(&'static str, u64)>,
}

/// The frame path's running totals.
pub struct Progress {
    pub heartbeats: u64,
    pub cameras: Vec<CameraProgress>,
}

/// What the server tells of.
pub struct Subject {
    /// The device's.
    pub name: String,
    /// What runs the model, in words.
    pub engine: String,
    pub hub: Arc<Hub>,
    pub gallery: Arc<Gallery>,
    pub progress: Box<dyn Fn() -> Progress + Send + Sync>,
}

#[derive(Serialize)]
pub(super) struct State<'a> {
    name: &'a str,
    engine: &'a str,
    version: &'a str,
    pub uptime_ms: u64,
    pub cameras: Vec<CameraState<'a>>,
}

#[derive(Serialize)]
pub(super) struct CameraState<'a> {
    pub name: &'a str,
    pub online: bool,
    pub paused: bool,
    #[serde(flatten)]
    pub progress: CameraProgress,
    pub pictures: u64,
    /// In the last picture that a viewer got.
    counts: Vec<LabelCount>,
    /// Each with its occupancy.
    pub zones: Vec<(&'a str, u32)>,
    /// Each with its totals in and out.
    pub lines: Vec<(&'a str, [u64; 2])>,
}

impl Subject {
    pub(super) fn state(&self) -> State<'_> {
        let (hub, catalog) = (&self.hub, &self.hub.catalog);
        let camera = |(camera, progress)| {
            let (pictures, counts) = self.gallery.shown(camera);
            CameraState {
                name: &catalog.cameras[camera].name,
                online: hub.is_up(camera),
                paused: hub.is_paused(camera),
                progress,
                pictures,
                counts,
                zones: tally(&catalog.zones, camera, |zone| hub.occupancy(zone)),
                lines: tally(&catalog.lines, camera, |line| hub.crossings(line)),
            }
        };
        State {
            name: &self.name,
            engine: &self.engine,
            version: env!("CARGO_PKG_VERSION"),
            uptime_ms: hub.started.elapsed().as_millis() as u64,
            cameras: (self.progress)().cameras.into_iter().enumerate().map(camera).collect(),
        }
    }
}

fn tally<T>(places: &[Place], camera: usize, count: impl Fn(usize) -> T) -> Vec<(&str, T)> {
    let own = places.iter().enumerate().filter(|(_, place)| place.camera == camera);
    own.map(|(index, place)| (place.name.as_str(), count(index))).collect()
}
