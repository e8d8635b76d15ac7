//! When each thread is looked at, and how much of its time each look stands for.
//!
//! Time is counted in ticks of one interval, and each thread's is cut into blocks. A block is booked to the stack
//! seen at one random tick in it. Its length is fixed before it begins, so no stack is favoured. Threads that have
//! lately run get blocks of one tick, and the others as long ones as it takes to bound the looks in a tick.
//!
//! A tick passes for all threads when its looks begin. So a thread that lives for less than a tick counts exactly
//! when it can be seen.

use std::collections::BTreeSet;

use hprofrs_model::Map;

use super::booking::{Activity, Booking, Pool};
use super::tails::Tails;
use crate::frame::Marker;
use crate::threads::ThreadIndex;

/// The looks in one tick at threads with long blocks. Each costs a few microseconds, mostly in cache misses.
const LOOKS_PER_TICK: usize = 20;
const MOST_SHORT_BLOCKS: usize = 48;
/// A thread that was seen at work keeps its short blocks for this many ticks.
const LIVELY_TICKS: u64 = 100;
const MOST_DEBTS: usize = 4;

pub struct Sight {
    /// The thread's progress just before the look, if known. While that stands still, so does the stack.
    pub progress: Option<u64>,
    pub activity: Activity,
}

/// Ticks that the end of a slice gave to the last stack, in a block whose look then found another. They are made
/// good when the thread is next in the first, or else rare work would be undercounted.
struct Debt {
    booked: Activity,
    found: Activity,
    ticks: u64,
}

struct Entry<T> {
    thread: T,
    pool: Option<Pool>,
    /// `None` if it was running before the agent.
    born: Option<u64>,
    seen: Option<Sight>,
    has_run: bool,
    booked_to: u64,
    /// The end of the block in which `seen` was seen or confirmed.
    seen_to: u64,
    look_at: u64,
    block_end: u64,
    lively_to: u64,
    has_short_block: bool,
    debts: Vec<Debt>,
}

pub struct Timetable<T> {
    entries: Map<ThreadIndex, Entry<T>>,
    looks: BTreeSet<(u64, u32)>,
    short_blocks: usize,
    /// The tick of the latest looks.
    passed: u64,
    /// If those are later than this, ticks pass without them.
    most_lag: u64,
    bookings: Vec<Booking>,
    tails: Tails,
    ended: Vec<ThreadIndex>,
    random: fastrand::Rng,
}

impl<T> Entry<T> {
    /// Books its time up to `end` to what it was last seen doing.
    fn book(&mut self, thread: ThreadIndex, end: u64, bookings: &mut Vec<Booking>) {
        let mut ticks = end.saturating_sub(self.booked_to);
        if ticks == 0 {
            return;
        }
        self.booked_to = end;
        let seen = self.seen.as_ref().map_or_else(|| Marker::Unsampled.into(), |seen| seen.activity.clone());
        let (pool, has_run) = (self.pool, std::mem::take(&mut self.has_run));
        let mut push = |activity: Activity, ticks| {
            if ticks > 0 && !activity.frames.is_empty() {
                bookings.push(Booking { thread, pool, activity, ticks, has_run });
            }
        };
        self.debts.retain_mut(|debt| {
            let paid = if debt.booked == seen { debt.ticks.min(ticks) } else { 0 };
            push(debt.found.clone(), paid);
            (ticks, debt.ticks) = (ticks - paid, debt.ticks - paid);
            debt.ticks > 0
        });
        push(seen, ticks);
    }
}

impl<T: Clone> Timetable<T> {
    pub fn new(seed: u64, most_lag: u64) -> Self {
        let (entries, looks, bookings, tails, ended) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        Self { entries, looks, short_blocks: 0, passed: 0, most_lag, bookings, tails, ended, random }
    }

    /// How many ticks have passed for the threads, when the clock shows `tick`.
    pub fn now(&self, tick: u64) -> u64 {
        self.passed.max(tick.saturating_sub(self.most_lag))
    }

