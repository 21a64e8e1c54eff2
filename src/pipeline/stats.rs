//! Running totals, written by the frame path and read from any thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

/// The parts of a frame's way, in order.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// From capture until the device is free.
    Waiting,
    /// Preprocessing, the network and decoding, which on a GPU are one launch.
    Model,
    /// NMS and masks.
    Objects,
    /// With zones and lines.
    Tracking,
    /// The copies for the links and for pictures.
    Report,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Waiting, Self::Model, Self::Objects, Self::Tracking, Self::Report];

    pub fn name(self) -> &'static str {
        ["waiting", "model", "objects", "tracking", "report"][self as usize]
    }
}

#[derive(Debug, Default)]
pub struct CameraStats {
    /// A live camera that has failed, and is being tried again.
    pub is_offline: AtomicBool,
    /// It will give no more frames, as a file at its end.
    pub has_ended: AtomicBool,
    pub results: AtomicU64,
    /// Frames that the source skipped, or that a newer one displaced.
    pub frames_dropped: AtomicU64,
    /// Candidates that passed their threshold but were not among the best that fit the buffer.
    pub candidates_dropped: AtomicU64,
    /// From capture to result, summed over the results.
    pub latency_us: AtomicU64,
    stages_ns: [AtomicU64; Stage::ALL.len()],
}

impl CameraStats {
    pub fn add_time(&self, stage: Stage, time: Duration) {
        self.stages_ns[stage as usize].fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Summed over the results.
    pub fn time_ns(&self, stage: Stage) -> u64 {
        self.stages_ns[stage as usize].load(Relaxed)
    }
}

#[derive(Debug)]
pub struct Stats {
    pub cameras: Vec<CameraStats>,
    /// Rises several times a second, with or without frames, unless the device hangs.
    pub heartbeats: AtomicU64,
}

impl Stats {
    pub fn new(cameras: usize) -> Self {
        Self { cameras: (0..cameras).map(|_| CameraStats::default()).collect(), heartbeats: AtomicU64::new(0) }
    }
}
