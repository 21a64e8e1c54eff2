//! Zones and lines, on a picture of 1000 by 1000 pixels at ten frames a second.

use jetlens::camera::View;
use jetlens::report::Direction::{In, Out};
use jetlens::report::PassageKind::{self, Cross, Dwell, Enter, Leave};
use jetlens::report::{Direction, Object};
use jetlens::vision::zones::{Counter, Field, Places};
use jetlens::vision::{Fit, Placement, Resize};

use crate::tracker::{at, tracker};
use crate::{dice, options};

const DOOR: &str = "--line=name='door', points=[[0.3,0.5], [0.7,0.5]]";
const BAY: &str = "--zone=name='bay', points=[[0.3,0.5], [0.7,0.5], [0.7,1], [0.3,1]]";

/// Plays one object, and then nothing until its track has ended.
fn passages(flags: &[&str], path: impl IntoIterator<Item = Object>) -> Vec<PassageKind> {
    passages_around_an_outage(flags, path.into_iter().map(Some), u64::MAX)
}

/// The same, with an hour before the frame `resumed`.
fn passages_around_an_outage(
    flags: &[&str],
    path: impl IntoIterator<Item = Option<Object>>,
    resumed: u64,
) -> Vec<PassageKind> {
    let [passages, _] = play(flags, Field::whole([1000; 2]), path.into_iter().chain([None; 30]), resumed);
    passages
}

/// The passages in these frames, and those that a file's end adds.
fn play(
    flags: &[&str],
    field: Field,
    frames: impl IntoIterator<Item = Option<Object>>,
    resumed: u64,
) -> [Vec<PassageKind>; 2] {
    let (places, mut tracker) = (Places::new(&options(flags).tracking, &["cam0"]).unwrap(), tracker());
    let mut counter = Counter::new(&places, 0, &["person".into(), "car".into()], &tracker);
    let mut passages = Vec::new();
    for (frame, mut object) in (0..).zip(frames) {
        tracker.update(100_000 * frame + if frame < resumed { 0 } else { 3_600_000_000 }, object.as_mut_slice(), &[]);
        counter.update(&tracker, field, |passage| passages.push(passage.kind));
    }
    [passages, counter.last_crossings(&tracker).map(|passage| passage.kind).collect()]
}

/// From corner to corner, at ten pixels a frame.
fn walk(corners: &[[f32; 2]]) -> Vec<Object> {
    let leg = |ends: &[[f32; 2]]| {
        let ([x, y], [across, down]) = (ends[0], [ends[1][0] - ends[0][0], ends[1][1] - ends[0][1]]);
        let steps = (across.hypot(down) / 10.0).round();
        (1..=steps as u32).map(move |step| at(x + across * step as f32 / steps, y + down * step as f32 / steps))
    };
    corners.windows(2).flat_map(leg).collect()
}

fn cross(direction: Direction) -> PassageKind {
    Cross { line: 0, direction }
}

#[test]
fn crossings_have_their_direction_and_count_only_between_the_ends() {
    let there_and_back = walk(&[[500.0, 300.0], [500.0, 700.0], [500.0, 300.0]]);
    assert_eq!(passages(&[DOOR], there_and_back), [cross(In), cross(Out)]);
    let around_and_through = walk(&[[600.0, 300.0], [800.0, 500.0], [600.0, 700.0], [600.0, 300.0]]);
    assert_eq!(passages(&[DOOR], around_and_through), [cross(Out)]);
    assert_eq!(passages(&[DOOR], walk(&[[500.0, 300.0], [500.0, 510.0], [500.0, 300.0]])), []);
}

#[test]
fn a_box_that_jitters_on_a_boundary_counts_once() {
    let mut roll = dice(1);
    let jitter: Vec<_> = (0..300).map(|_| at(500.0, 488.0 + 24.0 * roll())).collect();
    let path = [walk(&[[500.0, 300.0], [500.0, 490.0]]), jitter.clone(), walk(&[[500.0, 500.0], [500.0, 700.0]])];
    let through = passages(&[DOOR, BAY], path.concat());
    assert!(matches!(through[..], [Enter { .. }, Cross { direction: In, .. }, Leave { .. }]), "{through:?}");
    let parked = passages(&[DOOR, BAY], jitter);
    assert!(matches!(parked[..], [Enter { .. }, Leave { .. }]), "{parked:?}");
}

