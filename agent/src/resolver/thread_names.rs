//! Decides which thread of the profile each Java thread counts as.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use hprofrs_model::Map;
use hprofrs_model::names::{pool_name, without_numbers};
use hprofrs_options::ThreadMode;

use crate::context::Context;
use crate::jvmti::{Jvm, ThreadInfo};
use crate::threads::{JavaThread, ThreadIndex};
use crate::writer::Record;

/// Past the first, new threads count as pools, and past the second, new pools count as one. So a server that
/// starts a thread per request does not grow its profile for ever.
const MOST_SINGLE_THREADS: usize = 20_000;
const MOST_POOLS: usize = 5_000;
const OTHER_THREADS: &str = "<other threads>";
const VIRTUAL_THREADS: &str = "<virtual threads>";

#[derive(Default)]
pub struct ThreadNames {
    /// By thread index.
    seen: Vec<Option<Seen>>,
    pools: Map<String, Pool>,
    virtual_threads: Option<u32>,
    /// By number, what tells a thread or pool from the others in every file.
    keys: Vec<u64>,
    round: u64,
}

struct Seen {
    thread: Arc<JavaThread>,
    booking: Booking,
    /// Its latest name, if that is not the one it started with.
    renamed: Option<String>,
    checked_in_round: u64,
}

#[derive(Clone, Copy)]
enum Booking {
    Single(u32),
    /// An index into `pools`.
    Pooled(usize),
}

struct Pool {
    number: u32,
    members: usize,
}

impl ThreadNames {
    pub fn begin_round(&mut self) {
        self.round += 1;
    }

    pub fn into_threads(self) -> impl Iterator<Item = Arc<JavaThread>> {
        self.seen.into_iter().flatten().map(|seen| seen.thread)
    }

    pub fn start(&mut self, context: &Context, thread: Arc<JavaThread>, records: &mut Vec<Record>) {
        let index = thread.index.get();
        if self.seen.len() <= index {
            self.seen.resize_with(index + 1, || None);
        }
        if self.seen[index].is_some() {
            return;
        }
        let booking = if context.options.thread == ThreadMode::Pool {
            self.join_pool(context, &thread.info.name, &thread.info, records)
        } else if self.keys.len() < MOST_SINGLE_THREADS {
            Booking::Single(self.define(thread.info.clone(), index, records))
        } else {
            if self.pools.is_empty() {
                records.push(Record::Warning(format!(
                    "threads after the first {MOST_SINGLE_THREADS} count as pools"
                )));
            }
            self.join_pool(context, &thread.info.name, &thread.info, records)
        };
        self.seen[index] = Some(Seen { thread, booking, renamed: None, checked_in_round: u64::MAX });
    }

    pub fn end(&mut self, index: ThreadIndex, records: &mut Vec<Record>) {
        match self.seen.get_mut(index.get()).and_then(Option::take).map(|seen| seen.booking) {
            Some(Booking::Single(number)) => records.push(Record::ThreadEnded(number)),
            Some(Booking::Pooled(pool)) => self.pools[pool].members -= 1,
            None => {}
        }
    }

    /// A pool may get new members at any time, so it ends only with the profile.
    pub fn end_empty_pools(&self, records: &mut Vec<Record>) {
        records.extend(
            self.pools.values().filter(|pool| pool.members == 0).map(|pool| Record::ThreadEnded(pool.number)),
        );
    }

    /// The writer's number for a thread.
    pub fn number(
        &mut self,
        jvm: Jvm<'_>,
        context: &Context,
        index: ThreadIndex,
        records: &mut Vec<Record>,
    ) -> Option<u32> {
        if self.seen.get(index.get()).is_none_or(Option::is_none) {
            self.start(context, context.threads.get(index)?, records);
        }
        if context.options.thread == ThreadMode::Pool {
            self.follow_rename(jvm, context, index, records);
        }
        self.known_number(index)
    }

    pub fn known_number(&self, index: ThreadIndex) -> Option<u32> {
        Some(match self.seen.get(index.get())?.as_ref()?.booking {
            Booking::Single(number) => number,
            Booking::Pooled(pool) => self.pools[pool].number,
        })
    }

    pub fn virtual_threads(&mut self, records: &mut Vec<Record>) -> u32 {
        let info = || ThreadInfo { name: VIRTUAL_THREADS.into(), ..ThreadInfo::default() };
        let number = self.virtual_threads.unwrap_or_else(|| self.define(info(), (), records));
        *self.virtual_threads.insert(number)
    }

    /// Spark, for one, renames its workers for each task.
    fn follow_rename(
        &mut self,
        jvm: Jvm<'_>,
        context: &Context,
        index: ThreadIndex,
        records: &mut Vec<Record>,
    ) {
        let Some(mut seen) = self.seen[index.get()].take_if(|seen| seen.checked_in_round != self.round)
        else {
            return;
        };
        seen.checked_in_round = self.round;
        if let (Ok(name), Booking::Pooled(old)) = (jvm.thread_name(seen.thread.object.object()), seen.booking)
            && name != *seen.renamed.as_ref().unwrap_or(&seen.thread.info.name)
        {
            self.pools[old].members -= 1;
            seen.booking = self.join_pool(context, &name, &seen.thread.info, records);
            seen.renamed = Some(name);
            if !context.has_spark_plugin.load(Acquire) {
                context.pace.hurry_for(Duration::from_secs(60));
            }
        }
        self.seen[index.get()] = Some(seen);
    }

    fn join_pool(
        &mut self,
        context: &Context,
        thread_name: &str,
        info: &ThreadInfo,
        records: &mut Vec<Record>,
    ) -> Booking {
        let hide_numbers = if context.has_spark_plugin.load(Acquire) { without_numbers } else { pool_name };
        let mut name = hide_numbers(thread_name);
        if self.pools.len() >= MOST_POOLS && !self.pools.contains_key(&name) {
            name = OTHER_THREADS.into();
        }
        let pool = self.pools.get_index_of(&name).unwrap_or_else(|| {
            let number = self.define(ThreadInfo { name: name.clone(), ..info.clone() }, (), records);
            self.pools.insert_full(name, Pool { number, members: 0 }).0
        });
        self.pools[pool].members += 1;
        Booking::Pooled(pool)
    }

    pub fn key(&self, number: u32) -> u64 {
        self.keys[number as usize]
    }

    /// `mark` tells it from its namesakes.
    fn define(&mut self, info: ThreadInfo, mark: impl Hash, records: &mut Vec<Record>) -> u32 {
        self.keys.push(foldhash::quality::FixedState::default().hash_one((&info.name, mark)));
        records.push(Record::Thread(info));
        self.keys.len() as u32 - 1
    }
}
