//! Bounds the memory that the JVM spends on method ids for us. It never frees them, so a program that keeps
//! generating classes would grow without end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Apart from the [budget](crate::budget) of our tables, which starts afresh with each file.
pub struct IdAllowance {
    cap: usize,
    spent: AtomicUsize,
    has_warned: AtomicBool,
}

impl IdAllowance {
    pub fn new(cap: usize) -> Self {
        Self { cap, spent: AtomicUsize::new(0), has_warned: AtomicBool::new(false) }
    }

    fn is_spent(&self) -> bool {
        self.spent.load(Relaxed) >= self.cap
    }

    /// Calls `make_ids`, which gives their bytes, unless nothing is left.
    pub fn spend(&self, make_ids: impl FnOnce() -> usize) {
        if !self.is_spent() {
            self.spent.fetch_add(make_ids(), Relaxed);
        }
    }

    pub fn take_warning(&self) -> Option<String> {
        (self.is_spent() && !self.has_warned.swap(true, Relaxed)).then(|| {
            format!(
                "the JVM's method ids reached maxmemory={}m, so classes loaded since show as \
                 <lost>.unknown_method in CPU samples; the totals are whole",
                self.cap >> 20
            )
        })
    }

    pub fn warn_again(&self) {
        self.has_warned.store(false, Relaxed);
    }
}
