//! From the settings to sources.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::folder::Pictures;
use super::gstreamer::{Argus, Launch, Player, Streamer};
use super::rate::{Limited, RateLimit};
use super::reconnect::{Connector, Reconnecting};
use super::synthetic::{FRAMES_PER_SECOND, Pace, Scene, SyntheticCamera};
use super::y4m::Y4m;
use super::{CameraSettings, Colours, FrameLayout, Rotation, Source, View, picture, secrets, v4l2, y4m};
use crate::config::CameraOptions;
use crate::usage_error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Camera {
    pub name: String,
    pub source: Box<dyn Source>,
    pub view: View,
}

impl Camera {
    /// A camera with the default settings.
    pub fn new(name: impl Into<String>, source: impl Source + 'static) -> Self {
        Self { name: name.into(), source: Box::new(source), view: View::default() }
    }

    /// Tells a device, before its first read, how large a frame the model can make use of.
    pub fn serve_model(&mut self, input_width: u32, input_height: u32) {
        let [left, top, right, bottom] = self.view.region;
        let (width, height) = (input_width as f32 / (right - left), input_height as f32 / (bottom - top));
        match self.view.rotation {
            Rotation::None | Rotation::Half => self.source.prefer_size(width as u32, height as u32),
            Rotation::Quarter | Rotation::ThreeQuarters => self.source.prefer_size(height as u32, width as u32),
        }
    }
}

/// Opens every camera of `options`. What can never work is an error here, before any model is built. A live camera
/// is not reached until its first read, and may be absent until later.
pub fn open(options: &CameraOptions) -> Result<Vec<Camera>> {
    let argus = Argus::default();
    let open_one = |((name, settings), index)| open_among(name, &settings, index, &argus);
    options.cameras()?.into_iter().zip(0..).map(open_one).collect()
}

pub(crate) fn open_alone(name: String, settings: &CameraSettings) -> Result<Camera> {
    open_among(name, settings, 0, &Argus::default())
}

fn open_among(name: String, settings: &CameraSettings, index: u64, argus: &Argus) -> Result<Camera> {
    let source = Opener { name: &name, settings, index, argus }.open()?;
    Ok(Camera { name, source, view: settings.view })
}

struct Opener<'a> {
    name: &'a str,
    settings: &'a CameraSettings,
    index: u64,
    argus: &'a Argus,
}

