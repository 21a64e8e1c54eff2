//! A few frames of a camera, played again without the cost of reading or drawing them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::camera::{Camera, Capture, Frame, FrameBuffer, FrameLayout, PixelFormat, Source, View};
use crate::pipeline::{Analyser, Pixels, Slot};

const FRAMES: usize = 8;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Recording {
    name: String,
    view: View,
    frames: Arc<[(Frame, Vec<u8>)]>,
}

impl Recording {
    pub fn of(mut camera: Camera, analyser: &Analyser, as_nv12: bool) -> Result<Self> {
        let [width, height] = analyser.vision.input.size;
        camera.serve_model(width, height);
        let (mut frames, mut pixels, began) = (Vec::new(), Vec::new(), Instant::now());
        while frames.len() < FRAMES && began.elapsed() < PATIENCE {
            match camera.source.read(&mut pixels)? {
                Capture::Frame(frame) => frames.push((frame, std::mem::take(&mut pixels))),
                Capture::Idle | Capture::State(_) => {}
                Capture::End => break,
            }
        }
        ensure!(!frames.is_empty(), "the camera {} gave no frame to time", camera.name);
        if as_nv12 {
            frames.iter_mut().for_each(|(frame, pixels)| repack_as_nv12(&mut frame.layout, pixels));
        }
        Ok(Self { name: camera.name, view: camera.view, frames: frames.into() })
    }

    pub fn layout(&self) -> FrameLayout {
        self.frames[0].0.layout
    }

    pub fn slots(&self, analyser: &Analyser) -> Result<VecDeque<Slot>> {
        let slot = |(frame, bytes): &(Frame, Vec<u8>)| {
            let mut pixels = Pixels::new(&analyser.memory)?;
            pixels.reserve(bytes.len())?.copy_from_slice(bytes);
            pixels.start_upload(bytes.len())?;
            let placement = analyser.vision.preprocessor.place(&frame.layout, &self.view);
            Ok(Slot { camera: 0, frame: frame.clone(), placement, pixels })
        };
        self.frames.iter().map(slot).collect()
    }

    /// A live camera if it has an `interval` between frames; otherwise an endless file.
    pub fn camera(&self, interval: Option<Duration>) -> Camera {
        let source = Replay { recording: self.clone(), interval, began: Instant::now(), number: 0, filled: Vec::new() };
        Camera { view: self.view, ..Camera::new(&self.name, source) }
    }
}

fn repack_as_nv12(layout: &mut FrameLayout, pixels: &mut Vec<u8>) {
    if layout.format != PixelFormat::I420 {
        return;
    }
    let sizes = layout.format.plane_sizes(layout.width, layout.height);
    let [y, u, v] = [0, 1, 2].map(|index| {
        let (plane, (row_bytes, rows)) = (layout.planes[index], sizes[index]);
        pixels[plane.offset..].chunks(plane.stride).take(rows).flat_map(move |row| row[..row_bytes].iter().copied())
    });
    *pixels = y.chain(u.zip(v).flat_map(|(u, v)| [u, v])).collect();
    let packed = FrameLayout::packed(PixelFormat::Nv12, layout.width, layout.height);
    *layout = FrameLayout { matrix: layout.matrix, range: layout.range, ..packed };
}

struct Replay {
    recording: Recording,
    interval: Option<Duration>,
    began: Instant,
    number: u32,
    /// Each buffer that has been filled, with the frame that it keeps from then on.
    filled: Vec<(usize, usize)>,
}

impl Source for Replay {
    fn is_live(&self) -> bool {
        self.interval.is_some()
    }

    fn read(&mut self, buffer: &mut dyn FrameBuffer) -> Result<Capture> {
        self.number += 1;
        if let Some(interval) = self.interval {
            std::thread::sleep((interval * self.number).saturating_sub(self.began.elapsed()));
        }
        let frames = &self.recording.frames;
        let pixels = buffer.reserve(frames.iter().map(|(_, bytes)| bytes.len()).max().unwrap_or(0))?;
        let address = pixels.as_ptr() as usize;
        let index = self.filled.iter().find(|(filled, _)| *filled == address).map(|&(_, index)| index);
        let index = index.unwrap_or_else(|| {
            let index = self.filled.len() % frames.len();
            pixels[..frames[index].1.len()].copy_from_slice(&frames[index].1);
            self.filled.push((address, index));
            index
        });
        Ok(Capture::Frame(Frame { number: self.number.into(), captured: Instant::now(), ..frames[index].0.clone() }))
    }
}
