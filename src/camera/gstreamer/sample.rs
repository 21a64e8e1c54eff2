//! One decoded frame, still in GStreamer's memory.

use std::ffi::CStr;
use std::ptr::NonNull;

use anyhow::{Context, Result, bail, ensure};

use super::sys::*;
use crate::camera::frame::check_size;
use crate::camera::{ColourMatrix, ColourRange, FrameBuffer, FrameLayout, PixelFormat, Plane};

pub struct Sample {
    api: &'static Api,
    pointer: NonNull<GstSample>,
}

// SAFETY: a sample is counted atomically, and does not change once it is pulled.
unsafe impl Send for Sample {}

impl Sample {
    /// # Safety
    /// `pointer` is null, or a reference that the caller owns.
    pub unsafe fn own(api: &'static Api, pointer: *mut GstSample) -> Option<Self> {
        Some(Self { api, pointer: NonNull::new(pointer)? })
    }

    fn buffer(&self) -> *mut GstBuffer {
        // SAFETY: the sample is alive.
        unsafe { self.api.gst_sample_get_buffer(self.pointer.as_ptr()) }
    }

    /// The time on the stream's clock, if it has one.
    pub fn time_us(&self) -> Option<u64> {
        // SAFETY: the buffer is null or lives as long as the sample.
        let time_ns = unsafe { self.buffer().as_ref() }?.pts;
        (time_ns != GstClockTime::MAX).then_some(time_ns / 1000)
    }

    /// As a decoder marks what it makes of a stream that was joined between key frames.
    pub fn is_corrupt(&self) -> bool {
        // SAFETY: the buffer is null or lives as long as the sample.
        unsafe { self.buffer().as_ref() }.is_none_or(|buffer| buffer.mini_object.flags & GST_BUFFER_FLAG_CORRUPTED != 0)
    }

    /// Copies each plane whole, with its own stride.
    pub fn copy_to(&self, buffer: &mut dyn FrameBuffer, is_bt601_unless_tagged: bool) -> Result<FrameLayout> {
        let (mut info, mut frame) = (GstVideoInfo::default(), GstVideoFrame::default());
        // SAFETY: the caps and the buffer live as long as the sample, and the frame is unmapped after its last use.
        unsafe {
            let caps = self.api.gst_sample_get_caps(self.pointer.as_ptr());
            ensure!(!caps.is_null() && self.api.gst_video_info_from_caps(&mut info, caps) != 0, "it gives no video");
            let tag =
                self.api.gst_structure_get_string(self.api.gst_caps_get_structure(caps, 0), c"colorimetry".as_ptr());
            if !tag.is_null() {
                restore_partial_tag(&mut info, &CStr::from_ptr(tag).to_string_lossy());
            } else if is_bt601_unless_tagged {
                info.colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
            }
            let is_mapped = self.api.gst_video_frame_map(&mut frame, &info, self.buffer(), GST_MAP_READ) != 0;
            ensure!(is_mapped, "a frame cannot be read");
            let copied = copy_planes(&frame, buffer);
            self.api.gst_video_frame_unmap(&mut frame);
            copied
        }
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        // SAFETY: the reference is this value's own.
        unsafe { self.api.gst_mini_object_unref(self.pointer.as_ptr().cast()) }
    }
}

/// GStreamer drops all of a `range:matrix:transfer:primaries` whose matrix is unknown, which is written as zero.
fn restore_partial_tag(info: &mut GstVideoInfo, tag: &str) {
    if let Some(Ok(range @ 1..)) = tag.split_once(':').map(|(range, _)| range.parse()) {
        info.colorimetry.range = range;
    }
}

/// # Safety
/// `frame` is mapped.
unsafe fn copy_planes(frame: &GstVideoFrame, buffer: &mut dyn FrameBuffer) -> Result<FrameLayout> {
    // SAFETY: a mapped frame's format is one of GStreamer's static descriptions.
    let mut layout = describe(&frame.info, unsafe { (*frame.info.finfo).format })?;
    let sizes = layout.format.plane_sizes(layout.width, layout.height);
    let (mut offset, mut lengths) = (0, [0; 3]);
    for (index, (row_bytes, rows)) in sizes.into_iter().enumerate().filter(|(_, (_, rows))| *rows > 0) {
        let stride = usize::try_from(frame.info.stride[index]).ok().filter(|&stride| stride >= row_bytes);
        let stride = stride.context("a frame's rows overlap or run backwards")?;
        layout.planes[index] = Plane { offset, stride };
        lengths[index] = stride * (rows - 1) + row_bytes;
        offset += stride * rows;
    }
    let pixels = buffer.reserve(layout.bytes())?;
    for index in (0..3).filter(|&index| lengths[index] > 0) {
        // SAFETY: a mapped plane holds its rows at its stride.
        let plane = unsafe { std::slice::from_raw_parts(frame.data[index].cast::<u8>(), lengths[index]) };
        pixels[layout.planes[index].offset..][..plane.len()].copy_from_slice(plane);
    }
    Ok(layout)
}

fn describe(info: &GstVideoInfo, format: GstVideoFormat) -> Result<FrameLayout> {
    let format = match format {
        GST_VIDEO_FORMAT_NV12 => PixelFormat::Nv12,
        GST_VIDEO_FORMAT_I420 => PixelFormat::I420,
        GST_VIDEO_FORMAT_YUY2 => PixelFormat::Yuyv,
        GST_VIDEO_FORMAT_UYVY => PixelFormat::Uyvy,
        GST_VIDEO_FORMAT_RGB => PixelFormat::Rgb,
        GST_VIDEO_FORMAT_BGR => PixelFormat::Bgr,
        GST_VIDEO_FORMAT_GRAY8 => PixelFormat::Grey,
        other => bail!("it gives pixel format number {other}, which was not asked for"),
    };
    let (width, height) = (info.width as u32, info.height as u32);
    check_size(width, height)?;
    let mut layout = FrameLayout::packed(format, width, height);
    layout.matrix = match info.colorimetry.matrix {
        GST_VIDEO_COLOR_MATRIX_BT601 | GST_VIDEO_COLOR_MATRIX_FCC => ColourMatrix::Bt601,
        GST_VIDEO_COLOR_MATRIX_UNKNOWN | GST_VIDEO_COLOR_MATRIX_RGB => ColourMatrix::usual_for(width, height),
        _ => ColourMatrix::Bt709,
    };
    match info.colorimetry.range {
        GST_VIDEO_COLOR_RANGE_0_255 => layout.range = ColourRange::Full,
        GST_VIDEO_COLOR_RANGE_16_235 => layout.range = ColourRange::Limited,
        _ => {}
    }
    Ok(layout)
}
