use jetlens::camera::{FrameLayout, PixelFormat, View};
use jetlens::config::{DecodeOptions, FilterOptions, LabelFile};
use jetlens::graph::Signature;
use jetlens::limits::MAX_CANDIDATES;
use jetlens::vision::abi::MaskJob;
use jetlens::vision::{Extras, Found, MaskSource, ObjectFinder, Vision, host};

use crate::signature;

/// 84 anchors on the usual pyramid.
const INPUT: &[usize] = &[1, 3, 64, 64];
const THREE: (&str, &str) = ("names", "['a', 'b', 'c']");

struct Masks<'a>(&'a Vision, &'a host::Outputs<'a>, Vec<f32>);

impl MaskSource for Masks<'_> {
    fn mask_logits(&mut self, jobs: &[MaskJob]) -> anyhow::Result<&[f32]> {
        let Extras::Mask(prototypes) = &self.0.decoder.extras else { panic!("the model has no masks") };
        jobs.iter().for_each(|job| self.1.mask(prototypes, job, &mut self.2));
        Ok(&self.2)
    }
}

fn vision(signature: &Signature, decoder: &str) -> anyhow::Result<Vision> {
    Vision::new(signature, &DecodeOptions { decoder: Some(decoder.into()), ..DecodeOptions::default() })
}

/// Decodes outputs as if from a frame of 128 by 128.
fn find(vision: &Vision, outputs: &[Vec<f32>], filter: &FilterOptions) -> anyhow::Result<Found> {
    find_for(false, vision, outputs, filter)
}

fn find_for(tracker: bool, vision: &Vision, outputs: &[Vec<f32>], filter: &FilterOptions) -> anyhow::Result<Found> {
    let (head, mut finder) = (vision.decoder.head(), ObjectFinder::new(vision, filter));
    let mut thresholds = vision.thresholds(filter)?;
    if tracker {
        finder.keep_weak(&mut thresholds);
    }
    let outputs = host::Outputs::new(head, outputs.iter().map(Vec::as_slice));
    let (mut keys, mut result) = (vec![0; head.most_keys()], vec![0; head.result_words()]);
    outputs.decode(0, &thresholds, &mut keys, &mut result);
    let placement = vision.preprocessor.place(&FrameLayout::packed(PixelFormat::Grey, 128, 128), &View::default());
    let mut masks = Masks(vision, &outputs, vec![0.0; vision.mask_nodes()]);
    Ok(std::mem::take(finder.find((&result, 0), &placement, filter, &mut masks)?))
}

/// Each object's class, score in percent and box.
fn brief(found: &Found) -> Vec<(u32, u32, [i32; 4])> {
    let rounded = |bounds: Option<[f32; 4]>| bounds.unwrap_or_default().map(|edge| edge.round() as i32);
    found.objects.iter().map(|o| (o.class_id, (o.score * 100.0).round() as u32, rounded(o.bounds))).collect()
}

fn objects(signature: &Signature, decoder: &str, outputs: &[Vec<f32>]) -> Vec<(u32, u32, [i32; 4])> {
    brief(&find(&vision(signature, decoder).unwrap(), outputs, &FilterOptions::default()).unwrap())
}

/// `[anchors, channels]`, with these rows first and zeros after.
fn rows(anchors: usize, given: &[&[f32]]) -> Vec<f32> {
    let mut values = given.concat();
    values.resize(anchors * given[0].len(), 0.0);
    values
}

fn columns(anchors: usize, given: &[&[f32]]) -> Vec<f32> {
    let (values, channels) = (rows(anchors, given), given[0].len());
    (0..values.len()).map(|index| values[index % anchors * channels + index / anchors]).collect()
}

#[test]
fn yolov5_multiplies_objectness_and_class() {
    let output = rows(252, &[&[20., 30., 10., 20., 0.8, 0.1, 0.5, 0.4], &[50., 50., 8., 8., 0.3, 0.8, 0., 0.]]);
    assert_eq!(
        objects(&signature(INPUT, &[("out", &[1, 252, 8])], &[]), "auto", &[output]),
        [(1, 40, [30, 40, 50, 80])]
    );
}

