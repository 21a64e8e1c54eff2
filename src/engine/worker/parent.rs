//! Starts a build process and follows it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::child::ARGUMENT;
use super::display::Display;
use super::job::{Attempt, Event, Failure, Job, Sink};
use crate::engine::{Interrupted, Order, Step};
use crate::limits::MAX_SILENT_BUILD;

const STOP_CHECK_PERIOD: Duration = Duration::from_millis(100);

pub fn supervise(order: &Order, attempt: &Attempt, display: &Display) -> Result<Result<String, Failure>> {
    let job = serde_json::to_string(&Job::new(order, attempt))?;
    // This path works even after an upgrade has replaced the executable.
    let mut child = Command::new("/proc/self/exe")
        .arg0(std::env::args_os().next().unwrap_or_default())
        .arg(ARGUMENT)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start a process to build the engine")?;
    let mut lifeline = child.stdin.take().context("the child has no input")?;
    // If the child is dead already, its exit status tells why.
    let _ = writeln!(lifeline, "{job}");
    follow(child, &order.request.stop, display.sink(), MAX_SILENT_BUILD)
}

fn follow(mut child: Child, stop: &AtomicBool, show: Sink, most_silence: Duration) -> Result<Result<String, Failure>> {
    let output = child.stdout.take().context("the child has no output")?;
    let (sender, events) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_slice::<Event>(&line).ok()).try_for_each(|event| sender.send(event))
    });
    let (mut step, mut finished, mut last_heard) = (None, None, Instant::now());
    loop {
        if stop.load(Ordering::Relaxed) {
            child.kill().and_then(|()| child.wait())?;
            return Err(Interrupted.into());
        }
        // Outside a step it may be waiting for another process's build.
        if let Some(step) = step.filter(|_| last_heard.elapsed() > most_silence) {
            child.kill().and_then(|()| child.wait())?;
            return Ok(Err(Failure::Crashed { step, cause: "does not build: TensorRT hangs".into() }));
        }
        match events.recv_timeout(STOP_CHECK_PERIOD) {
            Ok(Event::Finished(outcome)) => finished = Some(outcome),
            Ok(event) => {
                if let Event::Stage(_, current) = event {
                    step = current;
                }
                last_heard = Instant::now();
                show(event);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let status = child.wait()?;
    // A terminal and systemd signal both processes at once.
    ensure!(!stop.load(Ordering::Relaxed), Interrupted);
    Ok(finished.unwrap_or_else(|| Err(cause_of_death(status, step))))
}

fn cause_of_death(status: ExitStatus, step: Option<Step>) -> Failure {
    match status.signal() {
        Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP) => {
            Failure::Final(format!("the engine's build was stopped ({status})"))
        }
        Some(libc::SIGKILL) => Failure::OutOfMemory("the build was killed, as happens when memory runs out".into()),
        _ => match step {
            Some(step) => Failure::Crashed { step, cause: format!("does not build: the build crashed ({status})") },
            None => Failure::Other(format!("the build crashed ({status})")),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::{BatchMode, Precision};

    /// Follows a child that names its step, is silent for some seconds, and succeeds.
    fn silent_in(step: Option<Step>, seconds: &str) -> Result<String, Failure> {
        let events = [Event::Stage("working".into(), step), Event::Finished(Ok("id".into()))];
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo "$1"; sleep "$0" >&- 2>&-; echo "$2""#, seconds]);
        let child = command.args(events.map(|event| serde_json::json!(event).to_string())).stdout(Stdio::piped());
        follow(child.spawn().unwrap(), &AtomicBool::new(false), Arc::new(drop), Duration::from_millis(50)).unwrap()
    }

    #[test]
    fn a_step_that_hangs_gives_way_and_a_wait_outside_one_does_not() {
        let hung = Step { precision: Precision::Fp16, guarded: false, batch_mode: BatchMode::Explicit };
        assert!(matches!(silent_in(Some(hung), "10"), Err(Failure::Crashed { step, .. }) if step == hung));
        assert!(silent_in(None, "0.5").is_ok_and(|id| id == "id"));
    }
}
