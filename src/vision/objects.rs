//! From one frame's candidates to its objects, in the picture's pixels.

use anyhow::{Result, ensure};

use super::abi::{Boxes, Head};
use super::candidate::Candidate;
use super::masks::{MaskSource, MaskTracer};
use super::nms::{Shape, Suppressor};
use super::tracker::WEAK_SCORE;
use super::{Extras, Placement, Vision};
use crate::config::FilterOptions;
use crate::limits::{MAX_CANDIDATES, MAX_OUTLINE_POINTS};
use crate::report::{Object, Span};

/// A quantized probability may be a step above one. Anything larger is no probability.
const MOST_SCORE: f32 = 1.1;

/// One frame's objects, best first, and the points that they refer to.
#[derive(Debug, Default)]
pub struct Found {
    pub objects: Vec<Object>,
    /// The boxes that scored too low to be reported, if [`ObjectFinder::keep_weak`] asked for them.
    pub weak: Vec<Object>,
    pub keypoints: Vec<[f32; 3]>,
    pub outlines: Vec<[f32; 2]>,
    /// Candidates that passed their threshold but found no room.
    pub overflow: u32,
}

pub struct ObjectFinder {
    head: Head,
    extras: Extras,
    needs_nms: bool,
    labels: usize,
    max_objects: usize,
    /// The thresholds for reporting, when decoding has lower ones. Else empty.
    reported_above: Vec<f32>,
    /// Each candidate's key and index.
    ranking: Vec<(u64, u32)>,
    suppressor: Suppressor,
    masks: Option<MaskTracer>,
    found: Found,
}

impl Vision {
    pub fn keypoints_per_object(&self) -> usize {
        if let Extras::Keypoints { count, .. } = self.decoder.extras { count } else { 0 }
    }

    pub fn outline_points(&self) -> usize {
        if let Extras::Mask(_) = self.decoder.extras { MAX_OUTLINE_POINTS } else { 0 }
    }

    pub fn max_objects(&self, filter: &FilterOptions) -> usize {
        let usual = if self.decoder.head.boxes == Boxes::None { 5 } else { 300 };
        filter.max_objects.map_or(usual, usize::from)
    }
}

impl ObjectFinder {
    pub fn new(vision: &Vision, filter: &FilterOptions) -> Self {
        let (decoder, max_objects) = (&vision.decoder, vision.max_objects(filter));
        let capacity = decoder.head.capacity as usize;
        Self {
            head: decoder.head,
            extras: decoder.extras,
            needs_nms: decoder.needs_nms,
            labels: vision.labels.len(),
            max_objects,
            reported_above: Vec::new(),
            ranking: Vec::with_capacity(capacity),
            suppressor: Suppressor::new(vision.input.size.map(|side| side as f32), capacity),
            masks: MaskTracer::new(vision, max_objects),
            found: Found {
                objects: Vec::with_capacity(max_objects),
                weak: Vec::with_capacity(max_objects),
                keypoints: Vec::with_capacity(max_objects * vision.keypoints_per_object()),
                outlines: Vec::with_capacity(max_objects * vision.outline_points()),
                overflow: 0,
            },
        }
    }

    /// Lowers the thresholds for decoding, so that a tracker gets the weak boxes too. What is reported stays the same.
    pub fn keep_weak(&mut self, thresholds: &mut [f32]) {
        thresholds[..].clone_into(&mut self.reported_above);
        // An infinite one leaves a class out.
        thresholds.iter_mut().filter(|score| score.is_finite()).for_each(|score| *score = score.min(WEAK_SCORE));
    }

    /// Whether [`Self::find`] reads the model's outputs, which must then be left alone until it has.
    pub fn reads_outputs(&self) -> bool {
        self.masks.is_some()
    }

    /// `result` is what decoding wrote for `sample`.
    pub fn find(
        &mut self,
        (result, sample): (&[u32], usize),
        placement: &Placement,
        filter: &FilterOptions,
        source: &mut dyn MaskSource,
    ) -> Result<&mut Found> {
        self.ranking.clear();
        self.ranking.extend(Candidate::all(&self.head, result).map(Candidate::key).zip(0..));
        self.ranking.sort_unstable_by(|a, b| b.cmp(a));
        self.suppressor.clear();
        self.found.objects.clear();
        self.found.weak.clear();
        self.found.keypoints.clear();
        self.found.outlines.clear();
        // If the worst that found room is too weak to be reported, so are those that found none.
        let worst = self.ranking.last().map(|&(_, index)| Candidate::nth(&self.head, result, index as usize).score());
        let lost_only_weak = worst.zip(self.reported_above.last()).is_some_and(|(worst, &least)| worst <= least);
        // A smaller capacity stands in for the model's own top-k, whose rest is no loss.
        let is_top_k = (self.head.capacity as usize) < MAX_CANDIDATES;
        self.found.overflow = if lost_only_weak || is_top_k { 0 } else { result[0].saturating_sub(self.head.capacity) };

        for rank in 0..self.ranking.len() {
            if self.found.objects.len() == self.max_objects {
                break;
            }
            let candidate = Candidate::nth(&self.head, result, self.ranking[rank].1 as usize);
            let class_id = candidate.class_id(&self.head);
            ensure!((class_id as usize) < self.labels, "the model found a class beyond its {} labels", self.labels);
            let object = Object { class_id, score: candidate.score(), ..Object::default() };
            ensure!(
                object.score <= MOST_SCORE,
                "the model gave a score of {}: check --decoder and --task",
                object.score
            );
            if self.head.boxes == Boxes::None {
                self.found.objects.push(object);
            } else if !self.is_weak(&object)
                && let Some(object) = self.locate(object, candidate, placement, filter)
            {
                let keypoints = self.keypoints(candidate, placement);
                self.found.objects.push(Object { keypoints, ..object });
                if let Some(masks) = &mut self.masks {
                    masks.add(candidate, sample, placement);
                }
            }
        }
        if !self.reported_above.is_empty() && self.found.objects.len() < self.max_objects {
            self.find_weak(result, placement, filter);
        }
        if let Some(masks) = &mut self.masks {
            masks.trace(source, placement, &mut self.found)?;
        }
        Ok(&mut self.found)
    }

