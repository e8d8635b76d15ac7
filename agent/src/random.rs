//! Random numbers, for spreading samples and for ids. They are not fit for secrets.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

/// Differs at each call and in each process.
pub fn fresh() -> u64 {
    RandomState::new().hash_one((SystemTime::now(), std::process::id()))
}

/// The next number of Marsaglia's generator. It must not start from 0.
pub fn xorshift(mut random: u64) -> u64 {
    random ^= random << 13;
    random ^= random >> 7;
    random ^ random << 17
}
