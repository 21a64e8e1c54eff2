//! Pictures into tensors, and tensors into objects.

pub mod abi;
mod adapter;
mod candidate;
pub mod decoders;
pub mod drawing;
mod head_cut;
mod head_probe;
pub mod host;
mod kernels;
mod labels;
mod masks;
mod neighbours;
mod nms;
mod objects;
mod outline;
mod placement;
mod preprocess;
mod recipe;
pub mod tracker;
pub mod zones;

use anyhow::{Context, Result};

pub use adapter::FramePathAdapter;
pub use decoders::{Decoder, Extras};
pub use masks::MaskSource;
pub use nms::iou;
pub use objects::{Found, ObjectFinder};
pub use placement::{Fit, Placement, Resize};
pub use preprocess::{InputShape, Preprocessor, describe_frame};
pub use recipe::{Channels, Interpolation, Recipe};

use crate::config::{DecodeOptions, FilterOptions};
use crate::graph::Signature;
use crate::usage_error;

/// How one model is fed and read.
#[derive(Clone, Debug)]
pub struct Vision {
    pub input: InputShape,
    pub preprocessor: Preprocessor,
    pub decoder: Decoder,
    pub labels: Vec<String>,
}

impl Vision {
    /// The signature's element types must be those of the buffers that will hold the tensors.
    pub fn new(signature: &Signature, options: &DecodeOptions) -> Result<Self> {
        let input = InputShape::of(signature)?;
        let names = match (&options.labels, signature.metadata.get("names")) {
            (Some(file), _) => Some(file.names()?.to_vec()),
            (None, Some(text)) => Some(
                labels::parse_metadata(text).context("the `names` in its metadata are unreadable: give --labels")?,
            ),
            (None, None) => None,
        };
        let labels = names.as_ref().map(|names| names.len() as u32);
        let evidence = decoders::Evidence { signature, input, labels, task: options.task, named: false };
        let decoder = Decoder::choose(&evidence, options.decoder())?;

        let classes = decoder.classes() - usize::from(decoder.head.scores == abi::Scores::OnePerRow);
        let names = names.unwrap_or_else(|| vec![String::new(); classes]);
        let given = names.iter().filter(|name| !name.is_empty()).count();
        let Some(labels) = labels::fit(names, classes, decoder.head.first_class == 1) else {
            let source = options.labels.as_ref().map_or("its metadata".into(), ToString::to_string);
            usage_error!("it has {classes} classes, but {source} has {given} labels");
        };
        let preprocessor = Preprocessor::new(&input, &options.recipe(decoder.recipe.for_model(signature))?);
        Ok(Self { input, preprocessor, decoder, labels })
    }

    /// The score that each class must exceed, and then the least of those.
    pub fn thresholds(&self, filter: &FilterOptions) -> Result<Vec<f32>> {
        if filter.max_size.is_some_and(|most| most < filter.min_size) {
            usage_error!("--min-size is above --max-size, so no box can be reported");
        }
        let mut thresholds = vec![0.0; self.decoder.classes() + 1];
        self.write_thresholds(filter, &mut thresholds);
        let mut named = filter.only.iter().chain(filter.label_score.iter().map(|(label, _)| label));
        if let Some(unknown) = named.find(|label| !self.labels.contains(label)) {
            usage_error!("it has no label `{unknown}`; `jetlens inspect` lists its labels");
        }
        Ok(thresholds)
    }

    /// As [`Self::thresholds`], in place.
    pub fn write_thresholds(&self, filter: &FilterOptions, thresholds: &mut [f32]) {
        thresholds.fill(filter.score);
        for (threshold, label) in thresholds.iter_mut().zip(&self.labels) {
            if !filter.only.is_empty() && !filter.only.contains(label) {
                *threshold = f32::INFINITY;
            } else if let Some((_, score)) = filter.label_score.iter().rfind(|(name, _)| name == label) {
                *threshold = *score;
            }
        }
        let classes = self.decoder.classes();
        thresholds[classes] = thresholds[..classes].iter().copied().fold(f32::INFINITY, f32::min);
    }
}