#[test]
fn yolov8_is_read_either_way_round_and_boxes_are_clipped() {
    let given: [&[f32]; 3] =
        [&[60., 2., 20., 8., 0., 0.9], &[61., 2., 20., 8., 0., 0.8], &[f32::NAN, 2., 2., 2., 1., 0.]];
    let expected = [(1, 90, [100, 0, 128, 12])];
    assert_eq!(objects(&signature(INPUT, &[("out", &[1, 6, 84])], &[]), "auto", &[columns(84, &given)]), expected);
    assert_eq!(objects(&signature(INPUT, &[("out", &[1, 84, 6])], &[]), "yolov8", &[rows(84, &given)]), expected);
}

#[test]
fn yolox_adds_the_grid_and_must_be_named() {
    let model = signature(INPUT, &[("out", &[1, 84, 7])], &[]);
    let mut output = vec![0.0; 84 * 7];
    // The cell at column 1, row 2 of the level with stride 16.
    output[(64 + 9) * 7..][..7].copy_from_slice(&[0.5, 0.25, 0., 0.5f32.ln(), 1., 0., 0.7]);
    assert_eq!(objects(&model, "yolox", &[output]), [(1, 70, [32, 64, 64, 80])]);
    let message = vision(&model, "auto").unwrap_err().to_string();
    assert!(message.contains("--decoder yolov5 or --decoder yolox"), "{message}");
}

#[test]
fn end_to_end_rows_are_not_suppressed_and_a_class_without_a_label_is_an_error() {
    let model = signature(INPUT, &[("out", &[1, 300, 6])], &[THREE]);
    let twice = rows(300, &[&[1., 2., 30., 40., 0.9, 2.], &[1., 2., 30., 41., 0.8, 2.]]);
    assert_eq!(objects(&model, "auto", &[twice]), [(2, 90, [2, 4, 60, 80]), (2, 80, [2, 4, 60, 82])]);
    let beyond = rows(300, &[&[1., 2., 30., 40., 0.9, 57.]]);
    let error = find(&vision(&model, "auto").unwrap(), &[beyond], &FilterOptions::default()).unwrap_err();
    assert!(error.to_string().contains("beyond its 3 labels"), "{error}");
}

#[test]
fn ssd_skips_the_background() {
    let model = signature(INPUT, &[("boxes", &[1, 9, 4]), ("scores", &[1, 9, 4])], &[THREE]);
    let outputs = [rows(9, &[&[0.25, 0.5, 0.5, 1.]]), rows(9, &[&[0.6, 0., 0.4, 0.]])];
    assert_eq!(objects(&model, "auto", &outputs), [(2, 40, [32, 64, 64, 128])]);
    assert_eq!(vision(&model, "auto").unwrap().labels, ["background", "a", "b", "c"]);
}

#[test]
fn the_label_count_tells_detr_from_rtdetr() {
    let outputs = [vec![0., 1., -9., -9., -9., 0.], vec![0.5, 0.5, 0.25, 0.5, 0.5, 0.5, 1., 1.]];
    let model = |names| signature(INPUT, &[("logits", &[1, 2, 3]), ("pred_boxes", &[1, 2, 4])], names);
    let (first, second) = ([48, 32, 80, 96], [0, 0, 128, 128]);
    assert_eq!(objects(&model(&[("names", "['a', 'b']")]), "auto", &outputs), [(1, 73, first)]);
    assert_eq!(objects(&model(&[THREE]), "auto", &outputs), [(1, 73, first), (0, 50, first), (2, 50, second)]);
    assert!(vision(&model(&[]), "auto").unwrap_err().to_string().contains("--decoder detr or --decoder rtdetr"));
}

#[test]
fn ultralytics_rtdetr_needs_no_option() {
    let notes = [("task", "detect"), ("head", "RTDETRDecoder"), ("end2end", "True"), THREE];
    let output = rows(300, &[&[0.5, 0.5, 0.25, 0.5, 0.6, 2.]]);
    assert_eq!(
        objects(&signature(INPUT, &[("out", &[1, 300, 6])], &notes), "auto", &[output]),
        [(2, 60, [48, 32, 80, 96])]
    );
}

