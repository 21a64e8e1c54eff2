//! CSI cameras, RTSP streams, video files and users' own pipelines, through GStreamer loaded at run time.

mod argus;
mod jitter_buffers;
mod launch;
mod library;
mod mp4;
mod object;
mod pipeline;
mod player;
mod rtsp;
mod sample;
#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod sys;

pub use argus::Argus;
pub use launch::Launch;
pub use player::{Player, Streamer};
