//! The limits on input, which `docs/inputs.md` states.
//!
//! What a plain input costs follows its size. A compressed one can be made to unpack without end, so it has a
//! [`Budget`] that grows with the compressed bytes that have been read.

use std::cell::{Cell, OnceCell};

use hprofrs_model::{Measure, Run, Values};

/// Of a binary record that is held in memory whole, which a heap dump's are not.
pub(crate) const LONGEST_RECORD: usize = 256 << 20;
/// The JVM allows a name 64 KiB.
pub(crate) const LONGEST_STRING: usize = 16 << 20;
/// As many as the longest record has room for.
pub(crate) const DEEPEST_STACK: usize = LONGEST_RECORD / 8;
/// Of an aggregated file: TFile's blocks, of which a container fills one at most.
pub(crate) const MOST_BLOCKS: i64 = 1 << 20;
/// Of IndexedFormat's index, where a log takes about ten.
pub(crate) const MOST_INDEX_VALUES: usize = 4 << 20;

/// Every input may unpack to this much, and keep this much in memory, before any ratio applies.
const ALLOWANCE: u64 = 256 << 20;
const KEPT_RATIO: u64 = 200;
/// Compressed data does not shrink again, unless it is millions of empty members, each slow to start.
const REPACKED_WEIGHT: u64 = 50;

/// Names a figure of the run whose sum is too large to be kept exactly.
fn oversized_figure(run: &Run) -> Option<&'static str> {
    let mut sums = [Values::default(); Measure::COUNT];
    for section in &run.sections {
        let (measure, mut total) = (section.head.measure, section.rows.total());
        if measure == Measure::Cpu {
            total.weight = total.weight.saturating_mul(section.head.interval.unwrap_or(1).max(1));
        }
        sums[measure as usize] += total;
        sums[measure as usize] += section.freed.total();
    }
    let micros = run.gauges.iter().filter_map(|gauge| gauge.cpu_us.max(gauge.gc_pause_us));
    let others = [
        ("process times", micros.fold(0, u64::saturating_add).saturating_mul(1000)),
        ("dropped events", run.losses.values().copied().fold(0, u64::saturating_add)),
    ];
    let measures = Measure::ALL.map(|measure| (measure.description().quantity, sums[measure as usize]));
    let mut figures = measures.into_iter().chain(others.map(|(name, sum)| (name, Values::samples(sum))));
    figures.find(|(_, sum)| sum.is_oversized()).map(|(name, _)| name)
}

/// What is being unpacked.
#[derive(Clone, Copy, Default)]
pub(crate) enum Data {
    /// Profiles, and whatever is not yet known to be anything.
    #[default]
    Varied,
    /// Heap dumps and a program's own logs, which may well be all zeros, or one line over and over.
    Repetitive,
}

impl Data {
    fn ratio(self) -> u64 {
        match self {
            Self::Varied => 500,
            Self::Repetitive => 100_000,
        }
    }
}

/// What one input file has cost so far.
#[derive(Default)]
pub struct Budget {
    compressed: Cell<u64>,
    /// By [`Data`].
    unpacked: [Cell<u64>; 2],
    kept: Cell<u64>,
    data: Cell<Data>,
    open_decoders: Cell<usize>,
    refusal: OnceCell<String>,
}

impl Budget {
    /// Books about so many bytes of memory, and says whether reading may go on.
    #[inline]
    pub fn keep(&self, bytes: u64) -> bool {
        if self.open_decoders.get() > 0 {
            self.spend(&self.kept, bytes, KEPT_RATIO, "would take", " in memory");
        }
        self.refusal().is_none()
    }

    /// Why no more of the input is read.
    #[inline]
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.get().map(String::as_str)
    }

    pub(crate) fn refuse(&self, reason: &str) {
        self.refusal.get_or_init(|| format!("refused: {reason}"));
    }

    pub(crate) fn refuse_oversized(&self, runs: &[Run]) {
        if let Some(what) = runs.iter().find_map(oversized_figure) {
            self.refuse(&format!(
                "the sum of its {what} is past the limit of 2^63, which no program reaches, so the file is damaged"
            ));
        }
    }

    pub(crate) fn unpacking<T>(&self, data: Data, work: impl FnOnce() -> T) -> T {
        let before = self.data.replace(data);
        let result = work();
        self.data.set(before);
        result
    }

    /// For work that spools its source, which closes the decoders. What they unpacked still counts as unpacked.
    pub(crate) fn spooling<T>(&self, work: impl FnOnce() -> T) -> T {
        let held = usize::from(self.open_decoders.get() > 0);
        self.open_decoders.update(|open| open + held);
        let result = work();
        self.open_decoders.update(|open| open - held);
        result
    }

    /// Whether this decoder is the outermost, and so reads the input as it is stored.
    pub(crate) fn open_decoder(&self) -> bool {
        self.open_decoders.replace(self.open_decoders.get() + 1) == 0
    }

    pub(crate) fn close_decoder(&self) {
        self.open_decoders.update(|open| open - 1);
    }

    pub(crate) fn add_compressed(&self, bytes: usize) {
        self.compressed.update(|sum| sum + bytes as u64);
    }

    /// Compressed bytes that were themselves unpacked.
    pub(crate) fn add_repacked(&self, bytes: usize) {
        self.spend_unpacked(Data::Varied, bytes as u64 * REPACKED_WEIGHT);
    }

    pub(crate) fn add_unpacked(&self, bytes: usize) {
        self.spend_unpacked(self.data.get(), bytes as u64);
    }

    fn spend_unpacked(&self, data: Data, bytes: u64) {
        self.spend(&self.unpacked[data as usize], bytes, data.ratio(), "unpacks to", "");
    }

    #[inline]
    fn spend(&self, account: &Cell<u64>, bytes: u64, ratio: u64, verb: &str, place: &str) {
        account.update(|sum| sum.saturating_add(bytes));
        if account.get() > self.compressed.get().saturating_mul(ratio).saturating_add(ALLOWANCE) {
            self.refuse(&format!(
                "it {verb} over {ratio} times its size{place}, as a compression bomb does; if you trust it, \
                 unpack it first"
            ));
        }
    }
}