    fn is_weak(&self, object: &Object) -> bool {
        self.reported_above.get(object.class_id as usize).is_some_and(|&least| object.score <= least)
    }

    /// Last, so that a box that is not reported suppresses none that is, whatever their classes' thresholds.
    fn find_weak(&mut self, result: &[u32], placement: &Placement, filter: &FilterOptions) {
        for rank in 0..self.ranking.len() {
            let candidate = Candidate::nth(&self.head, result, self.ranking[rank].1 as usize);
            let class_id = candidate.class_id(&self.head);
            let object = Object { class_id, score: candidate.score(), ..Object::default() };
            if self.is_weak(&object) && self.found.weak.len() < self.max_objects {
                let weak = self.locate(object, candidate, placement, filter);
                self.found.weak.extend(weak);
            }
        }
    }

    /// Gives an object its place, unless it is a duplicate or is filtered out.
    fn locate(
        &mut self,
        object: Object,
        candidate: Candidate,
        at: &Placement,
        filter: &FilterOptions,
    ) -> Option<Object> {
        let edges = Some(candidate.bounds()).filter(|edges| edges.iter().all(|edge| edge.is_finite()))?;
        let angle = matches!(self.extras, Extras::Angle).then(|| candidate.extras()[0]);
        let shape = angle.map_or(Shape::Upright(edges), |angle| Shape::rotated(edges, angle));
        let rivals = if filter.agnostic_nms { 0 } else { object.class_id };
        if self.needs_nms && !self.suppressor.admit(rivals, shape, filter.iou) {
            return None;
        }
        let corners = angle.map(|angle| rotated_corners(edges, angle).map(|corner| at.to_picture(corner)));
        let bounds = match &corners {
            Some(corners) => enclose(corners),
            None => bytemuck::cast([at.to_picture([edges[0], edges[1]]), at.to_picture([edges[2], edges[3]])]),
        };
        let (width, height) = (bounds[2] - bounds[0], bounds[3] - bounds[1]);
        // A box that lies wholly in the padding has no size left.
        let fits = |side: f32| side > 0.0 && side >= filter.min_size && filter.max_size.is_none_or(|most| side <= most);
        (fits(width) && fits(height)).then_some(Object { bounds: Some(bounds), corners, ..object })
    }

    fn keypoints(&mut self, candidate: Candidate, placement: &Placement) -> Span {
        let Extras::Keypoints { values, .. } = self.extras else { return Span::default() };
        let points = candidate.extras().chunks_exact(values).map(|point| {
            let [x, y] = placement.to_picture([point[0], point[1]]);
            [x, y, point.get(2).copied().unwrap_or(1.0)]
        });
        append(&mut self.found.keypoints, points)
    }
}

pub(super) fn append<T>(all: &mut Vec<T>, added: impl Iterator<Item = T>) -> Span {
    let start = all.len();
    all.extend(added);
    Span { start: start as _, len: (all.len() - start) as _ }
}

fn rotated_corners([left, top, right, bottom]: [f32; 4], angle: f32) -> [[f32; 2]; 4] {
    let (sin, cos) = angle.sin_cos();
    [[1.0, 1.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0]].map(|[along, across]| {
        let (x, y) = (along * (right - left) / 2.0, across * (bottom - top) / 2.0);
        [(left + right) / 2.0 + x * cos - y * sin, (top + bottom) / 2.0 + x * sin + y * cos]
    })
}

fn enclose(corners: &[[f32; 2]; 4]) -> [f32; 4] {
    let extreme = |axis: usize, pick: fn(f32, f32) -> f32| corners.iter().map(|c| c[axis]).fold(corners[0][axis], pick);
    [extreme(0, f32::min), extreme(1, f32::min), extreme(0, f32::max), extreme(1, f32::max)]
}