    /// No more ticks pass after this one.
    pub fn stop(&mut self, tick: u64) {
        (self.passed, self.most_lag) = (tick, u64::MAX);
    }

    pub fn add(&mut self, index: ThreadIndex, thread: T, pool: Option<Pool>, is_new: bool, tick: u64) {
        let now = self.now(tick);
        let entry = Entry {
            thread,
            pool,
            born: is_new.then_some(now),
            seen: None,
            has_run: true,
            booked_to: now,
            seen_to: now,
            look_at: 0,
            block_end: 0,
            lively_to: now + 1,
            has_short_block: false,
            debts: Vec::new(),
        };
        self.entries.insert(index, entry);
        self.plan(index, now);
    }

    /// Books the rest of its time. `progress` is that now, and `unseen` stands for time that no look vouches for.
    pub fn remove(
        &mut self,
        index: ThreadIndex,
        tick: u64,
        progress: Option<u64>,
        unseen: Marker,
    ) -> Option<T> {
        let (mut entry, now) = (self.entries.swap_remove(&index)?, self.now(tick));
        self.looks.remove(&(entry.look_at, index.0));
        self.short_blocks -= usize::from(entry.has_short_block);
        self.ended.push(index);
        if let Some(seen) = &entry.seen {
            if progress.is_some() && seen.progress == progress || seen.activity.frames.is_empty() {
                entry.seen_to = now;
            }
            if let Some(pool) = entry.pool.filter(|_| entry.seen_to > now) {
                self.tails.lend(pool, seen.activity.clone(), entry.seen_to - now, now);
            }
        }
        entry.book(index, entry.seen_to.min(now), &mut self.bookings);
        entry.seen = Some(Sight { progress: None, activity: unseen.into() });
        entry.book(index, now, &mut self.bookings);
        Some(entry.thread)
    }

    pub fn thread(&self, index: ThreadIndex) -> Option<&T> {
        self.entries.get(&index).map(|entry| &entry.thread)
    }

    pub fn threads(&self) -> impl Iterator<Item = &T> {
        self.entries.values().map(|entry| &entry.thread)
    }

    /// As last seen.
    pub fn activity(&self, index: ThreadIndex) -> Option<&Activity> {
        Some(&self.entries.get(&index)?.seen.as_ref()?.activity)
    }

    /// Lets the tick pass. Gives the threads whose look is due, each with its progress at its last look.
    pub fn due(&mut self, tick: u64) -> Vec<(T, Option<u64>)> {
        self.passed = self.passed.max(tick);
        let entries = self.looks.range(..(tick + 1, 0)).map(|&(_, index)| &self.entries[&ThreadIndex(index)]);
        entries
            .map(|entry| (entry.thread.clone(), entry.seen.as_ref().and_then(|seen| seen.progress)))
            .collect()
    }

    /// Takes a look that was due. `None` says that the thread has not run since the last one.
    pub fn saw(&mut self, index: ThreadIndex, now: u64, sight: Option<Sight>) {
        let Some(entry) = self.entries.get_mut(&index) else { return };
        let is_new =
            entry.seen.is_none() && entry.born.is_some_and(|born| now.saturating_sub(born) <= self.most_lag);
        if is_new && sight.as_ref().is_some_and(|sight| sight.activity.frames.is_empty()) {
            // It is about to enter its first method, so this must not stand for the wait until a late look.
            entry.booked_to = entry.booked_to.max(now);
        } else if let Some(sight) = sight {
            // Nothing says when in the wait for a late look the stack changed.
            if entry.seen.is_some() {
                entry.seen_to += now.saturating_sub(entry.block_end) / 2;
            }
            entry.book(index, entry.seen_to.min(now), &mut self.bookings);
            let found = sight.activity.clone();
            if let Some(Sight { activity: booked, .. }) = entry.seen.replace(sight) {
                // Most threads of a server wake by a timer, do next to nothing, and wait in the same place again.
                if booked != found || found.awaits_walker {
                    entry.lively_to = now + LIVELY_TICKS;
                }
                let ticks = entry.booked_to.min(entry.block_end).saturating_sub(entry.seen_to);
                if ticks > 0 && booked != found {
                    entry.debts.truncate(MOST_DEBTS - 1);
                    entry.debts.insert(0, Debt { booked, found, ticks });
                }
            }
            entry.has_run = true;
        }
        entry.seen_to = entry.block_end.max(now);
        self.plan(index, now);
    }