#[test]
fn efficient_nms_rows_beyond_the_count_are_stale() {
    let ports: [(&str, &[usize]); 4] = [("n", &[1, 1]), ("b", &[1, 2, 4]), ("s", &[1, 2]), ("c", &[1, 2])];
    let outputs = [vec![1.], vec![1., 2., 3., 4., 5., 6., 7., 8.], vec![0.5, 0.9], vec![2., 1.]];
    assert_eq!(objects(&signature(INPUT, &ports, &[]), "auto", &outputs), [(2, 50, [2, 4, 6, 8])]);
}

#[test]
fn a_model_cut_before_its_nms_gives_every_class() {
    let cut = |anchors| {
        signature(
            INPUT,
            &[("boxes", &[1, anchors, 4]), ("scores", &[1, 2, anchors])],
            &[("jetlens.cut", "boxes-scores")],
        )
    };
    let (model, outputs) = (cut(84), |corners: &[f32]| [rows(84, &[corners]), columns(84, &[&[0.5, 0.6]])]);
    let expected = [(1, 60, [32, 64, 64, 128]), (0, 50, [32, 64, 64, 128])];
    assert_eq!(objects(&model, "auto", &outputs(&[16., 32., 32., 64.])), expected);
    assert_eq!(objects(&model, "boxes-scores-yx", &outputs(&[0.5, 0.25, 1., 0.5])), expected);
    assert_eq!(objects(&model, "boxes-scores-fractions", &outputs(&[0.25, 0.5, 0.5, 1.])), expected);
    // These are not a YOLO's anchors, so the corners may be in any unit.
    assert!(vision(&cut(100), "auto").unwrap_err().to_string().contains("boxes-scores-fractions"));
}

#[test]
fn a_classifier_gets_its_softmax_once() {
    let (model, probabilities) = (signature(INPUT, &[("out", &[1, 3])], &[]), vec![0.1f32, 0.3, 0.6]);
    let logits = probabilities.iter().map(|p| p.ln() + 4.0).collect();
    for output in [probabilities, logits] {
        assert_eq!(objects(&model, "auto", &[output]), [(2, 60, [0; 4]), (1, 30, [0; 4])]);
    }
}

#[test]
fn end_to_end_extras_become_keypoints_corners_and_masks() {
    let found = |task, extras: &[f32], prototypes: Option<Vec<f32>>| {
        let shape = [1, 300, 6 + extras.len()];
        let ports: [(&str, &[usize]); 2] = [("out", &shape), ("protos", &[1, 2, 16, 16])];
        let notes = [("task", task), ("end2end", "True"), ("kpt_shape", "[2, 2]"), THREE];
        let model = signature(INPUT, &ports[..1 + prototypes.iter().len()], &notes);
        let row = rows(300, &[&[&[16., 24., 32., 40., 0.9, 1.], extras].concat()]);
        let outputs: Vec<_> = [row].into_iter().chain(prototypes).collect();
        find(&vision(&model, "auto").unwrap(), &outputs, &FilterOptions::default()).unwrap()
    };
    assert_eq!(found("pose", &[20., 30., -5., 31.], None).keypoints, [[40., 60., 1.], [0., 62., 1.]]);
    assert_eq!(brief(&found("obb", &[std::f32::consts::FRAC_PI_2], None)), [(1, 90, [0, 16, 72, 80])]);
    // The first prototype is x in input pixels and the second is one, so the mask is all that is right of 28.
    let ramp = (0..256).map(|pixel| (pixel % 16 * 4 + 2) as f32).chain([1.0; 256]).collect();
    let masked = found("segment", &[1., -28.], Some(ramp));
    assert_eq!((masked.objects[0].area, masked.outlines.len()), (Some(8 * 32), 4));
}

