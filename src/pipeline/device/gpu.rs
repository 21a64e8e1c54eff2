//! The frame path on the GPU: two kernels around the engine, in one launch of a captured graph.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::sleeper::{Sleeper, sharpen_timers};
use super::{Device, Slot};
use crate::backend::cuda::{CapturedGraph, DeviceBuffer, Event, Kernel, Launch, Module, PinnedBuffer, Stream};
use crate::backend::tensorrt::Runner;
use crate::vision::abi::{self, MaskJob};
use crate::vision::{MaskSource, Vision, describe_frame};

const STAGES: [Stage; 3] = [Stage::Preprocess, Stage::Model, Stage::Decode];
/// One for each pixel of the `preprocess` kernel's tile.
const PIXEL_THREADS: u32 = 256;
const PIXEL_BLOCKS_PER_MULTIPROCESSOR: u32 = 6;
/// As the `decode` kernel is declared.
const THREADS: u32 = 128;
/// Stands in a result's count until the `decode` kernel writes that, last of all.
const PENDING: u32 = u32::MAX;
/// Watching the counts costs less than asking the driver, but only the driver knows of a fault.
const LONGEST_WATCH: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Stage {
    Preprocess,
    Model,
    Decode,
}

pub struct GpuDevice {
    /// One for each batch size, or none if the engine cannot be captured.
    graphs: Vec<CapturedGraph>,
    stage_graphs: Option<(usize, Vec<CapturedGraph>)>,
    work: Work,
    stream: Stream,
    started: Instant,
    sleepers: Vec<Sleeper>,
}

/// The engine, the kernels and all the memory that they use.
struct Work {
    runner: Runner,
    vision: Vision,
    preprocess: Kernel,
    decode: Kernel,
    masks: Kernel,
    /// The engine's input, then its outputs.
    ports: Vec<DeviceBuffer>,
    output_addresses: DeviceBuffer,
    thresholds: DeviceBuffer,
    tallies: DeviceBuffer,
    keys: DeviceBuffer,
    frames: PinnedBuffer,
    results: PinnedBuffer,
    mask_jobs: PinnedBuffer,
    logits: PinnedBuffer,
}

impl Work {
    fn new(mut runner: Runner, vision: &Vision, kernels: &[u8], batch: usize, max_objects: usize) -> Result<Self> {
        let (gpu, head) = (runner.gpu().clone(), vision.decoder.head());
        // SAFETY: the buffers outlive the runner, which is dropped first.
        let ports = unsafe { runner.allocate_ports() }?;
        let mut output_addresses = DeviceBuffer::new(&gpu, size_of::<abi::Tensors>())?;
        output_addresses
            .write(bytemuck::cast_slice(&ports[1..].iter().map(DeviceBuffer::address).collect::<Vec<_>>()))?;
        let module = Module::load(&gpu, kernels)?;
        Ok(Self {
            runner,
            vision: vision.clone(),
            preprocess: module.kernel(c"preprocess")?,
            decode: module.kernel(c"decode")?,
            masks: module.kernel(c"masks")?,
            ports,
            output_addresses,
            thresholds: DeviceBuffer::new(&gpu, (vision.decoder.classes() + 1) * size_of::<f32>())?,
            tallies: DeviceBuffer::new(&gpu, batch * size_of::<[u32; 2]>())?,
            keys: DeviceBuffer::new(&gpu, batch * (head.most_keys() + head.capacity as usize) * size_of::<u64>())?,
            frames: PinnedBuffer::new(&gpu, batch * size_of::<abi::Frame>())?,
            results: PinnedBuffer::new(&gpu, batch * head.result_words() * size_of::<u32>())?,
            mask_jobs: PinnedBuffer::new(&gpu, max_objects * size_of::<MaskJob>())?,
            logits: PinnedBuffer::new(&gpu, vision.mask_nodes() * size_of::<f32>())?,
        })
    }

    fn count(&mut self, sample: usize) -> &AtomicU32 {
        self.results.word(sample * self.vision.decoder.head().result_words())
    }

    fn enqueue(&mut self, stream: &Stream, stages: &[Stage], frames: usize) -> Result<()> {
        for stage in stages {
            match stage {
                Stage::Preprocess => {
                    // No more blocks than run at once, since each begins with a slow read of its descriptor.
                    let at_once = PIXEL_BLOCKS_PER_MULTIPROCESSOR * self.runner.gpu().info().multiprocessors;
                    let [width, height] = self.vision.input.size;
                    let per_frame = (at_once / frames as u32).clamp(1, (width * height).div_ceil(PIXEL_THREADS));
                    let blocks = [per_frame, 1, frames as u32];
                    let arguments = [self.frames.address(), self.ports[0].address()];
                    // SAFETY: `new` sized the buffers for the batch, and each descriptor is empty or of a held frame.
                    unsafe { self.preprocess.launch(stream, Launch { blocks, threads: PIXEL_THREADS }, arguments) }?;
                }
                Stage::Model => self.runner.enqueue(stream, frames.div_ceil(self.vision.input.frames))?,
                Stage::Decode => {
                    let blocks = [self.vision.decoder.head().anchors.div_ceil(THREADS), 1, frames as u32];
                    let [outputs, thresholds, tallies, keys] =
                        [&self.output_addresses, &self.thresholds, &self.tallies, &self.keys]
                            .map(DeviceBuffer::address);
                    let arguments = [outputs, thresholds, tallies, keys, self.results.address()];
                    // SAFETY: `new` sized the buffers from the same head that the kernel was compiled for.
                    unsafe { self.decode.launch(stream, Launch { blocks, threads: THREADS }, arguments) }?;
                }
            }
        }
        Ok(())
    }
}

