//! Waits that end at a deadline or at Ctrl-C.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// For a JVM to answer. It may be in a long collection, or on a crowded machine.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The longest that Ctrl-C goes unnoticed. Sockets get it as their timeout.
pub const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub enum Waited<T> {
    Done(T),
    TimedOut,
    Interrupted,
}

impl<T> Waited<T> {
    pub fn or_else(self, timeout: impl FnOnce() -> anyhow::Error) -> Result<T> {
        match self {
            Self::Done(found) => Ok(found),
            Self::TimedOut => Err(timeout()),
            Self::Interrupted => bail!("interrupted before profiling began"),
        }
    }
}

/// Each SIGINT or SIGTERM ends one wait.
#[derive(Default)]
pub struct Interrupts {
    is_pending: Arc<AtomicBool>,
    is_fatal: Arc<AtomicBool>,
}

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        let interrupts = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, interrupts.is_fatal.clone())?;
            flag::register(signal, interrupts.is_pending.clone())?;
        }
        Ok(interrupts)
    }

    pub fn stop_catching(&self) {
        self.is_fatal.store(true, Relaxed);
    }

    /// Looks often at first, since a JVM usually answers within milliseconds.
    pub fn wait<T>(&self, limit: Duration, mut look: impl FnMut() -> Option<T>) -> Waited<T> {
        let start = Instant::now();
        loop {
            if let Some(found) = look() {
                return Waited::Done(found);
            }
            if self.is_pending.swap(false, Relaxed) {
                return Waited::Interrupted;
            }
            if start.elapsed() >= limit {
                return Waited::TimedOut;
            }
            thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(200), LONGEST_PAUSE));
        }
    }

    /// Reads up to a zero byte or the end, from a socket that has a read timeout.
    pub fn read_message(&self, socket: &mut impl Read, limit: Duration) -> Result<String> {
        const MOST_BYTES: usize = 1 << 14;
        let mut message = Vec::new();
        let read = self.wait(limit, || {
            let mut byte = [0];
            while message.len() < MOST_BYTES {
                match socket.read(&mut byte) {
                    Ok(1) if byte != [0] => message.push(byte[0]),
                    Ok(_) => break,
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                        return None;
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            Some(Ok(()))
        });
        read.or_else(|| anyhow!("it has not answered in {} s", limit.as_secs()))??;
        ensure!(!message.is_empty(), "it closed the connection without an answer");
        Ok(String::from_utf8_lossy(&message).into_owned())
    }
}