#[test]
fn an_object_counts_that_appears_just_before_a_line_or_vanishes_just_past_it() {
    let late = [at(900.0, 100.0)].into_iter().chain(walk(&[[500.0, 485.0], [500.0, 700.0]]));
    assert_eq!(passages(&[DOOR], late), [cross(In)]);
    assert_eq!(passages(&[DOOR], walk(&[[500.0, 300.0], [500.0, 510.0]])), [cross(In)]);
}

#[test]
fn a_stay_is_timed_until_the_object_was_last_seen() {
    let stay = |frames| passages(&[&format!("{BAY}, dwell=3")], vec![at(500.0, 1000.0); frames]);
    let (enter, leave) = (Enter { zone: 0 }, |dwell_ms| Leave { zone: 0, dwell_ms });
    assert_eq!(stay(21), [enter, leave(2000)]);
    assert_eq!(stay(101), [enter, Dwell { zone: 0, dwell_ms: 3000 }, leave(10_000)]);
}

#[test]
fn a_stay_outlasts_an_outage_and_the_dark_frames_after_it() {
    let parked = vec![Some(at(500.0, 1000.0)); 10];
    let path = [parked.clone(), vec![None; 10], parked].concat();
    let leave = Leave { zone: 0, dwell_ms: 3_602_900 };
    assert_eq!(passages_around_an_outage(&[BAY], path, 10), [Enter { zone: 0 }, leave]);
}

#[test]
fn only_what_was_seen_to_cross_counts_around_an_outage() {
    for (after, crossings) in [([520.0, 700.0], vec![]), ([530.0, 300.0], vec![cross(Out)])] {
        let path = [vec![at(500.0, 490.0); 10], walk(&after.map(|y| [500.0, y]))].concat();
        assert_eq!(passages_around_an_outage(&[DOOR], path.into_iter().map(Some), 10), crossings);
    }
}

#[test]
fn a_zone_may_be_concave() {
    let u =
        "--zone=name='u', points=[[.2,.2],[.4,.2],[.4,.7],[.6,.7],[.6,.2],[.8,.2],[.8,.9],[.2,.9]]".replace('.', "0.");
    let entries =
        |y| passages(&[&u], walk(&[[100.0, y], [900.0, y]])).iter().filter(|kind| matches!(kind, Enter { .. })).count();
    assert_eq!([150.0, 500.0, 800.0].map(entries), [0, 2, 1]);
}

#[test]
fn labels_and_the_anchor_choose_what_counts() {
    let count = |more: &str| {
        let flags = [format!("{DOOR}, {more}"), format!("{BAY}, {more}")];
        passages(&[&flags[0], &flags[1]], walk(&[[500.0, 300.0], [500.0, 540.0]])).len()
    };
    assert_eq!(["labels=['person']", "labels=['car']", "anchor='centre'"].map(count), [3, 0, 0]);
}

#[test]
fn a_recording_that_ends_just_after_a_doorway_counts_it() {
    let recording = |empty| {
        let frames = walk(&[[500.0, 303.0], [500.0, 503.0]]).into_iter().map(Some).chain(vec![None; empty]);
        play(&[DOOR], Field::whole([1000; 2]), frames, u64::MAX)
    };
    assert_eq!([recording(3), recording(30)], [[vec![], vec![cross(In)]], [vec![cross(In)], vec![]]]);
}

#[test]
fn a_box_cut_off_by_a_region_is_in_a_zone_that_ends_there() {
    let view = View { region: [0.0, 0.0, 1.0, 0.7496], ..View::default() };
    let field = Field::of(&Placement::new([1000; 2], &view, [64; 2], Fit::whole(Resize::Letterbox)));
    let zone = "--zone=name='top', points=[[0,0], [1,0], [1,0.7496], [0,0.7496]]";
    assert_eq!(play(&[zone], field, [Some(at(500.0, 750.0)); 3], u64::MAX)[0], [Enter { zone: 0 }]);
}