#[test]
fn filters_go_by_label_score_and_size() {
    let vision = vision(&signature(INPUT, &[("out", &[1, 7, 84])], &[THREE]), "auto").unwrap();
    let given: [&[f32]; 3] =
        [&[9., 9., 4., 9., 0.9, 0., 0.], &[9., 9., 9., 9., 0., 0.5, 0.], &[9., 9., 9., 16., 0., 0., 0.2]];
    let classes = |filter: FilterOptions| -> Vec<_> {
        find(&vision, &[columns(84, &given)], &filter).unwrap().objects.iter().map(|o| o.class_id).collect()
    };
    let all = || FilterOptions { score: 0.1, ..FilterOptions::default() };
    assert_eq!(classes(FilterOptions { only: vec!["c".into(), "b".into()], ..all() }), [1, 2]);
    assert_eq!(
        classes(FilterOptions { label_score: vec![("c".into(), 0.1), ("b".into(), 0.6)], ..Default::default() }),
        [0, 2]
    );
    assert_eq!(classes(FilterOptions { min_size: 10.0, max_size: Some(30.0), ..all() }), [1]);
    assert_eq!(classes(FilterOptions { max_objects: Some(2), ..all() }), [0, 1]);
    assert!(vision.thresholds(&FilterOptions { only: vec!["d".into()], ..all() }).is_err());
}

#[test]
fn on_overflow_the_best_are_kept_and_the_rest_counted() {
    let vision = vision(&signature(&[1, 3, 640, 640], &[("out", &[1, 5, 8400])], &[]), "auto").unwrap();
    // Specks that do not touch. All score the same, but for one near the end.
    let speck = |anchor: usize| [(anchor % 100 * 6 + 3) as f32, (anchor / 100 * 5 + 5) as f32, 2., 2., 0.5];
    let mut specks: Vec<_> = (0..8400).map(speck).collect();
    specks[8300][4] = 0.6;
    let output = columns(8400, &specks.iter().map(|speck| &speck[..]).collect::<Vec<_>>());
    let found = find(&vision, &[output], &FilterOptions::default()).unwrap();
    assert_eq!(found.overflow as usize, 8400 - MAX_CANDIDATES);
    assert_eq!(brief(&found)[..3], [(0, 60, [0, 84, 1, 84]), (0, 50, [0, 1, 1, 1]), (0, 50, [2, 1, 2, 1])]);
}

