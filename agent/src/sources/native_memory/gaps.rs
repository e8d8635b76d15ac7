//! Which allocations are sampled. Each byte has the same chance, so the gaps between samples are exponential.
//!
//! A thread-local may allocate when it is first used, so a thread counts down in the lane that its address hashes to.
//! Such gaps have no memory, so it biases nothing when threads share a lane.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::stubs::thread_pointer;

pub const LANE_BITS: u32 = 11;
/// The thread pointer times this has the number of its lane in the top bits of 32.
pub const LANE_FACTOR: i32 = 0x9E37_79B1_u32 as i32;

/// The stubs read and write the first word.
#[repr(C, align(64))]
pub struct Lane {
    /// The bytes up to the next sample.
    left: AtomicU64,
    /// What that gap was drawn with.
    interval: AtomicU32,
    random: AtomicU64,
}

pub static LANES: [Lane; 1 << LANE_BITS] =
    [const { Lane { left: AtomicU64::new(0), interval: AtomicU32::new(0), random: AtomicU64::new(0) } }; _];

/// The mean of new gaps. With 0 every allocation is sampled.
static INTERVAL: AtomicU32 = AtomicU32::new(0);

/// Of the exponential distribution, in units of 2^-16. A logarithm would take longer than a `malloc`.
static QUANTILES: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];

/// An allocation in which a gap has ended.
pub struct Hit {
    pub bytes: u64,
    pub interval: u32,
    /// 32 bits that nothing else has used.
    pub random: u32,
}

impl Lane {
    fn current() -> &'static Self {
        &LANES[(thread_pointer().wrapping_mul(LANE_FACTOR as u32) >> (u32::BITS - LANE_BITS)) as usize]
    }

    /// Gives the random bits that are left over.
    fn draw(&self) -> u32 {
        let mut generator = fastrand::Rng::with_seed(self.random.load(Relaxed));
        let (random, interval) = (generator.u64(..), INTERVAL.load(Relaxed));
        let quantile = QUANTILES[random as usize % QUANTILES.len()].load(Relaxed);
        self.random.store(generator.get_seed(), Relaxed);
        self.interval.store(interval, Relaxed);
        self.left.store((u64::from(interval) * u64::from(quantile)) >> 16, Relaxed);
        (random >> 32) as u32
    }
}

pub fn start(interval: u32) {
    for (place, quantile) in QUANTILES.iter().enumerate() {
        let share = (place as f64 + 0.5) / QUANTILES.len() as f64;
        quantile.store((-share.ln() * 65536.0) as u32, Relaxed);
    }
    set_interval(interval);
    for lane in &LANES {
        lane.random.store(fastrand::u64(..), Relaxed);
        lane.draw();
    }
}

pub fn set_interval(interval: u32) {
    INTERVAL.store(interval, Relaxed);
}

/// Keeps the stubs that stay in use on their short paths.
pub fn stop() {
    LANES.iter().for_each(|lane| lane.left.store(u64::MAX, Relaxed));
}

/// Counts the bytes of an allocation, as a stub does.
#[inline]
pub fn pass(bytes: u64) -> Option<Hit> {
    let lane = Lane::current();
    if let Some(left @ 1..) = lane.left.load(Relaxed).checked_sub(bytes) {
        lane.left.store(left, Relaxed);
        return None;
    }
    Some(Hit { bytes, interval: lane.interval.load(Relaxed), random: lane.draw() })
}

/// How many allocations of its size a sample stands for.
pub fn weight(bytes: u64, interval: u32) -> f64 {
    if interval == 0 { 1.0 } else { -1.0 / (-(bytes.max(1) as f64) / f64::from(interval)).exp_m1() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_that_take_turns_each_get_their_bytes() {
        const ROUNDS: u64 = 200_000;
        let (interval, sizes) = (4096, [64, 1000, 4096, 50_000]);
        start(interval);
        let mut estimates = [0.0; 4];
        for _ in 0..ROUNDS {
            for (size, estimate) in sizes.into_iter().zip(&mut estimates) {
                *estimate += pass(size).map_or(0.0, |hit| weight(size, hit.interval));
            }
        }
        for (size, estimate) in sizes.into_iter().zip(estimates) {
            let samples = ROUNDS as f64 / weight(size, interval);
            assert!((estimate / ROUNDS as f64 - 1.0).abs() < 6.0 / samples.sqrt(), "{size}: {estimate}");
        }
    }
}
