//! Device memory, and host memory that the GPU can reach.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;

use cudarc::driver::sys;

use super::{CudaError, Gpu, driver};

pub type DeviceAddress = u64;

/// Device memory, aligned to 256 bytes and zeroed at first.
#[derive(Debug)]
pub struct DeviceBuffer {
    gpu: Gpu,
    address: DeviceAddress,
    bytes: usize,
}

impl DeviceBuffer {
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self, CudaError> {
        gpu.bind_thread()?;
        let mut address = 0;
        // SAFETY: the result is valid to write.
        unsafe { driver!(cuMemAlloc_v2(&mut address, bytes.max(1))) }?;
        let buffer = Self { gpu: gpu.clone(), address, bytes };
        // SAFETY: the range was just allocated.
        unsafe { driver!(cuMemsetD8_v2(address, 0, bytes)) }?;
        wait_for_default_stream()?;
        Ok(buffer)
    }

    pub fn address(&self) -> DeviceAddress {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Copies `source` to the start of the buffer, and waits for that.
    pub fn write(&mut self, source: &[u8]) -> Result<(), CudaError> {
        assert!(source.len() <= self.bytes, "the copy overruns the device buffer");
        self.gpu.bind_thread()?;
        // SAFETY: both ranges are valid, and the call has read the source when it returns.
        unsafe { driver!(cuMemcpyHtoD_v2(self.address, source.as_ptr().cast(), source.len())) }?;
        wait_for_default_stream()
    }

    /// Copies the start of the buffer into `target`. The stream that wrote it must have been waited for.
    pub fn read(&self, target: &mut [u8]) -> Result<(), CudaError> {
        assert!(target.len() <= self.bytes, "the copy overruns the device buffer");
        self.gpu.bind_thread()?;
        // SAFETY: both ranges are valid, and the call has written the target when it returns.
        unsafe { driver!(cuMemcpyDtoH_v2(target.as_mut_ptr().cast(), self.address, target.len())) }
    }
}

/// Our streams do not wait for the default one, on which even "synchronous" writes finish late.
fn wait_for_default_stream() -> Result<(), CudaError> {
    // SAFETY: null names the default stream.
    unsafe { driver!(cuStreamSynchronize(std::ptr::null_mut())) }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for work that uses it.
        let _ = self.gpu.bind_thread().and_then(|()| unsafe { driver!(cuMemFree_v2(self.address)) });
    }
}

/// Page-locked host memory, mapped into the GPU's address space and zeroed at first.
#[derive(Debug)]
pub struct PinnedBuffer {
    gpu: Gpu,
    host: *mut u8,
    address: DeviceAddress,
    bytes: usize,
}

// SAFETY: it owns its memory, as a `Vec` does.
unsafe impl Send for PinnedBuffer {}
// SAFETY: as above.
unsafe impl Sync for PinnedBuffer {}

impl PinnedBuffer {
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self, CudaError> {
        gpu.bind_thread()?;
        let mut host = std::ptr::null_mut();
        // SAFETY: the result is valid to write.
        unsafe { driver!(cuMemHostAlloc(&mut host, bytes.max(1), sys::CU_MEMHOSTALLOC_DEVICEMAP)) }?;
        let mut buffer = Self { gpu: gpu.clone(), host: host.cast(), address: 0, bytes };
        // SAFETY: the range was just allocated.
        unsafe {
            buffer.host.write_bytes(0, bytes);
            driver!(cuMemHostGetDevicePointer_v2(&mut buffer.address, host, 0))?;
        }
        Ok(buffer)
    }

    /// Where kernels find it.
    pub fn address(&self) -> DeviceAddress {
        self.address
    }

    /// A word that a running kernel may write.
    pub fn word(&mut self, index: usize) -> &AtomicU32 {
        assert!(index < self.bytes / size_of::<u32>(), "the word lies beyond the buffer");
        // SAFETY: the memory is aligned to a page, and no other reference to it exists.
        unsafe { AtomicU32::from_ptr(self.host.cast::<u32>().add(index)) }
    }
}

impl Deref for PinnedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the memory is ours and initialised. Whoever hands it to the GPU vouches for the timing.
        unsafe { std::slice::from_raw_parts(self.host, self.bytes) }
    }
}

impl DerefMut for PinnedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.host, self.bytes) }
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for work that uses it.
        let _ = self.gpu.bind_thread().and_then(|()| unsafe { driver!(cuMemFreeHost(self.host.cast())) });
    }
}