#[test]
fn the_top_k_of_a_cut_head_is_no_overflow() {
    let model = signature(INPUT, &[("b", &[1, 4, 8, 8]), ("s", &[1, 1, 8, 8])], &[("jetlens.head", r#"{"top":5}"#)]);
    let outputs = [vec![1.0; 256], vec![2.0; 64]];
    let found = find(&vision(&model, "auto").unwrap(), &outputs, &FilterOptions::default()).unwrap();
    assert_eq!((found.objects.len(), found.overflow), (5, 0));
}

#[test]
fn a_cut_heads_levels_may_share_outputs_but_not_straddle_them() {
    let model = |first: usize| {
        let ports: [(_, &[_]); 4] =
            [("b", &[1, 4, first]), ("s", &[1, 1, first]), ("c", &[1, 4, 84 - first]), ("t", &[1, 1, 84 - first])];
        vision(&signature(INPUT, &ports, &[("jetlens.head", "{}")]), "auto")
    };
    // Cell 1, 1 of the levels with strides 16 and 32.
    let scores = |cells: usize, at, logit| (0..cells).map(|cell| if cell == at { logit } else { -9.0 }).collect();
    let outputs = [vec![0.25; 4 * 80], scores(80, 64 + 5, 2.0), vec![0.25; 4 * 4], scores(4, 3, 0.0)];
    let found = find(&model(80).unwrap(), &outputs, &FilterOptions::default()).unwrap();
    assert_eq!(brief(&found), [(0, 88, [40, 40, 56, 56]), (0, 50, [80, 80, 112, 112])]);
    assert!(model(70).is_err());
}

/// What a cut head gives for these values in the cell whose centre is at 28, 12 of the input, and so at 56, 24.
fn one_cell(rule: &str, distances: [f32; 4], extras: &[f32]) -> Found {
    let note = format!(r#"{{"top":1,"extras":"{rule}"}}"#);
    let ports: [(_, &[_]); 3] = [("b", &[1, 4, 8, 8]), ("s", &[1, 1, 8, 8]), ("e", &[1, extras.len(), 8, 8])];
    let model = signature(INPUT, &ports, &[("jetlens.head", &note)]);
    let planes = |values: &[f32]| {
        values.iter().flat_map(|&value| (0..64).map(move |cell| if cell == 11 { value } else { -9.0 })).collect()
    };
    let outputs = [planes(&distances), planes(&[2.0]), planes(extras)];
    find(&vision(&model, "auto").unwrap(), &outputs, &FilterOptions::default()).unwrap()
}

#[test]
fn a_cut_head_places_keypoints_from_their_cell() {
    let point = |rule| one_cell(rule, [1.0; 4], &[1.0, 0.5, 0.0]).keypoints;
    assert_eq!([point("points"), point("doubled-points")], [[[72.0, 32.0, 0.5]], [[80.0, 32.0, 0.5]]]);
}

#[test]
fn a_cut_head_turns_a_boxs_distances_by_its_angle() {
    // A quarter turn, after which the two cells ahead lie below.
    for (rule, value) in [("angle", std::f32::consts::FRAC_PI_2), ("sigmoid-angle", 3f32.ln())] {
        assert_eq!(brief(&one_cell(rule, [0.0, 0.5, 2.0, 0.5], &[value])), [(0, 88, [48, 24, 64, 56])], "{rule}");
    }
}

#[test]
fn a_wrong_label_count_names_both_numbers() {
    let message = vision(&signature(INPUT, &[("out", &[1, 9, 84])], &[THREE]), "auto").unwrap_err().to_string();
    assert!(message.contains("5 classes") && message.contains("3 labels"), "{message}");
}

#[test]
fn an_end_to_end_models_own_names_give_its_classes() {
    let notes = [("task", "pose"), ("end2end", "True"), ("kpt_shape", "[26, 3]"), THREE];
    // Its rows are as long as the pyramid.
    let signature = signature(INPUT, &[("out", &[1, 50, 84])], &notes);
    assert_eq!(vision(&signature, "auto").unwrap().decoder.name, "yolo-end2end");
    let labels = LabelFile::already_read("names".into(), ["background", "a", "b", "c"].map(String::from).to_vec());
    let error =
        Vision::new(&signature, &DecodeOptions { labels: Some(labels), ..DecodeOptions::default() }).unwrap_err();
    assert!(error.to_string().contains("3 classes, but names has 4"), "{error}");
}

#[test]
fn nms_may_cross_classes_and_no_score_is_above_one() {
    let output = |score| [columns(84, &[&[20., 20., 8., 8., score, 0., 0.], &[20., 20., 8., 8., 0., 0.8, 0.]])];
    let model = vision(&signature(INPUT, &[("out", &[1, 7, 84])], &[]), "auto").unwrap();
    for (agnostic_nms, count) in [(false, 2), (true, 1)] {
        let filter = FilterOptions { agnostic_nms, ..FilterOptions::default() };
        assert_eq!(find(&model, &output(0.9), &filter).unwrap().objects.len(), count);
    }
    let error = find(&model, &output(6.5), &FilterOptions::default()).unwrap_err();
    assert!(error.to_string().contains("a score of 6.5"), "{error}");
}

#[test]
fn a_box_kept_for_the_tracker_suppresses_none_that_is_reported() {
    let vision = vision(&signature(INPUT, &[("out", &[1, 7, 84])], &[THREE]), "auto").unwrap();
    let given: [&[f32]; 3] =
        [&[9., 9., 9., 9., 0.8, 0., 0.], &[9., 9., 9., 9., 0., 0.5, 0.], &[40., 9., 9., 9., 0., 0., 0.2]];
    let filter = FilterOptions { agnostic_nms: true, label_score: vec![("a".into(), 0.9)], ..Default::default() };
    let [plain, tracked] = [false, true].map(|on| find_for(on, &vision, &[columns(84, &given)], &filter).unwrap());
    assert_eq!((&tracked.objects, plain.objects.len(), tracked.weak.len()), (&plain.objects, 1, 1));
}
