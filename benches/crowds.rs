//! Times the stages that run on the CPU whatever runs the model, from a quiet scene to the fullest:
//!
//!     cargo bench --bench crowds

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use jetlens::camera::synthetic::{Pace, Scene, SyntheticCamera};
use jetlens::camera::{FrameLayout, PixelFormat, View};
use jetlens::config::{DecodeOptions, FilterOptions, TrackingOptions};
use jetlens::graph::{DType, Port, Signature, TensorType};
use jetlens::limits::{MAX_PREVIEW_SIDE, MAX_SNAPSHOT_SIDE};
use jetlens::report::{CameraInfo, Catalog, FrameResult, JsonEncoder, Object};
use jetlens::vision::abi::MaskJob;
use jetlens::vision::decoders::Task;
use jetlens::vision::drawing::{Canvas, Trails, draw_objects};
use jetlens::vision::tracker::Tracker;
use jetlens::vision::zones::{Counter, Field, PlaceSettings, Places};
use jetlens::vision::{MaskSource, ObjectFinder, Vision, host};

const ANCHORS: usize = 8400;
const PICTURE: [u32; 2] = [1920, 1080];
const FRAME_US: u64 = 33_333;

/// Prints the median.
fn time<T>(name: &str, mut work: impl FnMut() -> T) {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 9 || began.elapsed() < Duration::from_millis(300) {
        let round = Instant::now();
        black_box(work());
        times.push(round.elapsed());
    }
    times.sort();
    println!("{name:58}{:10.1} µs", times[times.len() / 2].as_secs_f64() * 1e6);
}

/// From 0 to 1, the same for the same numbers.
fn scatter(index: usize, salt: usize) -> f32 {
    let hash = blake3::hash(bytemuck::bytes_of(&[index, salt]));
    f32::from(u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]])) / 65536.0
}

fn catalog(vision: Option<&Vision>, max_objects: usize) -> Catalog {
    Catalog {
        cameras: vec![CameraInfo { name: "cam0".to_owned(), live: true }],
        labels: vec!["person".to_owned()],
        max_objects,
        keypoints_per_object: vision.map_or(0, Vision::keypoints_per_object),
        outline_points: vision.map_or(0, Vision::outline_points),
        ..Catalog::default()
    }
}

/// Stands in for the kernel: each mask is the ellipse in its box.
struct Ellipses(Vec<f32>);

impl MaskSource for Ellipses {
    fn mask_logits(&mut self, jobs: &[MaskJob]) -> Result<&[f32]> {
        for job in jobs {
            let [columns, rows] = job.nodes.map(|nodes| nodes as usize);
            let away = |node: usize, nodes: usize| (2.0 * node as f32 / nodes as f32 - 1.0).powi(2);
            for (row, logits) in self.0[job.range()].chunks_exact_mut(columns).enumerate() {
                logits.iter_mut().zip(0..).for_each(|(logit, x)| *logit = 0.8 - away(x, columns) - away(row, rows));
            }
        }
        Ok(&self.0)
    }
}

/// A YOLO of one class, which is the worst for NMS, with fourteen candidates on each object.
fn objects_and_json(task: Task, extras: usize, objects: usize) -> Result<()> {
    let port = |name: &str, shape: &[usize]| Port { name: name.to_owned(), ty: TensorType::new(DType::F32, shape) };
    let mut outputs = vec![port("boxes", &[1, 5 + extras, ANCHORS])];
    outputs.extend((task == Task::Segment).then(|| port("prototypes", &[1, extras, 160, 160])));
    let signature = Signature { inputs: vec![port("images", &[1, 3, 640, 640])], outputs, ..Signature::default() };
    let vision = Vision::new(&signature, &DecodeOptions { task: Some(task), ..DecodeOptions::default() })?;
    let (filter, head) = (FilterOptions::default(), vision.decoder.head());

    let mut tensors: Vec<_> = signature.outputs.iter().map(|port| vec![0.0; port.ty.elements()]).collect();
    for (anchor, object) in (0..14 * objects).map(|anchor| (anchor, anchor / 14)) {
        let (x, y) = (640.0 * scatter(object, 0), 150.0 + 340.0 * scatter(object, 1));
        let row = [x + scatter(anchor, 2), y + scatter(anchor, 3), 14.0, 30.0, 0.3 + 0.7 * scatter(anchor, 4)];
        let extras = (0..extras).map(|extra| if task == Task::Obb { 0.4 } else { 300.0 * scatter(object, extra) });
        row.into_iter().chain(extras).zip(0..).for_each(|(value, at)| tensors[0][at * ANCHORS + anchor] = value);
    }
    let (mut keys, mut result) = (vec![0; head.most_keys()], vec![0; head.result_words()]);
    let outputs = host::Outputs::new(head, tensors.iter().map(Vec::as_slice));
    outputs.decode(0, &vision.thresholds(&filter)?, &mut keys, &mut result);

    let layout = FrameLayout::packed(PixelFormat::Nv12, PICTURE[0], PICTURE[1]);
    let placement = vision.preprocessor.place(&layout, &View::default());
    let (mut finder, mut masks) = (ObjectFinder::new(&vision, &filter), Ellipses(vec![0.0; vision.mask_nodes()]));
    let name = format!("{task:?}, {} candidates to objects", result[0]);
    time(&name, || finder.find((&result, 0), &placement, &filter, &mut masks).is_ok());

    let found = finder.find((&result, 0), &placement, &filter, &mut masks)?;
    let (keypoints, outlines) = (&found.keypoints, &found.outlines);
    let result = FrameResult { objects: &found.objects, keypoints, outlines, ..FrameResult::default() };
    let mut encoder = JsonEncoder::new(&catalog(Some(&vision), vision.max_objects(&filter)));
    time(&format!("{task:?}, {} objects to JSON", found.objects.len()), || encoder.encode(&result).len());
    Ok(())
}

