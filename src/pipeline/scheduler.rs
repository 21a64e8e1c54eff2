//! The loop that batches the frames that are ready.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Result;
use scopeguard::{ScopeGuard, defer, guard};

use super::capture::capture;
use super::pool::Pool;
use super::{Analysed, Analyser, Stage, Stats};
use crate::camera::Camera;
use crate::report::Hub;

/// The longest wait for a frame before the next heartbeat.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Run<'a> {
    /// Once set, the frames in hand are finished and the run ends.
    pub stop: &'a AtomicBool,
    pub most_results: Option<u64>,
    pub stats: &'a Stats,
    /// The links' commands and back pressure, if there are links.
    pub hub: Option<&'a Hub>,
}

impl Run<'_> {
    /// Gives every analysed frame to `report`, until the cameras end. After the first frames it never touches the heap.
    pub fn go(
        &self,
        analyser: &mut Analyser,
        cameras: Vec<Camera>,
        report: impl FnMut(Analysed) -> Result<()>,
    ) -> Result<()> {
        let live: Vec<_> = cameras.iter().map(|camera| camera.source.is_live()).collect();
        let pool = &Pool::new(&live, analyser.batch, &analyser.memory)?;
        let (preprocessor, alone) = (&analyser.vision.preprocessor.clone(), cameras.len() == 1);
        std::thread::scope(|scope| {
            defer!(pool.close());
            let start = |(index, camera): (usize, Camera)| {
                let (name, is_live) = (camera.name.clone(), camera.source.is_live());
                std::thread::Builder::new().name(format!("camera {index}")).spawn_scoped(scope, move || {
                    defer!(pool.end(index));
                    defer!(self.stats.cameras[index].has_ended.store(true, Relaxed));
                    // A live camera mends what it can by itself. All else ends the run, for systemd to start it again.
                    let closer = is_live.then(|| guard((), |()| pool.close()));
                    // The others may run for ever, so do not keep this until they end.
                    capture(index, camera, pool, preprocessor, self).inspect_err(|error| {
                        if !alone {
                            log::warn!("{name} has stopped: {error:#}")
                        }
                    })?;
                    closer.map(ScopeGuard::into_inner);
                    Ok(())
                })
            };
            let threads = cameras.into_iter().enumerate().map(start).collect::<Result<Vec<_>, _>>()?;
            if self.serve(analyser, pool, report)? == 0 {
                // What the cameras met in reading ahead is beyond what was asked for.
                return Ok(());
            }
            threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p)))
        })
    }

    /// Returns how many more results were allowed.
    fn serve(
        &self,
        analyser: &mut Analyser,
        pool: &Pool,
        mut report: impl FnMut(Analysed) -> Result<()>,
    ) -> Result<u64> {
        let mut count_and_report = |analysed: Analysed| {
            let stats = &self.stats.cameras[analysed.slot.camera];
            stats.results.fetch_add(1, Relaxed);
            stats.candidates_dropped.fetch_add(analysed.found.overflow.into(), Relaxed);
            let (captured, [started, finished], now) =
                (analysed.slot.frame.captured, analysed.on_device, Instant::now());
            stats.latency_us.fetch_add((now - captured).as_micros() as u64, Relaxed);
            stats.add_time(Stage::Waiting, started - captured);
            stats.add_time(Stage::Model, finished - started);
            stats.add_time(Stage::Objects, now - finished);
            report(analysed)
        };
        let mut batch = Vec::with_capacity(analyser.batch);
        let mut allowed = self.most_results.unwrap_or(u64::MAX);
        loop {
            self.stats.heartbeats.fetch_add(1, Relaxed);
            // The next batch is chosen only now, so that it holds the newest frames, and starts before the finished
            // one is reported, so that the device does not wait for that.
            let patience = if analyser.is_running() { Duration::ZERO } else { PATIENCE };
            analyser.finish()?;
            if !analyser.can_overlap() {
                analyser.report(&mut count_and_report, |slot| pool.release(slot))?;
            }
            let more = allowed > 0 && pool.take(&mut batch, patience);
            batch.truncate(allowed.try_into().unwrap_or(usize::MAX));
            allowed -= batch.len() as u64;
            if let Some(hub) = self.hub {
                analyser.set_thresholds(hub.score(), hub.iou())?;
            }
            analyser.start(&mut batch)?;
            analyser.report(&mut count_and_report, |slot| pool.release(slot))?;
            if !more {
                return Ok(allowed);
            }
        }
    }
}
