//! Each camera's tracker, zones and lines.

use super::Analysed;
use crate::config::TrackingOptions;
use crate::report::{Catalog, FrameResult, Passage};
use crate::vision::tracker::Tracker;
use crate::vision::zones::{Counter, Field, Places};

pub struct Tracking {
    /// Empty while tracking is off.
    cameras: Vec<Watch>,
}

struct Watch {
    tracker: Tracker,
    counter: Counter,
    /// Which frame came last, without its objects.
    last: FrameResult<'static>,
}

impl Tracking {
    pub fn new(options: &TrackingOptions, places: &Places, catalog: &Catalog) -> Self {
        let cameras = (0..catalog.cameras.len()).filter(|_| options.is_on()).map(|camera| {
            let tracker = Tracker::new(catalog.max_objects, options.track_timeout);
            let counter = Counter::new(places, camera, &catalog.labels, &tracker);
            Watch { tracker, counter, last: FrameResult::default() }
        });
        Self { cameras: cameras.collect() }
    }

    /// Gives the frame's objects their tracks, and tells `pass` what those did. It does not allocate.
    pub fn update(&mut self, analysed: &mut Analysed, mut pass: impl FnMut(&FrameResult, Passage)) {
        let Some(Watch { tracker, counter, last }) = self.cameras.get_mut(analysed.slot.camera) else { return };
        tracker.update(analysed.slot.frame.source_time_us, &mut analysed.found.objects, &analysed.found.weak);
        let result = analysed.result();
        (last.camera, last.frame, last.captured) = (result.camera, result.frame, result.captured);
        counter.update(tracker, Field::of(&analysed.slot.placement), |passage| pass(&result, passage));
    }

    /// Tells `pass` of the crossings that the files' last frames left open.
    pub fn finish(&self, catalog: &Catalog, mut pass: impl FnMut(&FrameResult, Passage)) {
        for (watch, _) in self.cameras.iter().zip(&catalog.cameras).filter(|(_, camera)| !camera.live) {
            watch.counter.last_crossings(&watch.tracker).for_each(|passage| pass(&watch.last, passage));
        }
    }
}
