//! The writer thread. It alone owns the model and the file, and never calls the JVM, so it goes on through a
//! long GC pause, which is when tasks get killed.

mod file_name;
mod handover;
mod output;
mod record;
mod recorder;
mod series;
mod tally;
mod traces;
mod vm_clocks;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender, TrySendError};
use hprofrs_options::protocol::OWN_THREAD_PREFIX;

use crate::jvmti::contain_panic;
use crate::os::{self, OsThread};
pub use record::{Cue, Heap, Record, Row, Stack};
pub use recorder::{Ending, Recorder};

enum Message {
    Records(Vec<Record>),
    Call(Box<dyn FnOnce(&mut Recorder) + Send>),
}

pub struct Writer {
    queue: Sender<Message>,
    thread: Arc<ThreadState>,
}

#[derive(Default)]
struct ThreadState {
    id: OnceLock<OsThread>,
    is_dismissed: AtomicBool,
    callers: AtomicUsize,
}

impl Writer {
    const QUEUE_LENGTH: usize = 64;
    /// How long a caller waits beyond its patience, if the writer is working all the while.
    const OVERTIME: Duration = Duration::from_secs(55);

    pub fn start(recorder: Recorder) -> Result<Self, String> {
        let (queue, receiver) = crossbeam_channel::bounded(Self::QUEUE_LENGTH);
        let writer = Self { queue, thread: Arc::default() };
        let thread = writer.thread.clone();
        let work = move || {
            thread.id.get_or_init(OsThread::current);
            contain_panic(|| run(recorder, &receiver, &thread.is_dismissed))
        };
        let builder = std::thread::Builder::new().name(format!("{OWN_THREAD_PREFIX}writer"));
        os::with_signals_blocked(|| builder.spawn(work))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(writer)
    }

    /// One that takes everything and answers nothing.
    pub fn without_output() -> Self {
        Self { queue: crossbeam_channel::bounded(0).0, thread: Arc::default() }
    }

    /// Runs `work` on the writer thread, and does not wait for it.
    pub fn post(&self, work: fn(&mut Recorder)) {
        let _ = self.queue.try_send(Message::Call(Box::new(work)));
    }

    /// Makes a writer that missed its last call, as on a disk that hung, finish and end when it can.
    pub fn dismiss(&self) {
        self.thread.is_dismissed.store(true, Relaxed);
    }

    /// Gives the records back if the writer is too far behind, as on a disk that hangs.
    pub fn send(&self, records: Vec<Record>) -> Result<(), Vec<Record>> {
        match self.queue.try_send(Message::Records(records)) {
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
        let (reply, answer) = crossbeam_channel::bounded(1);
        let call = Message::Call(Box::new(move |recorder| drop(reply.send(work(recorder)))));
        self.thread.callers.fetch_add(1, Relaxed);
        let answered = self.await_answer(patience, call, &answer);
        self.thread.callers.fetch_sub(1, Relaxed);
        answered
    }

    /// Whether some thread is in [`Self::call`].
    pub fn is_awaited(&self) -> bool {
        self.thread.callers.load(Relaxed) > 0
    }

    fn await_answer<T>(&self, patience: Duration, call: Message, answer: &Receiver<T>) -> Option<T> {
        let mut unsent = Some(call);
        for deadline in self.deadlines(patience) {
            match unsent.take().map_or(Ok(()), |call| self.queue.send_deadline(call, deadline)) {
                Err(SendTimeoutError::Timeout(call)) => unsent = Some(call),
                Err(SendTimeoutError::Disconnected(_)) => return None,
                Ok(()) => match answer.recv_deadline(deadline) {
                    Err(RecvTimeoutError::Timeout) => {}
                    answered => return answered.ok(),
                },
            }
        }
        None
    }

    /// Goes on a second at a time while the writer uses CPU time: then the profile is large, and no disk hangs.
    fn deadlines(&self, patience: Duration) -> impl Iterator<Item = Instant> {
        const STEP: Duration = Duration::from_secs(1);
        const LEAST_WORK_NS: u64 = 5_000_000;
        let (first, mut cpu_ns) = (Instant::now() + patience, 0);
        std::iter::successors(Some(first - STEP.min(patience)), move |&last| Some(last + STEP)).take_while(
            move |&next| {
                let before = std::mem::replace(
                    &mut cpu_ns,
                    self.thread.id.get().and_then(|thread| thread.cpu_ns()).unwrap_or(0),
                );
                next <= first || cpu_ns > before + LEAST_WORK_NS && next <= first + Self::OVERTIME
            },
        )
    }
}

fn run(mut recorder: Recorder, messages: &Receiver<Message>, is_dismissed: &AtomicBool) {
    recorder.sweep();
    while !recorder.has_ended() {
        match messages.recv_deadline(recorder.next_due()) {
            Ok(Message::Records(records)) => records.into_iter().for_each(|record| recorder.record(record)),
            Ok(Message::Call(work)) => work(&mut recorder),
            Err(RecvTimeoutError::Timeout) if is_dismissed.load(Relaxed) => {
                _ = recorder.finish(Ending::Stopped, None)
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if !recorder.has_ended() {
            recorder.keep_time();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_waits_for_a_writer_that_is_not_there() {
        let began = Instant::now();
        assert_eq!(Writer::without_output().call(Duration::from_secs(20), |_| ()), None);
        assert!(began.elapsed() < Duration::from_secs(10));
    }
}
