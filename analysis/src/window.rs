//! The time that `--since` and `--until` choose, and the part of a run's slices that lies in it.

use hprofrs_model::{Gauge, Measure, Rows, Run, Section, SectionHead, Span, Values};

/// Slices end a little late, and a window of 1 s must still do for slices of 1 s.
const LEAST_SHARE_OF_A_SLICE: f64 = 0.9;

/// For one run, in milliseconds since 1970 UTC.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub since: Option<u64>,
    pub until: Option<u64>,
}

impl Window {
    /// A slice of no length holds what came just before it.
    pub fn overlap(self, slice: Span) -> Option<Span> {
        let (since, until) = (self.since.unwrap_or(0), self.until.unwrap_or(u64::MAX));
        let part = Span { start_ms: slice.start_ms.max(since), end_ms: slice.end_ms.min(until) };
        let is_inside = match slice.millis() {
            0 => self.since.is_none_or(|since| since < slice.end_ms) && slice.end_ms <= until,
            _ => part.millis() > 0,
        };
        is_inside.then_some(part)
    }

    /// The head of a section's part, if it has one. Where the time is unknown, samples are left out. Other measures
    /// are kept, as files of format 1 need.
    pub fn head_within(self, head: SectionHead) -> Option<SectionHead> {
        let Some(span) = head.span else {
            return (self.since.or(self.until).is_none() || !head.measure.is_samples()).then_some(head);
        };
        Some(SectionHead { span: Some(self.overlap(span)?), ..head })
    }

    pub fn narrow(self, run: &mut Run) {
        run.gauges.retain_mut(|gauge| self.gauge_within(gauge.clone()).map(|part| *gauge = part).is_some());
        // What a level reached before the window is still there within it.
        let mut earlier: [Option<Section>; Measure::COUNT] = Default::default();
        for mut section in std::mem::take(&mut run.sections) {
            let (measure, earlier) = (section.head.measure, &mut earlier[section.head.measure as usize]);
            let Some(mut head) = self.head_within(section.head) else {
                if measure.description().is_level {
                    earlier.get_or_insert_with(|| Section::new(section.head)).absorb(&section);
                }
                continue;
            };
            if let Some((slice, mut part)) = section.head.span.zip(head.span) {
                if measure.description().is_level {
                    part.start_ms = slice.start_ms;
                }
                if part != slice {
                    head.estimated |= !measure.is_samples() && section.rows.len() + section.freed.len() > 0;
                    (section.rows, section.freed) =
                        (weigh(&section.rows, slice, part), weigh(&section.freed, slice, part));
                }
            }
            if let Some(earlier) = earlier.take() {
                section.absorb(&earlier);
                section.settle();
            }
            run.sections.push(Section { head, ..section });
        }
    }

    fn gauge_within(self, gauge: Gauge) -> Option<Gauge> {
        let span = self.overlap(gauge.span)?;
        let share = |micros| Share::of(span.millis(), gauge.span.millis()).take(micros);
        Some(Gauge {
            span,
            gc_pause_us: gauge.gc_pause_us.map(share),
            cpu_us: gauge.cpu_us.map(share),
            throttled_us: gauge.throttled_us.map(share),
            memory: gauge.memory.filter(|moment| (span.start_ms..=span.end_ms).contains(&moment.time_ms)),
            ..gauge
        })
    }

    /// How well the slices of one measure in one run fit the window.
    pub fn fit(self, slices: impl Iterator<Item = Span>) -> Fit {
        let (mut fit, mut count) = (Fit::default(), 0);
        for slice in slices.filter(|slice| slice.millis() > 0) {
            count += 1;
            let Some(part) = self.overlap(slice) else { continue };
            fit.chosen_ms += part.millis() as f64;
            if part != slice {
                fit.weighed_ms += part.millis() as f64;
                fit.longest_cut_ms = fit.longest_cut_ms.max(slice.millis());
            }
        }
        if count == 1 || fit.chosen_ms < LEAST_SHARE_OF_A_SLICE * fit.longest_cut_ms as f64 {
            fit.guessed_ms = fit.weighed_ms;
        }
        fit
    }
}

/// How well time slices fit a window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fit {
    /// The recorded time in the window, added up over runs.
    pub chosen_ms: f64,
    /// The part of that in slices which the window cuts.
    pub weighed_ms: f64,
    /// The part of that where the window is shorter than such a slice, or the run has no other. There the figures
    /// say more about the time outside the window than the weighing can take out.
    pub guessed_ms: f64,
    pub longest_cut_ms: u64,
}

impl Fit {
    pub(crate) fn add(&mut self, other: Self) {
        self.chosen_ms += other.chosen_ms;
        self.weighed_ms += other.weighed_ms;
        self.guessed_ms += other.guessed_ms;
        self.longest_cut_ms = self.longest_cut_ms.max(other.longest_cut_ms);
    }

    pub fn weighed_share(self) -> f64 {
        self.weighed_ms / self.chosen_ms.max(1.0)
    }

    pub fn guessed_share(self) -> f64 {
        self.guessed_ms / self.chosen_ms.max(1.0)
    }
}

/// The rows of a slice, as far as they fall to a part of it. The parts on both sides of a cut add up exactly.
fn weigh(rows: &Rows, slice: Span, part: Span) -> Rows {
    let until_end = part.end_ms - slice.start_ms;
    let mut columns =
        [(Share::of(until_end, slice.millis()), Share::of(part.start_ms - slice.start_ms, until_end)); 3];
    let mut share = |Values { weight, count, inclusive }| {
        let mut of = |column: usize, value| {
            let (to_end, to_start) = &mut columns[column];
            let kept = to_end.take(value);
            kept - to_start.take(kept)
        };
        Values { weight: of(0, weight), count: of(1, count), inclusive: inclusive.map(|value| of(2, value)) }
    };
    let shares = rows.iter().map(|(site, values)| (site, share(values)));
    let mut weighed = Rows::from_iter(shares.filter(|row| !row.1.is_zero()));
    weighed.unlisted = share(rows.unlisted);
    weighed
}

/// Takes a fraction of whole numbers. What is rounded off one is carried to the next, so that rows of one sample
/// each keep their sum.
#[derive(Clone, Copy)]
struct Share {
    part: u128,
    whole: u128,
    carried: u128,
}

impl Share {
    fn of(part: u64, whole: u64) -> Self {
        let (part, whole) = if whole == 0 { (1, 1) } else { (part.into(), whole.into()) };
        Self { part, whole, carried: whole / 2 }
    }

    fn take(&mut self, value: u64) -> u64 {
        let due = u128::from(value) * self.part + self.carried;
        self.carried = due % self.whole;
        (due / self.whole) as u64
    }
}
