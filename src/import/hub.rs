//! The labels and the preprocessing that Hugging Face's exporter writes beside a `model.onnx`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Training;
use crate::config::read_text;
use crate::limits::CROP_SHARES;

/// Pillow's numbers for its filters.
const BILINEAR: u8 = 2;
const BICUBIC: u8 = 3;
/// From this size on ConvNeXt's processor stretches, and ignores its `crop_pct`.
const UNCROPPED_FROM: f32 = 384.0;
/// The processors for which a bare number is a square even where a crop follows.
const SQUARE_BY_DEFAULT: [&str; 3] = ["DeiT", "Beit", "EfficientNet"];
const UNNORMALISED: (PerChannel, PerChannel) = (PerChannel::All(0.0), PerChannel::All(1.0));

/// The keys that tell the hub's `config.json` from any other file of that name.
#[derive(Deserialize)]
struct Marks {
    model_type: Option<IgnoredAny>,
    pretrained_cfg: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Config {
    id2label: Option<BTreeMap<usize, String>>,
    problem_type: Option<String>,
    num_channels: Option<usize>,
    label_names: Option<Vec<String>>,
    pretrained_cfg: Option<Timm>,
}

#[derive(Deserialize)]
struct Timm {
    input_size: [usize; 3],
    interpolation: String,
    crop_pct: f32,
    crop_mode: Option<String>,
    mean: PerChannel,
    std: PerChannel,
}

/// A key that is left out has a default in the processor's class, and leaves the family's own habit here.
#[derive(Deserialize)]
struct Processor {
    size: Option<Size>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    crop_pct: Option<f32>,
    resample: Option<u8>,
    do_flip_channel_order: Option<bool>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f32>,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
    max_size: Option<f32>,
    rescale_offset: Option<bool>,
    include_top: Option<bool>,
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Size {
    Exact {
        height: f32,
        width: f32,
    },
    Shortest {
        shortest_edge: f32,
    },
    /// Older files: a square, or the shortest edge where a crop follows.
    Number(f32),
    Other(IgnoredAny),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum PerChannel {
    Each([f32; 3]),
    Only([f32; 1]),
    All(f32),
}

/// Metadata for the model at `path`. Other models in its folder, which have names of their own, get none.
pub fn metadata(path: &Path) -> Result<BTreeMap<String, String>> {
    let mut metadata = BTreeMap::new();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let marks = || read::<Marks>(path, "config.json").ok().flatten();
    let is_export = (stem == "model" || stem.starts_with("model_"))
        && marks().is_some_and(|marks| marks.model_type.or(marks.pretrained_cfg).is_some());
    let Some(config) = is_export.then(|| read::<Config>(path, "config.json")).transpose()?.flatten() else {
        return Ok(metadata);
    };
    if let Some(names) = config.label_names.or(config.id2label.map(|names| names.into_values().collect())) {
        metadata.insert("names".to_owned(), serde_json::to_string(&names)?);
    }
    let (mut training, size) = match config.pretrained_cfg {
        Some(timm) => timm.training(),
        None => read(path, "preprocessor_config.json")?.map(Processor::training).unwrap_or_default(),
    };
    let is_sound = training.crop.is_none_or(|crop| CROP_SHARES.contains(&crop))
        && training.normalisation.is_none_or(|(_, deviation)| deviation.iter().all(|value| value.is_normal()));
    ensure!(is_sound, "the settings beside it give an impossible crop or deviation: mend or remove them");
    training.multi_label = config.problem_type.as_deref() == Some("multi_label_classification");
    training.note_in(&mut metadata);
    if let Some(size) = size {
        // The exporter leaves every axis of the input open.
        metadata.insert("imgsz".to_owned(), format!("{size:?}"));
        metadata.insert("channels".to_owned(), config.num_channels.unwrap_or(3).to_string());
    }
    Ok(metadata)
}

fn read<T: DeserializeOwned>(model: &Path, name: &str) -> Result<Option<T>> {
    // The hub's repositories keep their exports in a folder `onnx`, below the settings.
    let above = std::path::absolute(model)?
        .parent()
        .filter(|folder| folder.ends_with("onnx"))
        .map(|it| it.with_file_name(name));
    let path = above.filter(|_| !model.with_file_name("config.json").exists()).unwrap_or(model.with_file_name(name));
    let parse = || anyhow::Ok(serde_json::from_str(&read_text(&path)?)?);
    path.is_file().then(parse).transpose().with_context(|| format!("mend or remove the {name} beside it"))
}

/// With the input's height and width.
type Stated = (Training, Option<[usize; 2]>);

impl Timm {
    fn training(self) -> Stated {
        let resize = match self.crop_mode.as_deref() {
            Some("squash") => "stretch",
            Some("border") => "letterbox",
            _ => "crop",
        };
        let training = Training {
            resize: Some(resize.to_owned()),
            crop: Some(self.crop_pct),
            interpolation: Some(format!("pillow-{}", self.interpolation)),
            normalisation: Some((self.mean.times(255.0), self.std.times(255.0))),
            ..Training::default()
        };
        (training, Some([self.input_size[1], self.input_size[2]]))
    }
}

impl Processor {
    fn training(self) -> Stated {
        let crop = self.crop_size.filter(|_| self.do_center_crop != Some(false)).and_then(Size::sides);
        let class = self.image_processor_type.or(self.feature_extractor_type).unwrap_or_default();
        let (resize, resized) = match self.size.filter(|_| self.max_size.is_none()) {
            Some(Size::Number(side)) if SQUARE_BY_DEFAULT.iter().any(|name| class.starts_with(name)) => {
                (Some("stretch"), Some([side; 2]))
            }
            Some(Size::Number(edge) | Size::Shortest { shortest_edge: edge }) if class.starts_with("Levit") => {
                (Some("crop"), Some([(edge * 256.0 / 224.0).floor(); 2]))
            }
            Some(Size::Number(edge) | Size::Shortest { shortest_edge: edge }) if self.crop_pct.is_some() => {
                (Some(if edge < UNCROPPED_FROM { "crop" } else { "stretch" }), Some([edge; 2]))
            }
            Some(Size::Number(edge) | Size::Shortest { shortest_edge: edge }) if crop.is_some() => {
                (Some("crop"), Some([edge; 2]))
            }
            Some(size @ (Size::Number(_) | Size::Exact { .. })) => (Some("stretch"), size.sides()),
            _ => (None, None),
        };
        let unit = if self.do_rescale == Some(false) { 1.0 } else { self.rescale_factor.map_or(255.0, f32::recip) };
        let normalisation = match self.do_normalize {
            Some(false) => Some(UNNORMALISED),
            // MobileViT's processor has no such step, and only it names the channel order.
            None if self.do_flip_channel_order.is_some() => Some(UNNORMALISED),
            _ => self.image_mean.zip(self.image_std),
        };
        // EfficientNet's processor can subtract one first, and divide twice.
        let normalisation = normalisation.map(|(mean, std)| {
            let offset = if self.rescale_offset == Some(true) { unit } else { 0.0 };
            let again =
                self.image_std.filter(|_| self.include_top == Some(true)).map_or([1.0; 3], |std| std.times(1.0));
            (mean.times(unit).map(|mean| mean + offset), [0, 1, 2].map(|index| std.times(unit)[index] * again[index]))
        });
        let training = Training {
            resize: resize.map(str::to_owned),
            crop: match self.crop_pct {
                Some(share) => (resize == Some("crop")).then_some(share),
                None => crop.zip(resized).map(|(crop, resized)| crop[0] / resized[0]),
            },
            cuts_less_first: true,
            interpolation: match self.resample {
                Some(BILINEAR) => Some("pillow-bilinear".to_owned()),
                Some(BICUBIC) => Some("pillow-bicubic".to_owned()),
                _ => None,
            },
            channels: (self.do_flip_channel_order == Some(true)).then(|| "bgr".to_owned()),
            multi_label: false,
            normalisation,
        };
        (training, crop.or(resized).map(|sides| sides.map(|side| side as usize)))
    }
}

impl PerChannel {
    fn times(self, unit: f32) -> [f32; 3] {
        match self {
            Self::Each(values) => values.map(|value| value * unit),
            Self::Only([value]) | Self::All(value) => [value * unit; 3],
        }
    }
}

impl Size {
    fn sides(self) -> Option<[f32; 2]> {
        match self {
            Self::Exact { height, width } => Some([height, width]),
            Self::Number(side) => Some([side; 2]),
            _ => None,
        }
    }
}
