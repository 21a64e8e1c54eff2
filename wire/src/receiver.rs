//! The microcontroller's end.

use embedded_hal_async::delay::DelayNs;
use embedded_io_async::{Read, Write};

use crate::line::Line;
use crate::{Ack, Body, EventId, Frame, HEARTBEAT_MS, Hello, LineError, Message};

const SILENCE_MS: u32 = 3 * HEARTBEAT_MS;

/// Reads frames, keeping the first `N` bytes of each, and does the receiver's part of acknowledging events.
///
/// ```
/// # use {embedded_hal_async::delay::DelayNs, embedded_io_async::{Read, Write}};
/// use jetlens_wire::{LineError, Message, Receiver};
///
/// async fn watch(uart: impl Read + Write, timer: impl DelayNs, mut set_lamp: impl FnMut(bool)) {
///     let mut receiver = Receiver::<_, _, 512>::new(uart, timer, true);
///     loop {
///         match receiver.receive().await.map(|frame| frame.message) {
///             Ok(Message::Report(mut report)) => set_lamp(report.objects.any(|object| object.label == "person")),
///             Err(LineError::Silent) => set_lamp(false),
///             _ => {}
///         }
///     }
/// }
/// ```
pub struct Receiver<P, D, const N: usize> {
    line: Line<P, D, N>,
    wants_acks: bool,
    hello_due: bool,
    ack_due: Option<EventId>,
    last_event: Option<EventId>,
}

impl<P: Read + Write, D: DelayNs, const N: usize> Receiver<P, D, N> {
    /// With `wants_acks`, each event is repeated until it has arrived. Without, this end writes only to undo that.
    ///
    /// Reads from `port` must be safe to cancel, as those of a buffered UART are.
    pub fn new(port: P, delay: D, wants_acks: bool) -> Self {
        Self { line: Line::new(port, delay), wants_acks, hello_due: wants_acks, ack_due: None, last_event: None }
    }

    /// The next frame, leaving out repeats of an event.
    ///
    /// An event is acknowledged by the call after the one that returned it, and thus once it has been handled.
    pub async fn receive(&mut self) -> Result<Frame<'_>, LineError<P::Error>> {
        loop {
            self.reply().await?;
            while !self.line.advance(SILENCE_MS).await? {}
            match self.line.decoder.frame().map(|frame| frame.message) {
                Ok(Message::Heartbeat(heartbeat)) => self.hello_due = heartbeat.acks != self.wants_acks,
                Ok(Message::Event(event)) => {
                    self.ack_due = self.wants_acks.then_some(event.id);
                    if self.last_event.replace(event.id) == Some(event.id) {
                        continue;
                    }
                }
                #[cfg(feature = "defmt")]
                Err(error) => defmt::debug!("jetlens: frame discarded: {}", error),
                _ => {}
            }
            return self.line.decoder.frame().map_err(LineError::Frame);
        }
    }

    async fn reply(&mut self) -> Result<(), LineError<P::Error>> {
        if core::mem::take(&mut self.hello_due) {
            self.send(&Hello { wants_acks: self.wants_acks }).await?;
        }
        match self.ack_due.take() {
            Some(id) => self.send(&Ack(id)).await,
            None => Ok(()),
        }
    }

    async fn send(&mut self, body: &impl Body) -> Result<(), LineError<P::Error>> {
        self.line.send(body, &mut [0; 32]).await.map(drop)
    }
}
