//! Keeps the cost down in a program that allocates and frees gigabytes a second, and leaves its other sites exact.
//!
//! A cheap fingerprint of the call tells sites apart. Of a site whose blocks are freed at once, only one hit in a power
//! of two is then taken, at that many times the weight. A site that leaks is never thinned.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hprofrs_model::Map;

use super::table::KEY_FACTOR;

const GROUPS: usize = 256;
const WAYS: usize = 4;
const HALVINGS: u64 = 0xFF;
const MOST_HALVINGS: u32 = 30;

/// Fingerprints, each with its number of halvings in its lowest byte.
static THINNED: [[AtomicU64; WAYS]; GROUPS] = [const { [const { AtomicU64::new(0) }; _] }; _];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    #[inline]
    pub fn of(words: impl Iterator<Item = usize>) -> Self {
        let mix = |hash: u64, word| hash.rotate_left(13) ^ word as u64;
        Self(words.fold(0, mix).wrapping_mul(KEY_FACTOR) & !HALVINGS)
    }

    fn group(self) -> usize {
        (self.0 >> (u64::BITS - GROUPS.ilog2())) as usize
    }

    /// One hit in two to this power is to be taken.
    #[inline]
    pub fn halvings(self) -> u32 {
        let mut words = THINNED[self.group()].iter().map(|word| word.load(Relaxed));
        words.find(|word| word & !HALVINGS == self.0).map_or(0, |word| (word & HALVINGS) as u32)
    }
}

/// The hits of a fingerprint whose blocks were freed before the resolver saw them.
#[derive(Default)]
struct Churn {
    total: f64,
    /// Those of about the last second.
    recent: f64,
}

/// The resolver's side.
pub struct Thinning {
    /// Samples of blocks that are freed at once, over all sites, for each second of the process's CPU time.
    allowance: f64,
    churn: Map<Fingerprint, Churn>,
    /// The time and the CPU time.
    updated_at: (Instant, Duration),
    /// In seconds. It fades as the recent hits do.
    recent_cpu: f64,
    /// The samples of such blocks since that time.
    taken: (u64, Instant),
    /// Of the interval itself, for a program with too many such sites.
    doublings: u32,
    /// Of the last second. Thinning needs about that long to end a burst, which must not blur every other site.
    had_excess: bool,
}

impl Thinning {
    const MOST_FINGERPRINTS: usize = 4096;
    /// No sample stands for more than one part in so many of its site, which bounds the error of a site's total.
    const FEWEST_SAMPLES: f64 = 256.0;
    /// The interval doubles in each further second with so many times the allowance, and halves below a third of that.
    const MOST_EXCESS: f64 = 30.0;

    pub fn new(allowance: u32) -> Self {
        let now = Instant::now();
        Self {
            allowance: allowance.into(),
            churn: Map::default(),
            updated_at: (now, Duration::MAX),
            recent_cpu: 0.0,
            taken: (0, now),
            doublings: 0,
            had_excess: false,
        }
    }

    pub fn note_freed(&mut self, fingerprint: Fingerprint, halvings: u32) {
        self.taken.0 += 1;
        if self.churn.len() < Self::MOST_FINGERPRINTS || self.churn.contains_key(&fingerprint) {
            let (churn, hits) = (self.churn.entry(fingerprint).or_default(), f64::from(halvings).exp2());
            *churn = Churn { total: churn.total + hits, recent: churn.recent + hits };
        }
    }

    /// Tells the allocating threads what to thin, and gives how often to double the interval besides.
    pub fn update(&mut self, now: Instant, cpu: Duration) -> u32 {
        let (before, cpu_before) = std::mem::replace(&mut self.updated_at, (now, cpu));
        let fading = (-(now - before).as_secs_f64()).exp();
        self.recent_cpu = (self.recent_cpu + cpu.saturating_sub(cpu_before).as_secs_f64()) * fading;
        let per_second = self.allowance * self.recent_cpu.max(0.25);
        self.churn.values_mut().for_each(|churn| churn.recent *= fading);
        self.churn.retain(|_, churn| churn.recent > 0.5);
        let is_busy = |churn: &&Churn| churn.total >= 2.0 * Self::FEWEST_SAMPLES;
        let share = per_second / self.churn.values().filter(is_busy).count().max(1) as f64;
        let mut thinned = [[0; WAYS]; GROUPS];
        for (fingerprint, churn) in &self.churn {
            let one_in = (churn.total / Self::FEWEST_SAMPLES).min(2.0 * churn.recent / share) as u64;
            if let (2.., Some(word)) =
                (one_in, thinned[fingerprint.group()].iter_mut().find(|word| **word == 0))
            {
                *word = fingerprint.0 | u64::from(one_in.ilog2().min(MOST_HALVINGS));
            }
        }
        publish(&thinned);
        let (taken, since) = self.taken;
        if now - since >= Duration::from_secs(1) {
            let excess = taken as f64 / (now - since).as_secs_f64() / per_second.max(self.allowance);
            let had_excess = std::mem::replace(&mut self.had_excess, excess > Self::MOST_EXCESS);
            if had_excess && self.had_excess {
                self.doublings = (self.doublings + 1).min(10);
            } else if excess < Self::MOST_EXCESS / 3.0 {
                self.doublings = self.doublings.saturating_sub(1);
            }
            self.taken = (0, now);
        }
        self.doublings
    }
}

pub fn clear() {
    publish(&[[0; _]; _]);
}

fn publish(thinned: &[[u64; WAYS]; GROUPS]) {
    let words = THINNED.as_flattened().iter().zip(thinned.as_flattened());
    words.filter(|(word, new)| word.load(Relaxed) != **new).for_each(|(word, &new)| word.store(new, Relaxed));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_thinned_to_the_allowance_for_as_long_as_it_lasts_and_a_trickle_never() {
        let [flood, trickle] = [1, 2].map(|word| Fingerprint::of([word].into_iter()));
        let (mut thinning, start, mut time) = (Thinning::new(1000), Instant::now(), Duration::ZERO);
        // A tenth of a second, with so many hits. Gives the flood's samples.
        let mut round = |flood_hits: u32| {
            let samples = [(flood, flood_hits), (trickle, 10)].map(|(site, hits)| {
                (0..hits >> site.halvings()).map(|_| thinning.note_freed(site, site.halvings())).count()
            });
            time += Duration::from_millis(100);
            thinning.update(start + time, time);
            samples[0]
        };
        let last = (0..40).map(|_| round(100_000)).last().unwrap();
        assert!((25..=100).contains(&last) && trickle.halvings() == 0, "{last}");
        (0..100).for_each(|_| _ = round(0));
        assert_eq!(flood.halvings(), 0);
    }

    #[test]
    fn the_interval_widens_for_a_lasting_excess_and_not_for_a_burst() {
        let (mut thinning, start) = (Thinning::new(10), Instant::now());
        let doublings = [1000, 0, 1000, 1000, 1000, 0].into_iter().zip(1..).map(|(samples, second)| {
            thinning.taken.0 = samples;
            thinning.update(start + Duration::from_secs(second), Duration::ZERO)
        });
        assert_eq!(Vec::from_iter(doublings), [0, 0, 0, 1, 2, 1]);
    }
}
