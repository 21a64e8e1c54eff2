//! From one camera's tracks to what they do at its zones and lines. It never allocates after it is made.

use std::time::Duration;

use super::line::Approach;
use super::zone::{self, Whereabouts};
use super::{Field, PlaceSettings, Places, Sighting};
use crate::report::{Passage, PassageKind};
use crate::vision::tracker::{Track, Tracker};

/// A zone or a line, with a state for each of the tracker's slots.
struct Watch<State> {
    /// In the catalog's list.
    index: usize,
    settings: PlaceSettings,
    counts_class: Vec<bool>,
    states: Vec<State>,
}

impl<State: Clone + Default> Watch<State> {
    fn new((index, settings): (usize, &PlaceSettings), labels: &[String], tracker: &Tracker) -> Self {
        let counts_class = labels.iter().map(|label| settings.labels.is_empty() || settings.labels.contains(label));
        let states = vec![State::default(); tracker.capacity()];
        Self { index, settings: settings.clone(), counts_class: counts_class.collect(), states }
    }
}

#[derive(Clone, Copy)]
struct Stay {
    since: Duration,
    /// As it entered, so that its leaving has the same label.
    class_id: u32,
    has_dwelt: bool,
}

impl Stay {
    fn dwell_ms(&self, track: &Track) -> u32 {
        (track.seen_at - self.since).as_millis().try_into().unwrap_or(u32::MAX)
    }
}

/// What happened, and to which class.
type Act = Option<(PassageKind, u32)>;

impl Watch<Option<Stay>> {
    fn step(&mut self, track: &Track, field: Field) -> Act {
        let (zone, state) = (self.index, &mut self.states[track.slot]);
        if state.is_none() && !self.counts_class[track.class_id as usize] {
            return None;
        }
        let sighting = Sighting::new(track.bounds, self.settings.anchor, field);
        match (zone::locate(&self.settings.points, &sighting), &mut *state) {
            (Whereabouts::Away, _) => self.end(track),
            (Whereabouts::Near, None) => None,
            (Whereabouts::Inside, None) => {
                *state = Some(Stay { since: track.seen_at, class_id: track.class_id, has_dwelt: false });
                Some((PassageKind::Enter { zone }, track.class_id))
            }
            (_, Some(stay)) => {
                let dwell_ms = stay.dwell_ms(track);
                let is_due = self.settings.dwell.is_some_and(|seconds| dwell_ms as f32 >= 1000.0 * seconds);
                let is_first = is_due && !std::mem::replace(&mut stay.has_dwelt, true);
                is_first.then_some((PassageKind::Dwell { zone, dwell_ms }, stay.class_id))
            }
        }
    }

    fn end(&mut self, track: &Track) -> Act {
        let stay = self.states[track.slot].take()?;
        Some((PassageKind::Leave { zone: self.index, dwell_ms: stay.dwell_ms(track) }, stay.class_id))
    }
}

impl Watch<Approach> {
    fn step(&mut self, track: &Track, field: Field) -> Act {
        let (line, approach) = (&self.settings.points, &mut self.states[track.slot]);
        let sighting = |bounds| Sighting::new(bounds, self.settings.anchor, field);
        if track.begins_path {
            *approach = Approach::new(line, &sighting(track.origin));
        }
        let direction = approach.step(line, &sighting(track.bounds))?;
        self.counted(PassageKind::Cross { line: self.index, direction }, track)
    }

    fn end(&self, track: &Track) -> Act {
        self.counted(PassageKind::Cross { line: self.index, direction: self.states[track.slot].end()? }, track)
    }

    fn counted(&self, kind: PassageKind, track: &Track) -> Act {
        self.counts_class[track.class_id as usize].then_some((kind, track.class_id))
    }
}

pub struct Counter {
    zones: Vec<Watch<Option<Stay>>>,
    lines: Vec<Watch<Approach>>,
}

impl Counter {
    pub fn new(places: &Places, camera: usize, labels: &[String], tracker: &Tracker) -> Self {
        let [zones, lines] = places.of(camera);
        Self {
            zones: zones.map(|zone| Watch::new(zone, labels, tracker)).collect(),
            lines: lines.map(|line| Watch::new(line, labels, tracker)).collect(),
        }
    }

    /// Call it after each of the tracker's updates.
    pub fn update(&mut self, tracker: &Tracker, field: Field, mut pass: impl FnMut(Passage)) {
        let mut tell = |track: &Track, act: Act| passage(track, act).into_iter().for_each(&mut pass);
        for track in tracker.ended().iter().filter(|track| track.id.is_some()) {
            self.lines.iter().for_each(|line| tell(track, line.end(track)));
            self.zones.iter_mut().for_each(|zone| tell(track, zone.end(track)));
        }
        for track in tracker.tracks().iter().filter(|track| track.id.is_some() && track.misses == 0) {
            self.lines.iter_mut().for_each(|line| tell(track, line.step(track, field)));
            self.zones.iter_mut().for_each(|zone| tell(track, zone.step(track, field)));
        }
    }

    /// The crossings of objects that have vanished just past a line, for a recording that ends before their tracks do.
    pub fn last_crossings(&self, tracker: &Tracker) -> impl Iterator<Item = Passage> {
        let vanished = tracker.tracks().iter().filter(|track| track.misses > 0);
        vanished.flat_map(|track| self.lines.iter().filter_map(|line| passage(track, line.end(track))))
    }
}

fn passage(track: &Track, act: Act) -> Option<Passage> {
    let (kind, class_id) = act?;
    Some(Passage { kind, track: track.id?, class_id })
}
