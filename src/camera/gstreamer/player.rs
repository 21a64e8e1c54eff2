//! A pipeline as a source of frames.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::pipeline::{Pipeline, Pulled, stuck_pipelines};
use super::sample::Sample;
use super::{Argus, Launch};
use crate::camera::colour::widen_limited_rgb;
use crate::camera::corrupt::CorruptFrames;
use crate::camera::rate::RateLimit;
use crate::camera::reconnect::{Connection, Connector, NeedsRestart};
use crate::camera::{CameraSettings, Capture, Colours, Frame, FrameBuffer, Source};

/// How long a file may take to give its first frame or an error, at each attempt. Now and then `decodebin` swallows an
/// error that comes while it is still adding the demuxer, and then waits for ever.
const FILE_TIMEOUTS: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(6), Duration::from_secs(20)];
/// A file has stalled after this many waits in a row, about 20 s. Unlike a clock, a count holds while we are suspended.
const MOST_IDLE_PULLS: u32 = 200;
/// The step in time after a file's frame whose own is missing, or jumps.
const USUAL_STEP_US: u64 = 33_333;
/// A file that ends further than this from the length it claims was cut short. Its sound may run on for less.
const END_TOLERANCE: Duration = Duration::from_secs(1);
/// A pipeline that is stuck in stopping keeps its memory, so each after the first puts the next attempt off by this.
const WAIT_PER_STUCK_PIPELINE: Duration = Duration::from_secs(15);
/// Over all cameras. Only the end of the process frees them.
const MOST_STUCK_PIPELINES: usize = 16;

pub struct Player {
    /// A file's first frame, read at once to find out whether it plays.
    pending: Option<Sample>,
    pipeline: Pipeline,
    label: String,
    is_live: bool,
    is_bt601_unless_tagged: bool,
    colours: Colours,
    limit: RateLimit,
    corrupt_frames: CorruptFrames,
    frames: u64,
    idle_pulls: u32,
    time_us: u64,
    last_stream_time_us: Option<u64>,
    last_arrival: Instant,
}

impl Player {
    fn start(launch: &Launch, colours: Colours, max_rate: Option<f64>, token: Arc<()>) -> Result<Self> {
        let pipeline = Pipeline::play(launch, token).context(launch.label.clone())?;
        Ok(Self {
            pending: None,
            pipeline,
            label: launch.label.clone(),
            is_live: launch.is_live,
            is_bt601_unless_tagged: launch.is_bt601_unless_tagged(),
            colours: Colours { range: colours.range.or(launch.range), ..colours },
            limit: RateLimit::new(max_rate),
            corrupt_frames: CorruptFrames::of(&launch.label),
            frames: 0,
            idle_pulls: 0,
            time_us: 0,
            last_stream_time_us: None,
            last_arrival: Instant::now(),
        })
    }

    pub fn file(launch: &Launch, colours: Colours) -> Result<Self> {
        let fails = || format!("{} does not play as video", launch.label);
        for timeout in FILE_TIMEOUTS {
            let mut player = Self::start(launch, colours, None, Arc::default())?;
            player.pending = player.first_sample(timeout).with_context(fails)?;
            if player.pending.is_some() {
                return Ok(player);
            }
        }
        bail!("{}: no frame came", fails())
    }

    fn first_sample(&mut self, timeout: Duration) -> Result<Option<Sample>> {
        let started = Instant::now();
        while started.elapsed() < timeout {
            match self.pipeline.pull()? {
                Pulled::Sample(sample) => return Ok(Some(sample)),
                Pulled::Nothing => {}
                Pulled::End => bail!("it holds no frame"),
            }
        }
        Ok(None)
    }

    /// The stream's time, from zero and never backwards.
    fn advance_time(&mut self, stream_time_us: Option<u64>, arrival: Instant) -> u64 {
        let step_us = stream_time_us.zip(self.last_stream_time_us).and_then(|(now, last)| now.checked_sub(last));
        self.last_stream_time_us = stream_time_us;
        let waited = arrival - std::mem::replace(&mut self.last_arrival, arrival);
        self.time_us += match step_us {
            _ if self.frames == 0 => 0,
            // MJPEG over HTTP, for one, has no times of its own.
            None | Some(0) if self.is_live => waited.as_micros() as u64,
            _ => step_us.unwrap_or(USUAL_STEP_US),
        };
        self.time_us
    }

