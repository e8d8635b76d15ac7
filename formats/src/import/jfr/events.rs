//! Adds up the events of a chunk by their keys, before it is known what those stand for.
//!
//! Only the events of [`EVENTS`] are looked into, so the environment and the properties are never read.

use foldhash::HashMap;
use hprofrs_model::{Gauge, Values};

use super::cursor::Cursor;
use super::file::Header;
use super::schema::{Fields, Layout, Schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Event {
    /// With the thread's state.
    Execution,
    InNative,
    CpuTime,
    /// With the thread's state.
    WallClock,
    /// These five are with a class.
    AllocationSample,
    Tlab,
    LiveObject,
    Monitor,
    Park,
    NativeLock,
    /// With its place in [`WAITS`].
    Wait,
    Malloc,
    Free,
    Collection,
    Heap,
    Resident,
    HeapLimit,
    SamplesLost,
    DataLoss,
    Shutdown,
    Setting,
    Jvm,
}

/// As `<waiting>` frames name them.
pub const WAITS: [&str; 4] = ["monitor", "park", "sleep", "wait"];

const fn sample(detail: &'static str, amount: &'static str) -> [&'static str; 6] {
    ["startTime", "sampledThread", "stackTrace", detail, amount, ""]
}

const fn own(detail: &'static str, amount: &'static str, size: &'static str) -> [&'static str; 6] {
    ["startTime", "eventThread", "stackTrace", detail, amount, size]
}

/// Each with its fields: time, thread, stack, a detail that tells rows apart, an amount, and an object's size.
const EVENTS: &[(&str, Event, [&str; 6])] = &[
    ("jdk.ExecutionSample", Event::Execution, sample("state", "")),
    ("jdk.NativeMethodSample", Event::InNative, sample("", "")),
    ("jdk.CPUTimeSample", Event::CpuTime, own("", "samplingPeriod", "")),
    ("profiler.WallClockSample", Event::WallClock, sample("state", "samples")),
    ("jdk.ObjectAllocationSample", Event::AllocationSample, own("objectClass", "weight", "")),
    ("jdk.ObjectAllocationInNewTLAB", Event::Tlab, own("objectClass", "tlabSize", "allocationSize")),
    ("jdk.ObjectAllocationOutsideTLAB", Event::Tlab, own("objectClass", "allocationSize", "")),
    ("profiler.LiveObject", Event::LiveObject, own("objectClass", "allocationSize", "")),
    ("jdk.JavaMonitorEnter", Event::Monitor, own("monitorClass", "duration", "")),
    ("jdk.ThreadPark", Event::Park, own("parkedClass", "duration", "")),
    ("profiler.NativeLock", Event::NativeLock, own("", "duration", "")),
    ("jdk.ThreadSleep", Event::Wait, own("", "duration", "")),
    ("jdk.JavaMonitorWait", Event::Wait, own("", "duration", "")),
    ("profiler.Malloc", Event::Malloc, own("address", "size", "")),
    ("profiler.Free", Event::Free, own("address", "", "")),
    ("jdk.GarbageCollection", Event::Collection, own("duration", "sumOfPauses", "")),
    ("jdk.GCHeapSummary", Event::Heap, own("", "heapUsed", "")),
    ("jdk.ResidentSetSize", Event::Resident, own("", "size", "")),
    ("jdk.GCHeapConfiguration", Event::HeapLimit, own("", "maxSize", "")),
    ("jdk.CPUTimeSamplesLost", Event::SamplesLost, own("", "lostSamples", "")),
    ("jdk.DataLoss", Event::DataLoss, own("", "amount", "")),
    ("jdk.Shutdown", Event::Shutdown, own("", "", "")),
    ("jdk.ActiveSetting", Event::Setting, ["id", "name", "value", "", "", ""]),
    (
        "jdk.JVMInformation",
        Event::Jvm,
        ["jvmName", "jvmVersion", "jvmArguments", "javaArguments", "jvmStartTime", "pid"],
    ),
];

/// What follows a sample's time, thread, stack and detail, where those come in that order. Nearly all events are such.
#[derive(Clone, Copy)]
enum Tail {
    Nothing,
    Amount,
    SizeAndAmount,
}

pub struct Plan {
    tail: Option<Tail>,
    pub event: Event,
    pub layout: Layout,
    /// Its place in [`WAITS`], if it is one.
    wait: u64,
}

/// How to read each wanted type of event.
pub struct Plans {
    /// By the low bits of the id, since most events are told at once by those.
    buckets: [Vec<(u64, Plan)>; 256],
}

impl Plans {
    pub fn new(schema: &Schema) -> Self {
        let mut buckets: [Vec<_>; 256] = std::array::from_fn(|_| Vec::new());
        for &(name, event, fields) in EVENTS {
            let Some((id, layout)) =
                schema.id_of(name).and_then(|id| Some((id, schema.layout(id, &fields)?)))
            else {
                continue;
            };
            let waits = ["jdk.JavaMonitorEnter", "jdk.ThreadPark", "jdk.ThreadSleep", "jdk.JavaMonitorWait"];
            let wait = waits.iter().position(|&it| it == name).unwrap_or(0) as u64;
            let layout = layout.up_to_last_wanted();
            let tail = match layout.numbers().filter(|_| event <= Event::LiveObject) {
                Some([0, 1, 2, 3]) => Some(Tail::Nothing),
                Some([0, 1, 2, 3, 4]) => Some(Tail::Amount),
                Some([0, 1, 2, 3, 5, 4]) => Some(Tail::SizeAndAmount),
                _ => None,
            };
            buckets[usize::from(id as u8)].push((id, Plan { tail, event, layout, wait }));
        }
        Self { buckets }
    }

    #[inline(always)]
    pub fn get(&self, id: u64) -> Option<&Plan> {
        self.buckets[usize::from(id as u8)].iter().find(|entry| entry.0 == id).map(|entry| &entry.1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub stack: u64,
    pub thread: u64,
    pub event: Event,
    pub detail: u64,
}

impl std::hash::Hash for Key {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.stack ^ (self.event as u64) << 59);
        state.write_u64(self.thread.rotate_left(32) ^ self.detail);
    }
}

/// A `malloc`, or with no size a `free`.
pub struct Block {
    pub time: i64,
    pub thread: u64,
    pub stack: u64,
    pub address: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Slice {
    /// Weights, in ticks where they are times, and counts.
    pub rows: HashMap<Key, (u64, u64)>,
    pub gauge: Gauge,
}

pub struct Tally {
    header: Header,
    /// All but the last are this long.
    pub slice_ticks: u64,
    /// The slice of the latest sample, and its start.
    latest: (usize, i64),
    pub slices: Vec<Slice>,
    pub blocks: Vec<Block>,
    /// By [`Event`]: how many there were.
    counts: [u64; Event::Jvm as usize + 1],
    /// From the start to the last event.
    pub last_tick: i64,
    pub heap_limit: Option<u64>,
    pub lost_samples: u64,
    pub lost_bytes: u64,
}

impl Tally {
    pub fn new(header: Header, slices: u64) -> Self {
        let ticks = header.duration_ns as f64 / 1e9 * header.ticks_per_second as f64;
        let slice_ticks = ((ticks / slices as f64).ceil() as u64).max(1);
        Self {
            header,
            slice_ticks,
            latest: (0, 0),
            slices: (0..slices).map(|_| Slice::default()).collect(),
            blocks: Vec::new(),
            counts: Default::default(),
            last_tick: 0,
            heap_limit: None,
            lost_samples: 0,
            lost_bytes: 0,
        }
    }

    pub fn count(&self, event: Event) -> u64 {
        self.counts[event as usize]
    }

    pub fn rows(&self) -> usize {
        self.slices.iter().map(|slice| slice.rows.len()).sum()
    }

    #[inline(always)]
    pub fn slice_at(&self, time: i64) -> usize {
        (time.max(0) as u64 / self.slice_ticks).min(self.slices.len() as u64 - 1) as usize
    }

    /// Makes one slice of every two.
    pub fn coarsen(&mut self) {
        let mut slices = std::mem::take(&mut self.slices).into_iter();
        while let Some(mut slice) = slices.next() {
            let next = slices.next().unwrap_or_default();
            next.rows.into_iter().for_each(|(key, (weight, count))| slice.add(key, weight, count));
            slice.gauge.absorb(&next.gauge);
            self.slices.push(slice);
        }
        (self.slice_ticks, self.latest) = (self.slice_ticks.saturating_mul(2), (0, 0));
    }

    #[inline(always)]
    pub fn add(&mut self, plan: &Plan, mut cursor: Cursor<'_>, end: usize) -> Option<()> {
        let Some(tail) = plan.tail else { return self.add_any(plan, cursor, end) };
        let (time, thread, stack, detail) =
            (cursor.number()?, cursor.number()?, cursor.number()?, cursor.number()?);
        let (size, amount) = match tail {
            Tail::Nothing => (0, 0),
            Tail::Amount => (0, cursor.number()?),
            Tail::SizeAndAmount => (cursor.number()?, cursor.number()?),
        };
        if cursor.at > end {
            return None;
        }
        self.add_sample(Key { stack, thread, event: plan.event, detail }, time, amount, size);
        Some(())
    }

    #[inline(never)]
    fn add_any(&mut self, plan: &Plan, mut cursor: Cursor<'_>, end: usize) -> Option<()> {
        let fields = plan.layout.read(&mut cursor).filter(|_| cursor.at <= end)?;
        let [time, thread, stack, detail, amount, size, ..] = fields;
        if plan.event <= Event::LiveObject {
            self.add_sample(Key { stack, thread, event: plan.event, detail }, time, amount, size);
        } else {
            let time = self.note(plan.event, time);
            self.add_other(plan, time, positive(amount), &fields);
        }
        Some(())
    }

    /// Gives the time from the chunk's start.
    #[inline(always)]
    fn note(&mut self, event: Event, ticks: u64) -> i64 {
        let time = ticks.wrapping_sub(self.header.start_ticks) as i64;
        self.counts[event as usize] += 1;
        self.last_tick = self.last_tick.max(time);
        time
    }

    #[inline(always)]
    fn add_sample(&mut self, key: Key, ticks: u64, amount: u64, size: u64) {
        let (time, amount) = (self.note(key.event, ticks), positive(amount));
        // A sample of a small object stands for as many as would fill its buffer.
        let count = if size > 0 && amount > size { amount / size } else { 1 };
        // Mostly it is in the slice of the one before.
        let (mut slice, start) = self.latest;
        if time.wrapping_sub(start) as u64 >= self.slice_ticks {
            slice = self.slice_at(time);
            self.latest = (slice, self.slice_ticks.wrapping_mul(slice as u64) as i64);
        }
        self.slices[slice].add(key, amount, count);
    }

    fn add_other(&mut self, plan: &Plan, time: i64, amount: u64, &[_, thread, stack, detail, ..]: &Fields) {
        let key = Key { stack, thread, event: plan.event, detail };
        let now = self.slice_at(time);
        match plan.event {
            Event::Monitor | Event::Park | Event::NativeLock | Event::Wait => {
                let end = time.saturating_add(amount as i64);
                let last = self.slice_at(end);
                if plan.event != Event::Wait {
                    self.slices[last].add(key, amount, 1);
                }
                let mut from = time;
                for index in now..=last {
                    let border =
                        self.slice_ticks.saturating_mul(index as u64 + 1).min(i64::MAX as u64) as i64;
                    let until = if index == last { end } else { border.clamp(from, end) };
                    self.slices[index].add(
                        Key { event: Event::Wait, detail: plan.wait, ..key },
                        until.abs_diff(from),
                        0,
                    );
                    from = until;
                }
            }
            Event::Malloc | Event::Free => {
                self.blocks.push(Block { time, thread, stack, address: detail, size: amount })
            }
            Event::Collection => {
                let last = self.slice_at(time.saturating_add(detail as i64));
                let gc_pause_us = Some(self.header.nanos(amount) / 1000);
                self.slices[last].gauge.absorb(&Gauge { gc_pause_us, ..Gauge::default() });
            }
            Event::Heap => {
                self.slices[now].gauge.absorb(&Gauge { heap_used_bytes: Some(amount), ..Gauge::default() })
            }
            Event::Resident => {
                self.slices[now].gauge.absorb(&Gauge { resident_bytes: Some(amount), ..Gauge::default() })
            }
            Event::HeapLimit => self.heap_limit = Some(amount),
            Event::SamplesLost => self.lost_samples = self.lost_samples.saturating_add(amount),
            Event::DataLoss => self.lost_bytes = self.lost_bytes.saturating_add(amount),
            _ => {}
        }
    }
}

/// A negative number stands for none.
fn positive(number: u64) -> u64 {
    (number as i64).max(0) as u64
}

impl Slice {
    #[inline(always)]
    fn add(&mut self, key: Key, weight: u64, count: u64) {
        match self.rows.get_mut(&key) {
            Some(row) => *row = (row.0.saturating_add(weight), row.1.saturating_add(count)),
            None => self.insert(key.stack, key.thread, key.event, key.detail, (weight, count)),
        }
    }

    /// Takes the key in parts, so that it can stay in registers.
    #[cold]
    #[inline(never)]
    fn insert(&mut self, stack: u64, thread: u64, event: Event, detail: u64, row: (u64, u64)) {
        self.rows.insert(Key { stack, thread, event, detail }, row);
    }

    /// In an order that does not depend on the table's seed.
    pub fn take_rows(&mut self) -> impl Iterator<Item = (Key, Values)> + use<> {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.rows));
        rows.sort_unstable_by_key(|row| row.0);
        rows.into_iter().map(|(key, (weight, count))| (key, Values::new(weight, count)))
    }
}
