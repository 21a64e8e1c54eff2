//! Counts against the synthetic scene's own, with frames dropped.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use jetlens::camera::synthetic::{CLASSES, FRAMES_PER_SECOND, Pace, Scene, SyntheticCamera};
use jetlens::camera::{Camera, Capture, FrameBuffer, FrameLayout, PixelFormat, Source};
use jetlens::engine::Model;
use jetlens::pipeline::{Analyser, Run, Stats, Tracking};
use jetlens::report::{Direction, Object, Passage, PassageKind};
use jetlens::service;
use jetlens::vision::zones::{Counter, Field, Places};

use crate::{dice, options, tracker};

const SIZE: [u32; 2] = [640, 360];
/// A line up the middle of the picture, and a zone over the road and the river.
const LINE_X: f32 = 0.5;
const ZONE: [f32; 3] = [0.3, 0.6, 0.55];
const FLAGS: [&str; 2] = [
    "--line=name='middle', points=[[0.5,1], [0.5,0]]",
    "--zone=name='bridge', points=[[0.3,0.55], [0.6,0.55], [0.6,1], [0.3,1]]",
];

/// How often each class did each thing.
type Counts = BTreeMap<(&'static str, u32), u32>;

/// The counts up to the first frame from `least` on that nothing happens near, where a delay cannot matter.
fn truth(scene: Scene, least: u64) -> (u64, Counts) {
    const QUIET_BEFORE: u64 = 20;
    const QUIET_AFTER: u64 = 3;
    let (mut counts, mut before, mut last_change) = (Counts::new(), BTreeMap::new(), 0);
    for frame in 0.. {
        for object in scene.truth(frame, 1, 1) {
            let (x, y) = ((object.bounds[0] + object.bounds[2]) / 2.0, object.bounds[3]);
            let now = (x > LINE_X, (ZONE[0]..ZONE[1]).contains(&x) && y > ZONE[2]);
            let (was_right, was_inside) = before.insert(object.id, now).unwrap_or((now.0, false));
            let crossing = (was_right != now.0).then_some(if now.0 { "in" } else { "out" });
            let visit = (was_inside != now.1).then_some(if now.1 { "enter" } else { "leave" });
            for what in crossing.into_iter().chain(visit) {
                *counts.entry((what, object.class_id)).or_default() += 1;
                last_change = frame;
            }
        }
        if frame >= least.max(last_change + QUIET_BEFORE) + QUIET_AFTER {
            return (frame - QUIET_AFTER, counts);
        }
    }
    unreachable!()
}

fn count(counts: &mut Counts, passage: Passage) {
    let what = match passage.kind {
        PassageKind::Cross { direction: Direction::In, .. } => "in",
        PassageKind::Cross { direction: Direction::Out, .. } => "out",
        PassageKind::Enter { .. } => "enter",
        PassageKind::Leave { .. } => "leave",
        PassageKind::Dwell { .. } => "dwell",
    };
    *counts.entry((what, passage.class_id)).or_default() += 1;
}

#[test]
fn jittering_boxes_give_the_true_counts_whatever_is_dropped() {
    let places = Places::new(&options(&FLAGS).tracking, &["cam0"]).unwrap();
    for (seed, dropped) in (0..6).zip([0.0, 0.33, 0.33, 0.33, 0.5, 0.66]) {
        let (scene, mut roll, mut tracker, mut counts) =
            (Scene::new(seed), dice(seed), tracker::tracker(), Counts::new());
        let mut counter = Counter::new(&places, 0, &CLASSES.map(String::from), &tracker);
        let (frames, expected) = truth(scene, 3600);
        for frame in 0..frames {
            if frame > 0 && roll() < dropped {
                continue;
            }
            let detect = |real: jetlens::camera::synthetic::TrueObject| {
                let bounds = Some(real.bounds.map(|edge| edge + 4.0 * roll() - 2.0));
                Object { class_id: real.class_id, score: 0.8, bounds, ..Object::default() }
            };
            let visible = scene.truth(frame, SIZE[0], SIZE[1]).filter(|real| real.visible > 0.3);
            let mut objects: Vec<_> = visible.map(detect).collect();
            tracker.update((frame as f64 * 1e6 / FRAMES_PER_SECOND) as u64, &mut objects, &[]);
            counter.update(&tracker, Field::whole(SIZE), |passage| count(&mut counts, passage));
        }
        assert!(expected.values().sum::<u32>() > 200, "{expected:?}");
        assert_eq!(counts, expected, "seed {seed}");
    }
}

struct Dropping<Roll>(SyntheticCamera, f32, Roll);

impl<Roll: FnMut() -> f32 + Send> Source for Dropping<Roll> {
    fn is_live(&self) -> bool {
        false
    }

    fn read(&mut self, buffer: &mut dyn FrameBuffer) -> Result<Capture> {
        Ok(match self.0.read(buffer)? {
            Capture::Frame(_) if (self.2)() < self.1 => Capture::Idle,
            other => other,
        })
    }
}

#[test]
fn the_built_in_model_gives_the_true_counts_also_with_a_third_of_the_frames_dropped() {
    let (options, scene) = (options(&FLAGS), Scene::new(0));
    let (frames, expected) = truth(scene, 900);
    let camera = |name: &str, dropped| {
        let layout = FrameLayout::packed(PixelFormat::Nv12, SIZE[0], SIZE[1]);
        Camera::new(name, Dropping(SyntheticCamera::new(scene, layout, Pace::Unpaced { frames }), dropped, dice(7)))
    };
    for dropped in [0.0, 1.0 / 3.0] {
        let cameras = vec![camera("cam0", dropped)];
        let mut analyser = Analyser::load(&Model::built_in(), &options, &options.load_request(1).unwrap()).unwrap();
        let (places, catalog) =
            (Places::new(&options.tracking, &["cam0"]), service::catalog(&analyser, &cameras, &options));
        let mut tracking = Tracking::new(&options.tracking, &places.unwrap(), &catalog);
        let (mut counts, mut results) = (Counts::new(), 0.0);
        let run = Run { stop: &AtomicBool::new(false), most_results: None, stats: &Stats::new(1), hub: None };
        run.go(&mut analyser, cameras, |mut analysed| {
            results += 1.0;
            tracking.update(&mut analysed, |_, passage| count(&mut counts, passage));
            Ok(())
        })
        .unwrap();
        println!("{results} of {frames} frames: {} passages, {counts:?}", counts.values().sum::<u32>());
        assert!((results / frames as f32 + dropped - 1.0).abs() < 0.05 && expected.values().sum::<u32>() > 50);
        assert_eq!(counts, expected);
    }
}