    fn plan(&mut self, index: ThreadIndex, now: u64) {
        let long_block = self.entries.len().div_ceil(LOOKS_PER_TICK) as u64;
        let entry = &mut self.entries[&index];
        self.looks.remove(&(entry.look_at, index.0));
        self.short_blocks -= usize::from(entry.has_short_block);
        entry.has_short_block = now < entry.lively_to && self.short_blocks < MOST_SHORT_BLOCKS;
        self.short_blocks += usize::from(entry.has_short_block);
        // A young thread may soon end. With no pool to fill its last block in, that must be a small part of its life.
        let blocks_per_age = if entry.pool.is_some() { 1 } else { 4 };
        let by_age = entry.born.map(|born| (entry.seen_to - born) / blocks_per_age);
        let is_short = entry.has_short_block || entry.seen.is_none();
        let length = if is_short { 1 } else { by_age.unwrap_or(long_block).clamp(1, long_block) };
        entry.block_end = entry.seen_to + length;
        entry.look_at = entry.seen_to + 1 + self.random.u64(..length);
        self.looks.insert((entry.look_at, index.0));
    }

    /// Books every thread's time up to `now`, also where its look is still to come.
    pub fn end_slice(&mut self, now: u64) {
        self.entries.iter_mut().for_each(|(&index, entry)| entry.book(index, now, &mut self.bookings));
        self.tails.forget_old(now);
    }