impl GpuDevice {
    /// `kernels` is [`Vision::kernel_source`], compiled. The device belongs to the calling thread.
    pub fn new(runner: Runner, vision: &Vision, kernels: &[u8], batch: usize, max_objects: usize) -> Result<Self> {
        let stream = Stream::new(runner.gpu())?;
        let mut work = Work::new(runner, vision, kernels, batch, max_objects)?;
        let graphs =
            stream.capture_each(batch, |frames| work.enqueue(&stream, &STAGES, frames))?.unwrap_or_else(|error| {
                log::warn!("this engine cannot be captured as a CUDA graph, so it is launched step by step: {error:#}");
                Vec::new()
            });
        sharpen_timers();
        let sleepers = vec![Sleeper::default(); batch];
        Ok(Self { graphs, stage_graphs: None, work, stream, started: Instant::now(), sleepers })
    }

    fn describe(&mut self, batch: &[Slot]) -> Result<()> {
        ensure!(batch.len() <= self.sleepers.len(), "the batch is larger than the engine's");
        for (slot, descriptor) in batch.iter().zip(self.work.frames.as_chunks_mut::<{ size_of::<abi::Frame>() }>().0) {
            let layout = &slot.frame.layout;
            ensure!(slot.pixels.bytes().len() >= layout.bytes(), "a frame is too short for its layout");
            let frame = describe_frame(layout, &slot.placement, slot.pixels.address_on(&self.stream)?);
            descriptor.copy_from_slice(bytemuck::bytes_of(&frame));
        }
        Ok(())
    }
}

impl Device for GpuDevice {
    fn set_thresholds(&mut self, thresholds: &[f32]) -> Result<()> {
        Ok(self.work.thresholds.write(bytemuck::cast_slice(thresholds))?)
    }

    unsafe fn start(&mut self, batch: &[Slot]) -> Result<()> {
        self.describe(batch)?;
        (0..batch.len()).for_each(|sample| self.work.count(sample).store(PENDING, Relaxed));
        match self.graphs.get(batch.len() - 1) {
            // SAFETY: the caller holds the frames, and `self` all else.
            Some(graph) => unsafe { self.stream.launch_graph(graph) }?,
            None => self.work.enqueue(&self.stream, &STAGES, batch.len())?,
        }
        self.started = Instant::now();
        Ok(())
    }

    fn finish(&mut self, batch: &[Slot]) -> Result<()> {
        // Without coherent caches, only the driver's word is trusted that the kernel's writes have arrived.
        let is_coherent = self.work.runner.gpu().info().sees_cpu_cache();
        let is_done = || {
            if is_coherent && self.started.elapsed() < LONGEST_WATCH {
                Ok((0..batch.len()).all(|sample| self.work.count(sample).load(Acquire) != PENDING))
            } else {
                self.stream.is_idle()
            }
        };
        Ok(self.sleepers[batch.len() - 1].wait(self.started, is_done)?)
    }

    fn results(&self) -> &[u32] {
        bytemuck::cast_slice(&self.work.results)
    }

    fn time_stages(&mut self, batch: &[Slot]) -> Result<[Duration; 3]> {
        self.describe(batch)?;
        let frames = batch.len();
        if self.stage_graphs.as_ref().is_none_or(|(size, _)| *size != frames) {
            let stages = STAGES.iter().take(if self.graphs.is_empty() { 0 } else { STAGES.len() });
            let graphs =
                stages.map(|&stage| self.stream.capture(|| self.work.enqueue(&self.stream, &[stage], frames))?);
            self.stage_graphs = Some((frames, graphs.collect::<Result<_>>()?));
        }
        let marks = (0..=STAGES.len()).map(|_| Event::timed(self.work.runner.gpu())).collect::<Result<Vec<_>, _>>()?;
        self.stream.record(&marks[0])?;
        for (index, &stage) in STAGES.iter().enumerate() {
            match self.stage_graphs.as_ref().and_then(|(_, graphs)| graphs.get(index)) {
                // SAFETY: the frames are borrowed until the stream has been waited for.
                Some(graph) => unsafe { self.stream.launch_graph(graph) }?,
                None => self.work.enqueue(&self.stream, &[stage], frames)?,
            }
            self.stream.record(&marks[index + 1])?;
        }
        self.stream.synchronize()?;
        let mut times = [Duration::ZERO; 3];
        for (time, pair) in times.iter_mut().zip(marks.windows(2)) {
            *time = Duration::from_secs_f32(pair[1].ms_since(&pair[0])? / 1e3);
        }
        Ok(times)
    }
}

impl MaskSource for GpuDevice {
    fn mask_logits(&mut self, jobs: &[MaskJob]) -> Result<&[f32]> {
        let (work, bytes) = (&mut self.work, bytemuck::cast_slice(jobs));
        let room = work.vision.mask_nodes();
        ensure!(jobs.iter().all(|job| job.range().end <= room), "a mask is larger than its buffer");
        work.mask_jobs[..bytes.len()].copy_from_slice(bytes);
        let most_nodes = jobs.iter().map(|job| job.range().len() as u32).max().unwrap_or(1);
        let launch = Launch { blocks: [most_nodes.div_ceil(THREADS), 1, jobs.len() as u32], threads: THREADS };
        let arguments = [work.output_addresses.address(), work.mask_jobs.address(), work.logits.address()];
        // SAFETY: the jobs' ranges were checked above, and the kernel is waited for at once.
        unsafe { work.masks.launch(&self.stream, launch, arguments) }?;
        self.stream.synchronize()?;
        Ok(bytemuck::cast_slice(&work.logits))
    }
}

impl Drop for GpuDevice {
    fn drop(&mut self) {
        // After a fault there is nothing left to wait for.
        let _ = self.stream.synchronize();
    }
}
