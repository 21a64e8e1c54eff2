//! Streams, events and captured graphs. Each call needs [`Gpu::bind_thread`] on its thread, and none allocates.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use anyhow::Result;
use cudarc::driver::sys::{self, CUresult};

use super::{CudaError, DeviceAddress, Gpu, driver};

#[derive(Debug)]
pub struct Stream(pub(super) sys::CUstream);

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(gpu: &Gpu) -> Result<Self, CudaError> {
        gpu.bind_thread()?;
        let mut stream = null_mut();
        // SAFETY: the result is valid to write.
        unsafe { driver!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self(stream))
    }

    /// The `cudaStream_t`, for TensorRT.
    pub fn handle(&self) -> usize {
        self.0 as usize
    }

    /// Waits, spinning, until all its work is done.
    pub fn synchronize(&self) -> Result<(), CudaError> {
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamSynchronize(self.0)) }
    }

    pub fn is_idle(&self) -> Result<bool, CudaError> {
        // SAFETY: the stream is alive.
        match unsafe { driver!(cuStreamQuery(self.0)) } {
            Err(CudaError { code: CUresult::CUDA_ERROR_NOT_READY, .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Queues a copy between any two of device and pinned memory.
    ///
    /// # Safety
    /// Both ranges must stay valid, and the CPU must leave them alone, until the copy is done.
    pub unsafe fn copy(&self, target: DeviceAddress, source: DeviceAddress, bytes: usize) -> Result<(), CudaError> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { driver!(cuMemcpyAsync(target, source, bytes, self.0)) }
    }

    pub fn record(&self, event: &Event) -> Result<(), CudaError> {
        // SAFETY: both handles are alive.
        unsafe { driver!(cuEventRecord(event.0, self.0)) }
    }

    /// Makes later work on this stream wait for the event's latest record.
    pub fn wait_for(&self, event: &Event) -> Result<(), CudaError> {
        // SAFETY: both handles are alive.
        unsafe { driver!(cuStreamWaitEvent(self.0, event.0, 0)) }
    }

    /// Runs what `enqueue` puts on this stream, and then records it. The inner error says why it cannot be recorded.
    pub fn capture(&self, mut enqueue: impl FnMut() -> Result<()>) -> Result<Result<CapturedGraph>> {
        // TensorRT sets up for a batch size in its first run, which cannot be captured.
        enqueue()?;
        self.synchronize()?;
        Ok(self.record_graph(enqueue))
    }

    /// The same for each batch size from one to `most`.
    pub fn capture_each(
        &self,
        most: usize,
        mut enqueue: impl FnMut(usize) -> Result<()>,
    ) -> Result<Result<Vec<CapturedGraph>>> {
        (1..=most).map(|batch| self.capture(|| enqueue(batch))).collect()
    }

    fn record_graph(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<CapturedGraph> {
        // Thread-local, so that a camera's thread may allocate in the meantime.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamBeginCapture_v2(self.0, mode)) }?;
        let enqueued = enqueue();
        let mut graph = null_mut();
        // SAFETY: the capture began above, and must end even if it failed.
        let ended = unsafe { driver!(cuStreamEndCapture(self.0, &mut graph)) };
        let captured = enqueued.and(ended.map_err(Into::into)).and_then(|()| CapturedGraph::instantiate(graph));
        if !graph.is_null() {
            // SAFETY: the instance does not refer to the graph it was made from.
            unsafe { driver!(cuGraphDestroy(graph)) }?;
        }
        captured
    }

    /// # Safety
    /// All memory that the captured work uses must stay valid, and the CPU must leave it alone, until it is done.
    pub unsafe fn launch_graph(&self, graph: &CapturedGraph) -> Result<(), CudaError> {
        // SAFETY: the caller vouches for the memory.
        unsafe { driver!(cuGraphLaunch(graph.0, self.0)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver lets its work finish.
        let _ = unsafe { driver!(cuStreamDestroy_v2(self.0)) };
    }
}

#[derive(Debug)]
pub struct CapturedGraph(sys::CUgraphExec);

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for CapturedGraph {}

impl CapturedGraph {
    fn instantiate(graph: sys::CUgraph) -> Result<Self> {
        type Instantiate =
            unsafe extern "C" fn(*mut sys::CUgraphExec, sys::CUgraph, *mut c_void, *mut c_char, usize) -> CUresult;
        let mut instance = null_mut();
        // SAFETY: every driver exports this first form, which cudarc does not bind and CUDA 10.2 has no other of.
        let code = unsafe {
            let instantiate = sys::culib().get::<Instantiate>(b"cuGraphInstantiate")?;
            instantiate(&mut instance, graph, null_mut(), null_mut(), 0)
        };
        CudaError::check("cuGraphInstantiate", code)?;
        Ok(Self(instance))
    }
}

impl Drop for CapturedGraph {
    fn drop(&mut self) {
        // SAFETY: the instance is ours, and the driver lets a running launch finish.
        let _ = unsafe { driver!(cuGraphExecDestroy(self.0)) };
    }
}

#[derive(Debug)]
pub struct Event(sys::CUevent);

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Event {}

impl Event {
    pub fn new(gpu: &Gpu) -> Result<Self, CudaError> {
        Self::with_flags(gpu, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
    }

    /// An event that takes the GPU's time.
    pub fn timed(gpu: &Gpu) -> Result<Self, CudaError> {
        Self::with_flags(gpu, 0)
    }

    fn with_flags(gpu: &Gpu, flags: u32) -> Result<Self, CudaError> {
        gpu.bind_thread()?;
        let mut event = null_mut();
        // SAFETY: the result is valid to write.
        unsafe { driver!(cuEventCreate(&mut event, flags)) }?;
        Ok(Self(event))
    }

    /// Waits, spinning.
    pub fn wait(&self) -> Result<(), CudaError> {
        // SAFETY: the event is alive.
        unsafe { driver!(cuEventSynchronize(self.0)) }
    }

    /// The time between two timed events that are done.
    pub fn ms_since(&self, start: &Self) -> Result<f32, CudaError> {
        let mut elapsed_ms = 0.0;
        // SAFETY: both events are alive.
        unsafe { driver!(cuEventElapsedTime(&mut elapsed_ms, start.0, self.0)) }?;
        Ok(elapsed_ms)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        let _ = unsafe { driver!(cuEventDestroy_v2(self.0)) };
    }
}