impl Opener<'_> {
    fn open(&self) -> Result<Box<dyn Source>> {
        let text = self.settings.source.to_string_lossy();
        let path = Path::new(&self.settings.source);
        let url = text.trim().split_once("://").filter(|(scheme, _)| scheme.chars().all(char::is_alphanumeric));
        let Some((scheme, rest)) = url else {
            return match path {
                _ if text == "synthetic" => self.synthetic(),
                _ if v4l2::is_device(path) => Ok(self.reconnecting(v4l2::Webcam { settings: self.settings.clone() })),
                _ => self.file(path).map(|source| self.limited(source)),
            };
        };
        self.gstreamer(&scheme.to_lowercase(), rest).with_context(|| format!("camera {}", self.name))
    }

    fn gstreamer(&self, scheme: &str, rest: &str) -> Result<Box<dyn Source>> {
        let launch = match scheme {
            "csi" => {
                self.takes_only(&["size", "rate", "colours", "timeout"]).and(Launch::csi(rest, self.settings.mode))
            }
            "rtsp" | "rtsps" => self.takes_only(&["colours", "timeout"]).and(Launch::rtsp(scheme, rest)),
            "gst" => self.takes_only(&["colours", "timeout"]).and(Launch::custom(rest)),
            _ => usage_error!("{scheme}:// is not a kind of camera; give csi://, rtsp://, gst://PIPELINE or a path"),
        }?;
        if !launch.is_live {
            return Ok(self.limited(Box::new(Player::file(&launch, self.settings.colours)?)));
        }
        let argus = (scheme == "csi").then(|| self.argus.clone());
        Ok(self.reconnecting(Streamer::new(launch, self.settings, argus)?))
    }

    fn synthetic(&self) -> Result<Box<dyn Source>> {
        self.takes_only(&["size", "rate", "format", "colours"])?;
        let (mode, usual) = (self.settings.mode, SyntheticCamera::default_layout());
        let Some(format) = mode.format.map_or(Some(usual.format), |format| format.pixels()) else {
            usage_error!("camera {}: the synthetic camera has no compressed format", self.name)
        };
        let (width, height) = mode.size.unwrap_or((usual.width, usual.height));
        let layout = FrameLayout { matrix: usual.matrix, ..FrameLayout::packed(format, width, height) };
        let pace = Pace::Live { frames_per_second: mode.rate.unwrap_or(FRAMES_PER_SECOND) };
        let camera = SyntheticCamera::new(Scene::new(self.index), self.settings.colours.correct(layout), pace);
        Ok(self.limited(Box::new(camera)))
    }

    fn file(&self, path: &Path) -> Result<Box<dyn Source>> {
        self.takes_only(&["colours"])?;
        let colours = self.settings.colours;
        if y4m::is_standard_input(path) {
            return Ok(Box::new(Y4m::open(path, colours)?));
        }
        let metadata = path.metadata().map_err(|error| not_found(path, error))?;
        if metadata.is_dir() {
            self.takes_only(&[])?;
            return Ok(Box::new(Pictures::in_folder(path)?));
        }
        // A pipe cannot be looked into and then read again.
        if !metadata.is_file() {
            return Ok(Box::new(Y4m::open(path, colours)?));
        }
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(16).read_to_end(&mut start)).map_err(|e| not_found(path, e))?;
        ensure!(!start.is_empty(), "{}: the file is empty", path.display());
        let is_named = |names: &[&str]| picture::extension_is_among(path, names);
        if start.starts_with(y4m::SIGNATURE) || is_named(&["y4m"]) {
            Ok(Box::new(Y4m::open(path, colours)?))
        } else if picture::has_signature(&start) && !is_named(&["mjpg", "mjpeg"]) || picture::has_extension(path) {
            self.takes_only(&[])?;
            Ok(Box::new(Pictures::single(path)?))
        } else {
            // GStreamer's decoder never says that one has ended.
            ensure!(!start.starts_with(b"GIF8"), "{}: save the GIF as PNG, JPEG or MP4", path.display());
            let launch = Launch::video_file(path).with_context(|| {
                format!("{}: it is not a PNG, JPEG or Y4M file, and other files need GStreamer", path.display())
            })?;
            let player =
                Player::file(&launch, colours).map_err(|error| match picture::has_foreign_extension(path) {
                    true => anyhow!("{error:#}; save the picture as PNG or JPEG"),
                    false => error,
                })?;
            Ok(Box::new(player))
        }
    }

    /// Refuses a setting that this kind of source would have to ignore.
    fn takes_only(&self, keys: &[&str]) -> Result<()> {
        let CameraSettings { mode, colours, timeout, .. } = self.settings;
        let given = [
            ("size", mode.size.is_some(), "`size`; the source decides it"),
            ("rate", mode.rate.is_some(), "`rate`; to skip frames, set `max-rate`"),
            ("format", mode.format.is_some(), "`format`; the source decides it"),
            ("colours", *colours != Colours::default(), "`matrix` or `range`"),
            ("timeout", timeout.is_some(), "`timeout`"),
        ];
        match given.iter().find(|(key, is_given, _)| *is_given && !keys.contains(key)) {
            Some((.., refused)) => usage_error!("camera {}: this kind of source takes no {refused}", self.name),
            None => Ok(()),
        }
    }

    fn limited(&self, source: Box<dyn Source>) -> Box<dyn Source> {
        Box::new(Limited { source, limit: RateLimit::new(self.settings.max_rate) })
    }

    /// A connector applies the rate limit itself, to spare the copying and decoding of frames that it skips.
    fn reconnecting(&self, connector: impl Connector + 'static) -> Box<dyn Source> {
        let interval = |rate: Option<f64>| rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        let timeout = self.settings.timeout.unwrap_or(DEFAULT_TIMEOUT.max(3 * interval(self.settings.mode.rate)));
        Box::new(Reconnecting::new(self.name, connector, timeout + interval(self.settings.max_rate)))
    }
}

/// What was taken for a path may be a URL with a slip in it.
fn not_found(path: &Path, error: std::io::Error) -> anyhow::Error {
    let text = path.to_string_lossy();
    let hint = match () {
        () if text.contains('!') => "; a pipeline starts with gst://",
        () if text.contains('=') => "; a camera's settings go first, as in name=door,source=PATH",
        () if text.parse::<u8>().is_ok() => "; a USB camera is named as in /dev/video0",
        () => "",
    };
    anyhow!("cannot open the camera {}: {error}{hint}", secrets::hide(&text, &text))
}
