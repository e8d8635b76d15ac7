//! `maxmemory=`: one cap on all the tables that grow with the program's variety.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy, Debug)]
pub enum Table {
    /// The writer's names and stacks.
    Symbols,
    /// The writer's rows, over all time slices.
    Counts,
    /// Which stacks the resolver has let through.
    Stacks,
    Methods,
    Sites,
    NativeSites,
    NativeBlocks,
    Calls,
    Labels,
    Native,
}

pub struct Budget {
    cap: usize,
    used: [AtomicUsize; Table::Native as usize + 1],
}

impl Budget {
    pub fn new(cap: usize) -> Self {
        Self { cap, used: Default::default() }
    }

    pub fn cap(&self) -> usize {
        self.cap
    }

    /// Replaces the table's last figure.
    pub fn report(&self, table: Table, bytes: usize) {
        self.used[table as usize].store(bytes, Relaxed);
    }

    /// Adds an estimate of what the table is about to take, which stands until its next figure.
    pub fn reserve(&self, table: Table, bytes: usize) {
        self.used[table as usize].fetch_add(bytes, Relaxed);
    }

    /// How many frames a stack that is new may keep, if not all. Tables grow by doubling, so this begins early.
    pub fn frames_allowed(&self) -> Option<usize> {
        match self.share_used() {
            ..0.6 => None,
            ..0.75 => Some(8),
            ..0.9 => Some(1),
            _ => Some(0),
        }
    }

    /// From 0 up, where 1 is the cap.
    pub fn share_used(&self) -> f64 {
        self.used.iter().map(|bytes| bytes.load(Relaxed)).sum::<usize>() as f64 / self.cap as f64
    }

    /// No table may take another row. What would need one is added to a row for all the rest.
    pub fn is_spent(&self) -> bool {
        self.share_used() >= 1.0
    }
}