    /// Also gives the threads whose last bookings these are.
    pub fn take_bookings(&mut self) -> (Vec<Booking>, Vec<ThreadIndex>) {
        self.tails.fill_in(&mut self.bookings);
        (std::mem::take(&mut self.bookings), std::mem::take(&mut self.ended))
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    const ROUND: u64 = 10;
    const SLICE: u64 = 80;

    /// Thread `n` lives in the ticks `life(n)`, and runs for `busy(n)` of every 700 from `phase(n)` on. Gives the
    /// ticks booked as running, as lost and in all, and the most looks in a tick after the first 300.
    fn simulate(
        threads: u32,
        life: impl Fn(u32) -> Range<u64>,
        busy: impl Fn(u32) -> u64,
        phase: impl Fn(u32) -> u64,
        pool: Option<Pool>,
    ) -> (u64, u64, u64, usize) {
        let (mut table, mut changes) = (Timetable::new(42, 10), Map::<u64, Vec<u32>>::default());
        for thread in 0..threads {
            changes.entry(life(thread).start).or_default().push(thread);
            changes.entry(life(thread).end).or_default().push(thread);
        }
        let state = |thread: u32, now: u64| {
            let (shifted, busy) = (now + 7000 - 1 - phase(thread) % 700, busy(thread));
            (shifted % 700 < busy, shifted / 700 * busy + (shifted % 700 + 1).min(busy))
        };
        let (mut most_looks, mut bookings, mut all) = (0, Vec::new(), Vec::new());
        for now in 0..=changes.keys().copied().max().unwrap().next_multiple_of(SLICE) {
            let due = table.due(now);
            most_looks = most_looks.max(if now > 300 { due.len() } else { 0 });
            for (thread, last_progress) in due {
                let (is_running, used) = state(thread, now);
                let progress = Some(2 * used + u64::from(!is_running));
                let activity = if is_running { Marker::Vm } else { Marker::Parked }.into();
                let sight = (last_progress != progress).then_some(Sight { progress, activity });
                table.saw(ThreadIndex(thread), now, sight);
            }
            for &thread in changes.get(&now).into_iter().flatten() {
                match life(thread).start == now {
                    true => table.add(ThreadIndex(thread), thread, pool, true, now),
                    false => _ = table.remove(ThreadIndex(thread), now, None, Marker::ShortThread),
                }
            }
            if now % SLICE == 0 {
                table.end_slice(now);
            }
            if now % ROUND == 0 {
                bookings.extend(table.take_bookings().0);
            }
            if now % SLICE == 0 {
                let mut sums = vec![0; threads as usize];
                bookings.iter().for_each(|booking| sums[booking.thread.get()] += booking.ticks);
                for (life, sum) in (0..threads).map(&life).zip(sums) {
                    assert_eq!(
                        sum,
                        life.end.min(now).saturating_sub(life.start.max(now.saturating_sub(SLICE)))
                    );
                }
                all.append(&mut bookings);
            }
        }
        let sum = |marker: Marker| -> u64 {
            all.iter().filter(|booking| booking.activity == marker.into()).map(|booking| booking.ticks).sum()
        };
        let [running, lost, parked] = [Marker::Vm, Marker::ShortThread, Marker::Parked].map(sum);
        (running, lost, running + lost + parked, most_looks)
    }

    fn spread(thread: u32) -> u64 {
        u64::from(thread) * 37
    }

    #[test]
    fn a_few_threads_are_seen_at_every_tick() {
        assert_eq!(simulate(10, |_| 0..7000, |_| 70, spread, None), (7000, 0, 70_000, 10));
    }

    #[test]
    fn thousands_of_threads_keep_their_totals_and_shares_in_a_bounded_number_of_looks() {
        let busy = |thread| if thread < 200 { 20 } else { 0 };
        let (running, _, total, most_looks) = simulate(3000, |_| 0..7000, busy, spread, Some(Pool(0)));
        assert_eq!(total, 3000 * 7000);
        assert!(running.abs_diff(200 * 200) < 4000, "{running}");
        assert!(most_looks <= MOST_SHORT_BLOCKS + 3 * LOOKS_PER_TICK, "{most_looks}");
    }

    #[test]
    fn short_threads_keep_the_share_of_their_last_step() {
        let life = |thread: u32| u64::from(thread / 100)..u64::from(thread / 100) + 24;
        let (running, lost, total, _) =
            simulate(5000, life, |_| 4, |thread| life(thread).end - 4, Some(Pool(0)));
        assert_eq!(total, 5000 * 24);
        assert!(running.abs_diff(5000 * 4) < 2500 && lost < total / 50, "{running} {lost}");
        let (_, lost, ..) = simulate(5000, life, |_| 0, spread, None);
        assert!(lost < total / 15, "{lost}");
    }

    #[test]
    fn a_new_thread_without_a_frame_keeps_the_time_until_a_late_look() {
        let no_frame = || Activity { frames: [].into(), awaits_walker: false };
        for (found, expected) in [(Marker::Parked.into(), 60), (no_frame(), 0)] {
            let mut table = Timetable::new(42, 10);
            table.add(ThreadIndex(0), (), None, true, 0);
            for (now, activity) in [(1, no_frame()), (61, found)] {
                table.due(now);
                table.saw(ThreadIndex(0), now, Some(Sight { progress: Some(now), activity }));
            }
            table.end_slice(61);
            assert_eq!(table.take_bookings().0.iter().map(|booking| booking.ticks).sum::<u64>(), expected);
        }
    }

    #[test]
    fn a_thread_that_comes_and_goes_between_two_looks_counts_only_if_they_are_very_late() {
        for (end, expected) in [(10, 0), (25, 15)] {
            let mut table = Timetable::new(42, 10);
            table.add(ThreadIndex(0), (), None, true, 1);
            table.remove(ThreadIndex(0), end, None, Marker::ShortThread);
            assert_eq!(table.take_bookings().0.iter().map(|booking| booking.ticks).sum::<u64>(), expected);
        }
    }
}
