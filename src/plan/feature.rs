//! The table of what each TensorRT version has, in each batch mode.

use super::{BatchMode, Target, Version};
use crate::graph::{Coordinates, Interpolation, Lrn, Resize, Rounding};

/// What some targets have and others lack. Layers that every target has are not listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    ImplicitBatch,
    FullyConnected,
    /// Comparisons that give Bool, and the Select layer that takes it.
    Comparison,
    /// Bool in casts and in every layer that moves data.
    BoolTensors,
    FloatToInteger,
    /// The Cast layer, and with it a conversion from integer to float that can be trusted.
    Cast,
    /// A choice of coordinates and rounding in the Resize layer.
    ResizeModes,
    CubicResize,
    /// Slices that reach outside their input.
    SliceBorder,
    GatherElements,
    Scatter,
    SignAndRound,
    GridSample,
    Normalization,
    Gelu,
    IsNan,
    /// Averages that leave their padding out. TensorRT-RTX takes one for its twin that counts it.
    ExclusiveAverage,
    LargeTopK,
    /// INT8 as Quantize and Dequantize layers.
    Quantize,
    /// A Quantize layer that reads FP16.
    QuantizeFromFp16,
    /// INT8 as a range on each tensor.
    DynamicRanges,
    Int8Convolution,
    /// Layers compute in their tensors' types. Without it the builder chooses, within its flags and constraints.
    StrongTypes,
}

impl Feature {
    /// The first and the last version that has it, and whether it works under implicit batch.
    const fn availability(self) -> (Version, Version, bool) {
        use Version::*;
        match self {
            Self::ImplicitBatch => (V7_1, V8_6, true),
            Self::FullyConnected => (V7_1, V8_6, true),
            Self::Comparison => (V7_1, Rtx, false),
            Self::BoolTensors => (V8_5, Rtx, false),
            Self::FloatToInteger => (V8_0, Rtx, true),
            Self::Cast => (V8_6, Rtx, false),
            Self::ResizeModes => (V8_0, Rtx, true),
            Self::CubicResize => (V8_5, Rtx, false),
            Self::SliceBorder => (V8_2, Rtx, false),
            Self::GatherElements => (V8_2, Rtx, false),
            Self::Scatter => (V8_2, Rtx, false),
            Self::SignAndRound => (V8_2, Rtx, false),
            Self::GridSample => (V8_5, Rtx, false),
            Self::Normalization => (V8_6, Rtx, false),
            Self::Gelu => (V10_3, Rtx, false),
            // 10.3 has it, but that target also serves the first libraries of its family.
            Self::IsNan => (V10_13, Rtx, false),
            Self::ExclusiveAverage => (V7_1, V11, true),
            Self::LargeTopK => (V8_4, Rtx, true),
            Self::Quantize => (V8_0, Rtx, false),
            Self::QuantizeFromFp16 => (V8_5, Rtx, false),
            Self::DynamicRanges => (V7_1, V10_13, true),
            Self::Int8Convolution => (V7_1, V11, true),
            Self::StrongTypes => (V11, Rtx, false),
        }
    }

    /// Where to find it, for messages.
    pub fn needs(self) -> String {
        let (first, last, implicit) = self.availability();
        let until = if last == Version::Rtx { "or later".to_owned() } else { format!("to {last}") };
        format!("TensorRT {first} {until}{}", if implicit { "" } else { " with explicit batch" })
    }
}

impl Target {
    /// A pooling window must hold fewer elements than this.
    pub const WINDOW_VOLUME_LIMIT: usize = 100_000;
    /// Top-k works on one of so many last axes.
    pub const TOP_K_AXES: usize = 4;

    pub fn has(self, feature: Feature) -> bool {
        let (first, last, implicit) = feature.availability();
        (first..=last).contains(&self.version) && (implicit || self.batch_mode == BatchMode::Explicit)
    }

    /// Fails, saying which targets would do, unless this one has `feature`.
    pub fn require(self, feature: Feature, what: &str) -> anyhow::Result<()> {
        anyhow::ensure!(self.has(feature), "{what} needs {}", feature.needs());
        Ok(())
    }

    pub fn is_strongly_typed(self) -> bool {
        self.has(Feature::StrongTypes)
    }

    pub fn max_top_k(self) -> usize {
        if self.has(Feature::LargeTopK) { 3840 } else { 1024 }
    }

    pub fn takes_lrn(lrn: Lrn) -> bool {
        lrn.size % 2 == 1 && lrn.size <= 15 && (0.01..=1e5).contains(&lrn.beta) && (1e-5..=1e10).contains(&lrn.bias)
    }

    /// Whether the Resize layer can do this to an input of that shape.
    pub fn takes_resize(self, resize: &Resize, input: &[usize]) -> bool {
        let resized_axes = input.len() - input.iter().zip(&resize.shape).take_while(|(from, to)| from == to).count();
        let has_modes = self.has(Feature::ResizeModes);
        match resize.interpolation {
            Interpolation::Nearest(rounding) => {
                has_modes || (rounding, resize.coordinates) == (Rounding::Floor, Coordinates::Asymmetric)
            }
            Interpolation::Linear => {
                resized_axes <= 3 && (has_modes || resize.coordinates == Coordinates::AlignCorners)
            }
            Interpolation::Cubic { .. } => resized_axes <= 2 && self.has(Feature::CubicResize),
        }
    }
}
