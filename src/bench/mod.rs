//! Times the frame path, from a frame in the pool to its JSON bytes, beside the floor that the bare engine sets.

mod figures;
mod floor;
mod layers;
mod replay;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use figures::Figures;
use figures::{Live, Samples};
use floor::Floor;
pub use layers::{LayerTimes, measure_layers};
use replay::Recording;

use crate::camera::Camera;
use crate::config::RunOptions;
use crate::engine::{BuildOptions, Model};
use crate::pipeline::{Analyser, Memory, Run, Slot, Stats};
use crate::report::JsonEncoder;
use crate::service;

/// Our frames and the floor's alternate in this many rounds, so that a drifting clock speed affects both alike.
const ROUNDS: u64 = 10;
const LIVE_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 30);

struct Bench {
    analyser: Analyser,
    encoder: JsonEncoder,
    recordings: Vec<Recording>,
    /// The first camera's frames, already in the pool's kind of memory.
    slots: std::collections::VecDeque<Slot>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct BenchOptions {
    /// Takes the floor from this engine or model, such as a plan from NVIDIA's parser
    #[arg(long, value_name = "FILE")]
    pub floor: Option<PathBuf>,

    /// How long to also play the cameras at 30 frames a second
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    pub live: u16,

    /// Repacks I420 frames, as Y4M files hold them, into NV12, as cameras give them
    #[arg(long)]
    pub nv12: bool,
}

pub fn measure(model: &Model, cameras: Vec<Camera>, options: &RunOptions, bench: &BenchOptions) -> Result<Figures> {
    let (floor_model, live) = (bench.floor.clone().map(Model::File), Duration::from_secs(bench.live.into()));
    let analyser = Analyser::load(model, options, &options.load_request(cameras.len())?)?;
    let encoder = JsonEncoder::new(&service::catalog(&analyser, &cameras, options));
    let recordings =
        cameras.into_iter().map(|camera| Recording::of(camera, &analyser, bench.nv12)).collect::<Result<Vec<_>>>()?;
    let layout = recordings[0].layout();
    let mut floor = match analyser.memory {
        Memory::Heap => None,
        _ => {
            let build = BuildOptions { batch: analyser.batch, ..BuildOptions::default() };
            Some(Floor::load(floor_model.as_ref().unwrap_or(model), options, build, layout.bytes())?)
        }
    };
    let frames = options.frames.unwrap_or(if floor.is_some() { 2000 } else { 30 });
    let mut figures = Figures::new(&analyser, &layout, recordings.len(), frames);
    let mut bench = Bench { slots: recordings[0].slots(&analyser)?, analyser, encoder, recordings };

    let mut samples = Samples::default();
    for round in 0..=frames.min(ROUNDS) {
        if round == 1 {
            // The first round only warms up.
            samples = Samples::default();
        }
        // Each has its turn alone, since two engines that alternate push each other out of the GPU's cache.
        let turn = || 0..frames.div_ceil(ROUNDS);
        turn().try_for_each(|_| bench.time_frame(&mut samples))?;
        turn().try_for_each(|_| bench.time_stages(&mut samples))?;
        if let Some(floor) = &mut floor {
            turn().try_for_each(|_| floor.time(&mut samples))?;
        }
    }
    figures.set_latencies(samples);

    let batches = frames.div_ceil(bench.analyser.batch as u64);
    let wanted = batches * bench.analyser.batch as u64;
    figures.frames_per_second = bench.play(None, |results, _| results >= wanted)?.frames_per_second;
    figures.floor_frames_per_second = floor.as_mut().map(|floor| floor.frames_per_second(batches)).transpose()?;
    if !live.is_zero() {
        figures.live = Some(bench.play(Some(LIVE_INTERVAL), |_, time| time >= live)?);
    }
    Ok(figures)
}

impl Bench {
    fn time_frame(&mut self, samples: &mut Samples) -> Result<()> {
        let mut batch: Vec<_> = self.slots.pop_front().into_iter().collect();
        let began = Instant::now();
        batch.iter_mut().try_for_each(|slot| slot.pixels.start_upload(slot.frame.layout.bytes()))?;
        self.analyser.start(&mut batch)?;
        let launched = Instant::now();
        self.analyser.finish()?;
        let finished = Instant::now();
        let (mut found, mut encoded) = (finished, finished);
        let encode = |analysed: crate::pipeline::Analysed| {
            found = Instant::now();
            std::hint::black_box(self.encoder.encode(&analysed.result()));
            encoded = Instant::now();
            Ok(())
        };
        self.analyser.report(encode, |slot| self.slots.push_back(slot))?;
        samples.total.push(encoded - began);
        samples.launch.push(launched - began);
        samples.objects.push(found - finished);
        samples.json.push(encoded - found);
        Ok(())
    }

    fn time_stages(&mut self, samples: &mut Samples) -> Result<()> {
        self.slots.rotate_left(1);
        let [preprocess, inference, decode] = self.analyser.time_stages(std::slice::from_ref(&self.slots[0]))?;
        samples.preprocess.push(preprocess);
        samples.inference.push(inference);
        samples.decode.push(decode);
        Ok(())
    }

    /// Runs every camera through the pipeline's own threads, with `interval` between its frames or else flat out, until
    /// the results and the time so far are enough.
    fn play(&mut self, interval: Option<Duration>, is_enough: impl Fn(u64, Duration) -> bool) -> Result<Live> {
        let cameras: Vec<_> = self.recordings.iter().map(|recording| recording.camera(interval)).collect();
        // Filling each camera's buffers for the first time is no part of the steady state.
        let mut warm_up = vec![4 * self.analyser.batch.div_ceil(cameras.len()); cameras.len()];
        let (stop, stats) = (AtomicBool::new(false), Stats::new(cameras.len()));
        let (mut began, mut ended, mut latencies) = (Clocks::now(), None, Vec::new());
        let run = Run { stop: &stop, most_results: None, stats: &stats, hub: None };
        run.go(&mut self.analyser, cameras, |analysed| {
            std::hint::black_box(self.encoder.encode(&analysed.result()));
            if warm_up.iter().any(|&left| left > 0) {
                warm_up[analysed.slot.camera] = warm_up[analysed.slot.camera].saturating_sub(1);
                began = Clocks::now();
            } else if ended.is_none() {
                latencies.push(analysed.slot.frame.captured.elapsed());
                ended = is_enough(latencies.len() as u64, began.wall.elapsed()).then(Clocks::now);
                stop.store(ended.is_some(), Relaxed);
            }
            Ok(())
        })?;
        let ended = ended.context("the cameras stopped before the benchmark did")?;
        Ok(Live::new(latencies, ended.wall - began.wall, ended.cpu - began.cpu))
    }
}

#[derive(Clone, Copy)]
struct Clocks {
    wall: Instant,
    /// Of every thread, the driver's too.
    cpu: Duration,
}

impl Clocks {
    fn now() -> Self {
        let cpu = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        Self { wall: Instant::now(), cpu: cpu.try_into().unwrap_or_default() }
    }
}
