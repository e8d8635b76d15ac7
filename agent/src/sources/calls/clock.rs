//! The clock that probes read: the CPU's time stamp counter where that is steady, and else the system's.

use std::time::Instant;

pub struct Clock {
    origin: Instant,
    /// `None` if ticks are the system's nanoseconds.
    counter_at_origin: Option<u64>,
}

impl Clock {
    pub fn new() -> Self {
        Self { origin: Instant::now(), counter_at_origin: counter::is_steady().then(counter::read) }
    }

    #[inline]
    pub fn ticks(&self) -> u64 {
        match self.counter_at_origin {
            Some(origin) => counter::read().saturating_sub(origin),
            None => self.origin.elapsed().as_nanos() as u64,
        }
    }

    /// Measured over the clock's whole life so far.
    pub fn nanos_per_tick(&self) -> f64 {
        // A thread that is preempted between two readings would get the rate wrong, so take the closest pair.
        let reading = |_| (self.ticks(), self.origin.elapsed(), self.ticks());
        let closest = (0..3).map(reading).min_by_key(|(before, _, after)| after.saturating_sub(*before));
        closest.map_or(1.0, |(_, elapsed, ticks)| elapsed.as_nanos() as f64 / ticks.max(1) as f64)
    }
}

#[cfg(target_arch = "x86_64")]
mod counter {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    /// Whether it runs at one rate in every power state.
    #[allow(unused_unsafe, reason = "`__cpuid` is safe from Rust 1.94 on")]
    pub fn is_steady() -> bool {
        const HIGHEST_LEAF: u32 = 0x8000_0000;
        const POWER_LEAF: u32 = 0x8000_0007;
        const INVARIANT: u32 = 1 << 8;
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { __cpuid(HIGHEST_LEAF).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & INVARIANT != 0 }
    }

    #[inline]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _rdtsc() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        0
    }
}
