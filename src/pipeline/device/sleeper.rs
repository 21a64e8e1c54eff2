//! Waits for the GPU with the CPU asleep.
//!
//! The driver's own sleeping wait answers late, and its interrupt costs more CPU time than it saves. A model takes much
//! the same time on every run, so the thread sleeps on a timer until just before then.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::backend::cuda::CudaError;

/// How long before the work is due to end the thread means to be awake. It polls for twice that at most.
const MARGIN: Duration = Duration::from_micros(6);
/// The same when batches follow each other at once, so that any lateness leaves the GPU idle.
const BUSY_MARGIN: Duration = Duration::from_micros(50);
const SHORTEST_NAP: Duration = Duration::from_micros(60);

/// Learns how long one kind of work takes.
#[derive(Clone, Copy, Default)]
pub struct Sleeper {
    nap: Duration,
    last_ended: Option<Instant>,
}

impl Sleeper {
    pub fn wait(
        &mut self,
        started: Instant,
        mut is_done: impl FnMut() -> Result<bool, CudaError>,
    ) -> Result<(), CudaError> {
        let is_busy = self.last_ended.is_some_and(|ended| started - ended < self.nap / 4);
        let margin = if is_busy { BUSY_MARGIN } else { MARGIN };
        let remaining = self.nap.saturating_sub(started.elapsed());
        sleep(remaining);
        let (woke, overslept) = (Instant::now(), is_done()?);
        while !overslept && !is_done()? {
            if woke.elapsed() > 2 * margin {
                sleep(SHORTEST_NAP + woke.elapsed() / 8);
            }
        }
        // Arriving late from other work says nothing about the nap.
        if !overslept || !remaining.is_zero() {
            self.learn((!overslept).then(|| woke.elapsed()), margin);
        }
        self.last_ended = Some(Instant::now());
        Ok(())
    }

    /// `early` is how long before the end it woke, if it did.
    fn learn(&mut self, early: Option<Duration>, margin: Duration) {
        self.nap = match early {
            // By how much it overslept is unknown.
            None => self.nap.saturating_sub(margin / 2 + self.nap / 64),
            Some(early) if early < margin => self.nap.saturating_sub((margin - early) / 8),
            // One slow run must not make it sleep through many.
            Some(early) => self.nap + (early - margin).min(BUSY_MARGIN + self.nap / 2) / 4,
        };
    }
}

/// Lets the calling thread's sleeps end on time; by default Linux may add 50 µs to each.
pub fn sharpen_timers() {
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nap_follows_the_work_and_ends_just_before_it() {
        let mut sleeper = Sleeper::default();
        for work in [500, 40_000, 20_000, 300].map(Duration::from_micros) {
            for _ in 0..300 {
                sleeper.learn(work.checked_sub(sleeper.nap), MARGIN);
            }
            let early = work.checked_sub(sleeper.nap).expect("it wakes in time");
            assert!(early.abs_diff(MARGIN) < Duration::from_micros(1), "{early:?} early for {work:?}");
        }
    }
}
