//! The writer thread. It alone owns the model and the file, and never calls the JVM, so it goes on through a
//! long GC pause, which is when tasks get killed.

mod output;
mod record;
mod recorder;
mod series;
mod tally;
mod traces;
mod vm_threads;

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError};

use crate::jvmti::contain_panic;
use crate::os;
use crate::threads::OWN_THREAD_PREFIX;
pub use record::{Cue, Record, Stack};
pub use recorder::{Ending, Recorder};
pub use vm_threads::work_of;

enum Message {
    Records(Vec<Record>),
    Call(Box<dyn FnOnce(&mut Recorder) + Send>),
}

pub struct Writer(Sender<Message>);

impl Writer {
    const QUEUE_LENGTH: usize = 64;

    pub fn start(recorder: Recorder) -> Result<Self, String> {
        let (sender, receiver) = crossbeam_channel::bounded(Self::QUEUE_LENGTH);
        let thread = std::thread::Builder::new().name(format!("{OWN_THREAD_PREFIX}writer"));
        os::with_signals_blocked(|| thread.spawn(move || contain_panic(|| run(recorder, &receiver))))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(Self(sender))
    }

    /// One that takes everything and answers nothing.
    pub fn without_output() -> Self {
        Self(crossbeam_channel::bounded(0).0)
    }

    /// Runs `work` on the writer thread, and does not wait for it.
    pub fn post(&self, work: fn(&mut Recorder)) {
        let _ = self.0.try_send(Message::Call(Box::new(work)));
    }

    /// Gives the records back if the writer is too far behind, as on a disk that hangs.
    pub fn send(&self, records: Vec<Record>) -> Result<(), Vec<Record>> {
        match self.0.try_send(Message::Records(records)) {
            Err(TrySendError::Full(Message::Records(records))) => Err(records),
            _ => Ok(()),
        }
    }

    /// Runs `work` on the writer thread, after all that was sent. `None` if it does not finish in time.
    pub fn call<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce(&mut Recorder) -> T + Send + 'static,
    ) -> Option<T> {
        let (deadline, (reply, answer)) = (Instant::now() + patience, crossbeam_channel::bounded(1));
        let call = Message::Call(Box::new(move |recorder| drop(reply.send(work(recorder)))));
        self.0.send_deadline(call, deadline).ok()?;
        answer.recv_deadline(deadline).ok()
    }
}

fn run(mut recorder: Recorder, messages: &Receiver<Message>) {
    while !recorder.has_ended() {
        match messages.recv_deadline(recorder.next_tick()) {
            Ok(Message::Records(records)) => records.into_iter().for_each(|record| recorder.record(record)),
            Ok(Message::Call(work)) => work(&mut recorder),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if !recorder.has_ended() && Instant::now() >= recorder.next_tick() {
            recorder.tick();
        }
    }
}