/// Sixty frames of people who walk to and fro, of whom each frame misses one in twenty.
fn walkers(count: usize) -> Vec<Vec<Object>> {
    let walker = |index: usize, frame: usize| {
        let sway = 40.0 * (std::f32::consts::TAU * (frame as f32 / 60.0 + scatter(index, 2))).sin();
        let (x, y) = (50.0 + 1780.0 * scatter(index, 0) + sway, 1000.0 * scatter(index, 1));
        Object { score: 0.8, bounds: Some([x, y, x + 30.0, y + 70.0]), ..Object::default() }
    };
    let seen =
        |frame| (0..count).filter(move |&index| scatter(index, 9 + frame) > 0.05).map(move |it| walker(it, frame));
    (0..60).map(|frame| seen(frame).collect()).collect()
}

fn tracking(count: usize) -> Result<()> {
    let place = |index: usize, points: &[[f32; 2]]| {
        let points = points.iter().map(|[x, y]| [x + 0.1 * index as f32, *y]).collect();
        PlaceSettings { name: index.to_string(), points, ..PlaceSettings::default() }
    };
    let options = TrackingOptions {
        zone: (0..8).map(|index| place(index, &[[0.1, 0.1], [0.2, 0.1], [0.25, 0.9], [0.1, 0.8]])).collect(),
        line: (0..8).map(|index| place(index, &[[0.1, 0.0], [0.15, 1.0]])).collect(),
        ..TrackingOptions::default()
    };
    let (mut frames, mut tracker) = (walkers(count), Tracker::new(count, options.track_timeout));
    let mut counter = Counter::new(&Places::new(&options, &["cam0"])?, 0, &catalog(None, count).labels, &tracker);
    let mut numbers = 0..;
    time(&format!("tracking {count} objects"), || {
        let number = numbers.next().unwrap_or_default();
        tracker.update(number * FRAME_US, &mut frames[number as usize % 60], &[])
    });
    time(&format!("8 zones and 8 lines, {count} objects"), || {
        counter.update(&tracker, Field::whole(PICTURE), |passage| _ = black_box(passage))
    });
    Ok(())
}

fn picture([width, height]: [u32; 2], longest_side: u32) -> Result<()> {
    let layout = FrameLayout::packed(PixelFormat::Nv12, width, height);
    let mut pixels = vec![0; layout.bytes()];
    SyntheticCamera::new(Scene::new(0), layout, Pace::LIVE).draw(100, &mut pixels);
    let canvas = || Canvas::new((&pixels, &layout), &View::default(), longest_side);
    let name = format!("a picture of {width}x{height} at {longest_side}");
    time(&format!("{name}: colours and size"), canvas);
    let mut canvas = canvas()?;
    time(&format!("{name}: JPEG"), || canvas.to_jpeg());
    for count in [10, 300].into_iter().filter(|_| [width, height] == PICTURE) {
        let (objects, catalog) = (walkers(count).remove(0), catalog(None, count));
        let result = FrameResult { objects: &objects, ..FrameResult::default() };
        let draw = || draw_objects(&mut canvas, &result, &catalog, &mut Trails::default());
        time(&format!("{name}: drawing {count} objects"), draw);
    }
    Ok(())
}

fn main() -> Result<()> {
    for (task, extras) in [(Task::Detect, 0), (Task::Obb, 1), (Task::Pose, 51), (Task::Segment, 32)] {
        [10, 290].into_iter().try_for_each(|objects| objects_and_json(task, extras, objects))?;
    }
    [10, 100, 500, 1000].into_iter().try_for_each(tracking)?;
    [[320, 240], PICTURE, [3840, 2160]].into_iter().try_for_each(|size| picture(size, MAX_PREVIEW_SIDE))?;
    picture(PICTURE, MAX_SNAPSHOT_SIDE)
}
