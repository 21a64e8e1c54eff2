//! Cameras and files, through the library, against OpenCV, ffmpeg, GStreamer and an RTSP server.

mod batches;
#[path = "../common/mod.rs"]
mod common;
mod jetson;
mod make;
mod pictures;
mod rtsp;
mod service;
mod settings;
mod support;
mod synthetic;
mod video;
mod webcam;
mod y4m;
