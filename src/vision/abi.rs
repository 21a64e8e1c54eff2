//! The twins of the structs in `cpp/kernels`, which says what their fields mean, and that code's entry points on the
//! CPU.

use std::ffi::c_void;

use bytemuck::{NoUninit, Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::Interpolation;
use crate::graph::DType;

pub const MAX_TENSORS: usize = 13;
pub const MAX_LEVELS: usize = 4;
pub const MAX_COEFFICIENTS: usize = 64;
pub const CANDIDATE_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u32)]
pub enum Element {
    #[default]
    F32,
    F16,
    I32,
}

impl Element {
    pub fn of(dtype: DType) -> Option<Self> {
        match dtype {
            DType::F32 => Some(Self::F32),
            DType::F16 => Some(Self::F16),
            DType::I32 => Some(Self::I32),
            DType::I8 | DType::Bool => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Component {
    pub address: u64,
    pub row_bytes: u32,
    pub pixel_bytes: u32,
    pub shift: [u32; 2],
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    pub begin: i32,
    pub end: i32,
    pub scale: f32,
    pub size: i32,
    pub step: [i32; 2],
}

#[derive(Clone, Copy, Debug, Default, NoUninit)]
#[repr(C)]
pub struct Frame {
    pub components: [Component; 3],
    pub axes: [Axis; 2],
    pub origin: [i32; 2],
    pub to_rgb: [[f32; 4]; 3],
}

#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Input {
    pub size: [u32; 2],
    pub channels: u32,
    pub pixel_step: u32,
    pub channel_step: u32,
    pub element: Element,
    pub interpolation: Interpolation,
    pub padding: i32,
    pub from_rgb: [[f32; 3]; 3],
    pub mean: [f32; 3],
    pub gain: [f32; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u32)]
pub enum Scores {
    #[default]
    Probabilities,
    Sigmoid,
    Softmax,
    SoftmaxUnlessApplied,
    OnePerRow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u32)]
pub enum Boxes {
    #[default]
    None,
    CentreSize,
    Corners,
    CornersYFirst,
    GridOffsetLogSize,
    GridDistances,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[repr(u32)]
pub enum ExtraRule {
    #[default]
    AsGiven,
    Points,
    DoubledPoints,
    Angle,
    SigmoidAngle,
}

/// The default is an absent field.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Field {
    pub tensor: u32,
    pub offset: u32,
    pub anchor_step: u32,
    pub channel_step: u32,
}

impl Default for Field {
    fn default() -> Self {
        Self { tensor: u32::MAX, offset: 0, anchor_step: 0, channel_step: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Level {
    pub first_anchor: u32,
    pub columns: u32,
    pub stride: f32,
    pub boxes: Field,
    pub scores: Field,
    pub objectness: Field,
    pub classes: Field,
    pub extras: Field,
}

#[derive(Clone, Copy, Debug, Default, NoUninit)]
#[repr(C)]
pub struct Head {
    pub anchors: u32,
    pub levels: u32,
    pub classes: u32,
    pub first_class: u32,
    pub score_channels: u32,
    pub every_class: u32,
    pub scores: Scores,
    pub boxes: Boxes,
    pub bins: u32,
    pub extras: u32,
    pub capacity: u32,
    pub extra_rule: ExtraRule,
    pub point_values: u32,
    pub box_scale: [f32; 2],
    pub valid_rows: Field,
    pub element: [u32; MAX_TENSORS],
    pub sample_elements: [u32; MAX_TENSORS],
    pub level: [Level; MAX_LEVELS],
}

impl Head {
    /// The most keys that one sample can give.
    pub fn most_keys(&self) -> usize {
        self.anchors as usize * if self.every_class != 0 { self.classes as usize } else { 1 }
    }

    pub fn candidate_words(&self) -> usize {
        CANDIDATE_WORDS + self.extras as usize
    }

    /// The room for one sample's result: the number that passed, then the best candidates.
    pub fn result_words(&self) -> usize {
        1 + self.capacity as usize * self.candidate_words()
    }
}

/// The address of each output.
pub type Tensors = [u64; MAX_TENSORS];

#[derive(Clone, Copy, Debug, Default, NoUninit)]
#[repr(C)]
pub struct Prototypes {
    pub field: Field,
    pub size: [u32; 2],
}

#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct MaskJob {
    pub sample: u32,
    pub offset: u32,
    pub nodes: [u32; 2],
    pub bounds: [f32; 4],
    pub coefficients: [f32; MAX_COEFFICIENTS],
}

impl MaskJob {
    /// Where in the logits this job's nodes go.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.offset as usize..(self.offset + self.nodes[0] * self.nodes[1]) as usize
    }
}

unsafe extern "C" {
    pub fn jetlens_preprocess(input: &Input, frame: &Frame, tensor: *mut c_void, sample: u32);
    pub fn jetlens_score(head: &Head, tensors: &Tensors, sample: u32, thresholds: *const f32, keys: *mut u64) -> u32;
    pub fn jetlens_candidate(head: &Head, tensors: &Tensors, sample: u32, key: u64, words: *mut u32);
    pub fn jetlens_mask(head: &Head, tensors: &Tensors, prototypes: &Prototypes, job: &MaskJob, logits: *mut f32);
    pub safe fn jetlens_node_position(job: &MaskJob, axis: u32, node: u32) -> f32;
}