    fn end(&self) -> Capture {
        let played = Duration::from_micros(self.time_us + self.time_us / self.frames.saturating_sub(1).max(1));
        let claimed = if self.is_live { None } else { self.pipeline.duration() };
        if let Some(claimed) = claimed.filter(|&claimed| claimed > played + END_TOLERANCE) {
            log::warn!("{}: its video ends after {played:.1?} of {claimed:.1?}; it may be cut short", self.label);
        }
        Capture::End
    }

    fn next_frame(&mut self, buffer: &mut dyn FrameBuffer) -> Result<Capture> {
        let sample =
            match self.pending.take().map_or_else(|| self.pipeline.pull(), |first| Ok(Pulled::Sample(first)))? {
                Pulled::Sample(sample) => sample,
                Pulled::Nothing => {
                    self.idle_pulls += u32::from(!self.is_live);
                    ensure!(self.idle_pulls < MOST_IDLE_PULLS, "its decoder has stalled after {} frames", self.frames);
                    return Ok(Capture::Idle);
                }
                Pulled::End => return Ok(self.end()),
            };
        let captured = Instant::now();
        let source_time_us = self.advance_time(sample.time_us(), captured);
        let number = self.limit.admit(self.frames, source_time_us);
        (self.frames, self.idle_pulls) = (self.frames + 1, 0);
        let Some(number) = number else { return Ok(Capture::Idle) };
        if sample.is_corrupt() {
            self.corrupt_frames.add_one();
            return Ok(Capture::Idle);
        }
        let layout = sample.copy_to(buffer, self.is_bt601_unless_tagged)?;
        let layout = widen_limited_rgb(self.colours.correct(layout), buffer)?;
        Ok(Capture::Frame(Frame { layout, number, captured, source_time_us, file: None }))
    }
}

impl Source for Player {
    fn is_live(&self) -> bool {
        self.is_live
    }

    fn read(&mut self, buffer: &mut dyn FrameBuffer) -> Result<Capture> {
        self.next_frame(buffer).with_context(|| self.label.clone())
    }
}

/// Starts a live pipeline, as often as it takes.
pub struct Streamer {
    launch: Launch,
    settings: CameraSettings,
    argus: Option<Argus>,
    /// Each pipeline holds a clone until it has stopped.
    token: Arc<()>,
    last_start: Instant,
}

impl Streamer {
    /// Fails for what no retry can mend: a missing plugin, or a wrong description.
    pub fn new(launch: Launch, settings: &CameraSettings, argus: Option<Argus>) -> Result<Self> {
        Pipeline::check(&launch)?;
        Ok(Self { launch, settings: settings.clone(), argus, token: Arc::default(), last_start: Instant::now() })
    }
}

impl Connector for Streamer {
    fn connect(&mut self, _: (u32, u32), _: &dyn FrameBuffer) -> Result<Connection> {
        let description = self.launch.label.clone();
        let stuck = stuck_pipelines();
        ensure!(stuck < MOST_STUCK_PIPELINES, NeedsRestart(format!("{stuck} GStreamer pipelines do not stop")));
        let wait = WAIT_PER_STUCK_PIPELINE * Arc::strong_count(&self.token).saturating_sub(2) as u32;
        ensure!(self.last_start.elapsed() >= wait, "{description}: earlier attempts are stuck");
        self.last_start = Instant::now();
        let player = Player::start(&self.launch, self.settings.colours, self.settings.max_rate, self.token.clone())?;
        Ok(Connection { source: Box::new(player), description })
    }

    fn delivered(&mut self) {
        // Those that got stuck before a working connection no longer count.
        if Arc::strong_count(&self.token) > 2 {
            self.token = Arc::default();
        }
        self.argus.iter().for_each(Argus::delivered);
    }

    fn failed(&mut self) {
        self.argus.iter().for_each(Argus::failed);
    }
}
