//! Writes the symbol files on a thread of its own. The JVM announces code on the program's threads and under its own
//! locks, where nothing may wait for a disk.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use hprofrs_options::protocol::OWN_THREAD_PREFIX;
use parking_lot::Mutex;

use super::lines::LineTable;
use crate::console;
use crate::os::{self, OsThread};

const QUEUE_LENGTH: usize = 4096;
/// Entries come in bursts, and to wake the thread for each would cost more than to write it.
const GATHERING_TIME: Duration = Duration::from_millis(50);
/// So many entries end the gathering, and are written at once.
const BATCH_LENGTH: usize = 512;
/// Past it the disk is taken to hang.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Symbol {
    /// Has no control character.
    pub name: String,
    pub address: usize,
    pub size: usize,
    /// Like `lines`, it is empty if no format wants it.
    pub code: Vec<u8>,
    pub lines: LineTable,
    /// When the JVM announced it or the poller last looked, and the thread that learned of it.
    pub time_ns: u64,
    pub thread: OsThread,
}

pub trait Format: Send {
    fn add(&mut self, symbol: &Symbol) -> io::Result<()>;

    fn remove(&mut self, _address: usize) -> io::Result<()> {
        Ok(())
    }

    /// Writes what it has held back.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Entry {
    Add(Symbol),
    Remove(usize),
}

pub struct Outputs {
    /// `None` once closed, so that the queue is freed.
    entries: Mutex<Option<Sender<Entry>>>,
    /// Never has a message, and is disconnected once the files are closed.
    closed: Receiver<()>,
    /// Somebody has waited for room in vain, so nobody does until the thread moves again.
    is_stuck: Arc<AtomicBool>,
    writer: Thread,
}

impl Outputs {
    /// Each format comes with its option.
    pub fn start(formats: Vec<(&'static str, Box<dyn Format>)>) -> Result<Self, String> {
        let (entries, queue) = crossbeam_channel::bounded(QUEUE_LENGTH);
        let (open, closed) = crossbeam_channel::bounded(0);
        let is_stuck = Arc::<AtomicBool>::default();
        let was_stuck = is_stuck.clone();
        let builder = std::thread::Builder::new().name(format!("{OWN_THREAD_PREFIX}symbols"));
        let work = move || {
            write(formats, &queue, &was_stuck);
            drop(open);
        };
        let writer = os::with_signals_blocked(|| builder.spawn(work))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(Self { entries: Some(entries).into(), closed, is_stuck, writer: writer.thread().clone() })
    }

    pub fn send(&self, entry: Entry) {
        let patience = if self.is_stuck.load(Relaxed) { Duration::ZERO } else { PATIENCE };
        let Some(entries) = self.entries.lock().clone() else { return };
        if entries.len() >= BATCH_LENGTH {
            self.writer.unpark();
        }
        if entries.send_timeout(entry, patience).is_err_and(|error| error.is_timeout()) {
            self.is_stuck.store(true, Relaxed);
        }
    }

    /// Waits for what has been sent to be written.
    pub fn close(&self) {
        self.entries.lock().take();
        self.writer.unpark();
        let _ = self.closed.recv_timeout(PATIENCE);
    }
}

/// A format goes on after a failure, since space may return.
fn write(formats: Vec<(&'static str, Box<dyn Format>)>, queue: &Receiver<Entry>, is_stuck: &AtomicBool) {
    let mut outputs = Vec::from_iter(formats.into_iter().map(|(option, format)| (option, format, false)));
    // Several files are kept in step, so that after a kill they agree.
    let batch_length = if outputs.len() > 1 { 1 } else { BATCH_LENGTH };
    let next = || match queue.try_recv() {
        Err(TryRecvError::Empty) => {
            std::thread::park_timeout(GATHERING_TIME);
            queue.recv().ok()
        }
        entry => entry.ok(),
    };
    while let Some(first) = next() {
        let batch = Vec::from_iter([first].into_iter().chain(queue.try_iter()).take(batch_length));
        let has_dropped = is_stuck.swap(false, Relaxed);
        for (option, format, has_failed) in &mut outputs {
            let written = batch.iter().map(|entry| match entry {
                Entry::Add(symbol) => format.add(symbol),
                Entry::Remove(address) => format.remove(*address),
            });
            let written = written.fold(Ok(()), Result::and).and(format.flush());
            if let Some(error) = written.err().or(has_dropped.then(|| io::ErrorKind::TimedOut.into()))
                && !std::mem::replace(has_failed, true)
            {
                console::say(format_args!("{option} cannot write, so some code will have no name: {error}"));
            }
        }
    }
}
