//! The pipeline for each kind of source.
//!
//! Only `gst://` puts users' text into a description. Paths, URLs and passwords are set afterwards as properties, where
//! nothing parses them.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use super::library::has_element;
use super::mp4;
use super::rtsp::RtspUrl;
use crate::camera::{ColourRange, ModeRequest};
use crate::usage_error;

pub const SOURCE: &CStr = c"source";
pub const SINK: &CStr = c"jetlens_sink";

/// `videoconvert` passes the formats that the kernel reads through untouched.
const TO_SINK: &str = "videoconvert ! video/x-raw,format={NV12,I420,YUY2,UYVY,RGB,BGR,GRAY8} ! \
    appsink name=jetlens_sink sync=false max-buffers=2 enable-last-sample=false";
/// It takes the decoder of highest rank, which on a Jetson is the hardware's, and leaves sound undecoded.
const DECODE: &str = "decodebin caps=video/x-raw(ANY) expose-all-streams=false";
const FROM_NVMM: &str = "nvvidconv ! video/x-raw,format={NV12,I420}";

pub struct Launch {
    pub description: String,
    /// Of the element named [`SOURCE`].
    pub properties: Vec<(&'static CStr, CString)>,
    /// How messages name it, with no password.
    pub label: String,
    /// What GStreamer's messages must not repeat passwords from.
    pub private_text: String,
    pub is_live: bool,
    /// What the source is known to have, whatever its caps say.
    pub range: Option<ColourRange>,
}

impl Launch {
    fn new(elements: &str, label: &str, is_live: bool) -> Self {
        let description = format!("{elements} ! {TO_SINK}");
        Self {
            description,
            properties: Vec::new(),
            label: label.into(),
            private_text: String::new(),
            is_live,
            range: None,
        }
    }

    pub fn csi(sensor: &str, mode: ModeRequest) -> Result<Self> {
        let Ok(sensor) = sensor.parse::<u8>() else { usage_error!("expected a sensor's number, as in csi://0") };
        let size = mode.size.map(|(width, height)| format!(",width={width},height={height}")).unwrap_or_default();
        let rate = mode.rate.map(|rate| format!(",framerate={}/1000", (rate * 1000.0).round())).unwrap_or_default();
        let caps = format!("video/x-raw(memory:NVMM),format=NV12{size}{rate}");
        let elements = format!("nvarguscamerasrc sensor-id={sensor} ! {caps} ! {FROM_NVMM}");
        Ok(Self::new(&elements, &format!("csi://{sensor}"), true))
    }

    pub fn rtsp(scheme: &str, rest: &str) -> Result<Self> {
        let url = RtspUrl::parse(scheme, rest)?;
        // TCP tells at once of a server that is gone, and loses no packets, so there are none to wait for. The queue
        // bounds the delay, and the memory, when the decoder cannot keep up.
        let elements = format!(
            "rtspsrc name=source protocols=tcp latency=0 ! application/x-rtp,media=video ! \
             queue leaky=downstream max-size-time=2000000000 max-size-bytes=16000000 max-size-buffers=0 ! {}",
            decoder(has_nvidia_converter()?)
        );
        let mut properties = vec![(c"location", CString::new(url.location.as_str())?)];
        if !url.user.is_empty() {
            properties.extend([(c"user-id", CString::new(url.user)?), (c"user-pw", CString::new(url.password)?)]);
        }
        Ok(Self { properties, private_text: url.location, ..Self::new(&elements, &url.server, true) })
    }

    pub fn video_file(path: &Path) -> Result<Self> {
        let on_nvidia = has_nvidia_converter()?;
        // Phones note which way is up, as they do in pictures.
        let elements =
            format!("filesrc name=source ! {} ! videoconvert ! videoflip video-direction=auto", decoder(on_nvidia));
        let properties = vec![(c"location", CString::new(path.as_os_str().as_bytes())?)];
        // What NVIDIA's converter makes of full range is unknown, so there the caps stand.
        let range = (!on_nvidia && mp4::has_full_range(path)).then_some(ColourRange::Full);
        Ok(Self { properties, range, ..Self::new(&elements, &path.display().to_string(), false) })
    }

    /// Takes a pipeline as people have it: with the shell's quotes around caps, or OpenCV's `appsink` at its end.
    pub fn custom(text: &str) -> Result<Self> {
        let mut links: Vec<_> = text.split('!').map(unquote_caps).collect();
        links.pop_if(|last| last.split_whitespace().next() == Some("appsink"));
        if links.iter().all(|link| link.trim().is_empty()) {
            usage_error!("expected a pipeline, as in \"gst://videotestsrc is-live=true\"");
        }
        let words: Vec<_> = text.split([' ', '\t', '\n', '!', '=']).filter(|word| !word.is_empty()).collect();
        let has_an_end = words.iter().any(|word| word.ends_with("filesrc") || word.contains("file://"))
            || words.windows(2).any(|pair| matches!(pair[0], "num-buffers" | "num_buffers") && pair[1] != "-1");
        Ok(Self { private_text: text.into(), ..Self::new(&links.join("!"), "its pipeline", !has_an_end) })
    }

    /// NVIDIA's converter writes BT.601 at any size, and does not say so in its caps.
    pub fn is_bt601_unless_tagged(&self) -> bool {
        self.description.contains("nvvidconv")
    }
}

fn has_nvidia_converter() -> Result<bool> {
    has_element(c"nvvidconv")
}

fn decoder(on_nvidia: bool) -> String {
    // The first converter brings a software decoder's frames to NVMM, since older ones need that on one side.
    let through_nvmm = format!("{DECODE} ! nvvidconv ! video/x-raw(memory:NVMM) ! {FROM_NVMM}");
    if on_nvidia { through_nvmm } else { DECODE.into() }
}

fn unquote_caps(link: &str) -> &str {
    let inside = link.trim().strip_prefix(['\'', '"']).and_then(|rest| rest.strip_suffix(['\'', '"']));
    inside.filter(|caps| ["video/", "image/", "application/"].iter().any(|kind| caps.starts_with(kind))).unwrap_or(link)
}
