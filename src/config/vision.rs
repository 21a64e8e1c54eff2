//! How pictures are given to a model, how its outputs are read, and which objects are reported.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueHint};

use super::LabelFile;
use crate::limits::{CROP_SHARES, MAX_OBJECTS};
use crate::usage_error;
use crate::vision::decoders::{self, Task};
use crate::vision::{Channels, Fit, Interpolation, Recipe, Resize};

#[derive(Clone, Debug, Default, PartialEq, Args, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Decoding")]
pub struct DecodeOptions {
    /// The model's family [default: auto, from its metadata and output shapes]
    #[arg(long, value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(decoders::names())))]
    pub decoder: Option<String>,

    /// What a YOLO without metadata was trained for
    #[arg(long, value_enum)]
    pub task: Option<Task>,

    /// One class name per line [default: the model's metadata]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[serde(skip)]
    pub labels: Option<LabelFile>,

    /// How a frame is fitted to the model [default: as the family is trained]
    #[arg(long, value_enum)]
    pub resize: Option<Resize>,

    /// Keeps only this share of the resized picture's width and height, such as 0.875 [default: the model's, else 1]
    #[arg(long, value_name = "SHARE", value_parser = parse_crop)]
    pub crop: Option<f32>,

    /// How pixels are mixed in the resize [default: as the family is trained]
    #[arg(long, value_enum)]
    pub interpolation: Option<Interpolation>,

    /// The model's channel order [default: as the family is trained]
    #[arg(long, value_enum)]
    pub channels: Option<Channels>,

    /// Subtracted from each pixel: one value or three, on the 0-255 scale
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', num_args = 1..=3, value_parser = parse_number)]
    pub mean: Vec<f32>,

    /// Each pixel is then divided by this: one value or three, on the 0-255 scale
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', num_args = 1..=3, value_parser = parse_positive)]
    pub std: Vec<f32>,
}

impl DecodeOptions {
    /// The family that the user named.
    pub fn decoder(&self) -> Option<&str> {
        self.decoder.as_deref().filter(|name| *name != "auto")
    }

    /// A family's recipe with the user's changes.
    pub fn recipe(&self, usual: Recipe) -> Result<Recipe> {
        let per_channel = |option: &str, values: &[f32], usual: [f32; 3]| -> Result<_> {
            match *values {
                [] => Ok(usual),
                [all] => Ok([all; 3]),
                [first, second, third] => Ok([first, second, third]),
                _ => usage_error!("--{option} takes one value or three, not {}", values.len()),
            }
        };
        if !self.std.is_empty() && self.std.iter().all(|&std| std < 1.0) && self.mean.iter().all(|&mean| mean <= 1.0) {
            usage_error!("--mean and --std are on the 0-255 scale: multiply values for the 0-1 scale by 255");
        }
        // A model's crop belongs to its own way of resizing.
        let fit = self.resize.filter(|&resize| resize != usual.fit.resize).map_or(usual.fit, Fit::whole);
        Ok(Recipe {
            fit: Fit { crop: self.crop.unwrap_or(fit.crop), ..fit },
            interpolation: self.interpolation.unwrap_or(usual.interpolation),
            channels: self.channels.unwrap_or(usual.channels),
            mean: per_channel("mean", &self.mean, usual.mean)?,
            deviation: per_channel("std", &self.std, usual.deviation)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// Objects must score above this
    #[arg(long, default_value_t = Self::default().score, value_parser = parse_fraction)]
    pub score: f32,

    /// Of two boxes of one class that overlap by more than this, the worse is dropped
    #[arg(long, default_value_t = Self::default().iou, value_parser = parse_fraction)]
    pub iou: f32,

    /// Lets NMS drop a box for one of another class too
    #[arg(long)]
    pub agnostic_nms: bool,

    /// Reports only these labels; repeats
    #[arg(long, value_name = "LABEL")]
    pub only: Vec<String>,

    /// Replaces --score for one label; repeats
    #[arg(long, value_name = "LABEL=SCORE", value_parser = parse_label_score)]
    pub label_score: Vec<(String, f32)>,

    /// Drops boxes that are narrower or lower than this
    #[arg(long, value_name = "PIXELS", default_value_t = 0.0, value_parser = parse_number)]
    pub min_size: f32,

    /// Drops boxes that are wider or taller than this
    #[arg(long, value_name = "PIXELS", value_parser = parse_positive)]
    pub max_size: Option<f32>,

    /// The most objects in a result [default: 300, or 5 for a classifier]
    #[arg(long, visible_alias = "top-k", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_OBJECTS as i64))]
    pub max_objects: Option<u16>,
}

impl Default for FilterOptions {
    fn default() -> Self {
        Self {
            score: 0.25,
            iou: 0.45,
            agnostic_nms: false,
            only: vec![],
            label_score: vec![],
            min_size: 0.0,
            max_size: None,
            max_objects: None,
        }
    }
}

fn parse_number(text: &str) -> Result<f32, &'static str> {
    text.trim().parse().ok().filter(|value: &f32| value.is_finite()).ok_or("expected a number, such as 0.5")
}

fn parse_positive(text: &str) -> Result<f32, &'static str> {
    Some(parse_number(text)?).filter(|&value| value > 0.0).ok_or("expected a number above zero")
}

fn parse_fraction(text: &str) -> Result<f32, &'static str> {
    Some(parse_number(text)?).filter(|value| (0.0..=1.0).contains(value)).ok_or("expected a number from 0 to 1")
}

fn parse_crop(text: &str) -> Result<f32, String> {
    let expected = || format!("expected a number from {} to {}", CROP_SHARES.start(), CROP_SHARES.end());
    parse_number(text).ok().filter(|share| CROP_SHARES.contains(share)).ok_or_else(expected)
}

fn parse_label_score(text: &str) -> Result<(String, f32), &'static str> {
    let (label, score) = text.rsplit_once('=').ok_or("expected a label and a score, such as person=0.6")?;
    Ok((label.trim().to_owned(), parse_fraction(score)?))
}
