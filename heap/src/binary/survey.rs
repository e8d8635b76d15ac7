//! The first pass over the segments of a file, on all cores.
//!
//! Small segments are batched. A large one, which older JVMs write, is cut at arbitrary offsets: each worker
//! guesses where its first sub-record starts, and its result counts only if the piece before ended just there.

use std::ops::Range;

use hprofrs_reader::{Budget, PlainFile};

use super::census::Census;
use super::scanner::{Contents, Scanner};
use super::window::Window;
use crate::{Damages, Progress, parallel};

/// About how many bytes of the file one job covers.
const PIECE_BYTES: u64 = 4 << 20;

/// Runs of whole, sound sub-records.
pub(super) type Piece = Vec<Range<u64>>;

#[derive(Default)]
pub(super) struct Survey {
    pub census: Census,
    pub pieces: Vec<Piece>,
    pub damage: Damages,
}

/// A part of a segment, to which the sub-records that start in it belong.
#[derive(Clone)]
struct Span {
    starts: Range<u64>,
    segment_end: u64,
    /// It is not the first of its segment, so may begin inside a sub-record. Such a span is a job by itself.
    is_cut: bool,
}

#[derive(Default)]
struct Scanned {
    census: Census,
    ranges: Vec<Range<u64>>,
    damage: Damages,
    /// Where the next sub-record starts, or the segment's end after damage.
    next: u64,
}

/// `None` if the input is refused.
pub(super) fn survey(
    file: &PlainFile,
    id_size: usize,
    segments: &[Range<u64>],
    budget: &Budget,
    progress: Progress<'_>,
) -> Option<Survey> {
    let jobs = plan(segments, file.length);
    let scanner = || Scanner::new(Window::new(file), id_size, Contents::Nothing);
    let work = |job: usize| {
        let mut scanner = scanner();
        match &jobs[job][..] {
            [span] if span.is_cut => {
                let start = scanner.guess_start(span.starts.start, span.segment_end)?;
                Some(scan(scanner, &[span.from(start)]))
            }
            spans => Some(scan(scanner, spans)),
        }
    };
    let mut survey = Survey::default();
    let mut next = 0;
    let surveyed = parallel::in_order(jobs.len(), work, |job, mut scanned| {
        let span = &jobs[job][0];
        if span.is_cut {
            scanned = scanned.filter(|guessed| guessed.ranges[0].start == next);
            if scanned.is_none() && next < span.starts.end {
                scanned = Some(scan(scanner(), &[span.from(next)]));
            }
        }
        progress.tell("Counting objects", job, jobs.len());
        let before = survey.census.heap_bytes();
        if let Some(scanned) = scanned {
            next = scanned.next;
            survey.pieces.push(scanned.ranges);
            survey.census.merge(scanned.census);
            survey.damage.merge(scanned.damage);
        }
        if budget.keep(survey.census.heap_bytes() - before) { Ok(()) } else { Err(()) }
    });
    surveyed.ok().map(|()| survey)
}

impl Span {
    fn from(&self, start: u64) -> Self {
        Self { starts: start..self.starts.end, ..*self }
    }
}

fn plan(segments: &[Range<u64>], file_length: u64) -> Vec<Vec<Span>> {
    let mut jobs: Vec<Vec<Span>> = Vec::new();
    for segment in segments {
        let mut start = segment.start;
        while start < segment.end {
            let is_last = segment.end.min(file_length).saturating_sub(start) < 2 * PIECE_BYTES;
            let end = if is_last { segment.end } else { start + PIECE_BYTES };
            let span = Span { starts: start..end, segment_end: segment.end, is_cut: start > segment.start };
            match jobs.last_mut() {
                Some(job) if !job[0].is_cut && start - job[0].starts.start < PIECE_BYTES => job.push(span),
                _ => jobs.push(vec![span]),
            }
            start = end;
        }
    }
    jobs
}

fn scan(mut scanner: Scanner<&PlainFile>, spans: &[Span]) -> Scanned {
    let mut scanned = Scanned::default();
    for span in spans {
        let sound_end;
        match scanner.scan(span.starts.clone(), span.segment_end, |record| scanned.census.add(record)) {
            Ok(next) => (sound_end, scanned.next) = (next, next),
            Err(damage) => {
                (sound_end, scanned.next) = (damage.offset, span.segment_end);
                scanned.damage.add(damage);
            }
        }
        scanned.ranges.push(span.starts.start..sound_end);
    }
    scanned
}
