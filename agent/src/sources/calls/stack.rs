//! The open calls of one thread, and the arithmetic of self and total time. All times are in clock ticks.

use std::ops::AddAssign;

use hprofrs_model::Map;

const BUCKETS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub calls: u64,
    pub own: u64,
    pub total: u64,
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            calls: self.calls + other.calls,
            own: self.own + other.own,
            total: self.total + other.total,
        };
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    pub context: u32,
    /// Since they were last collected.
    pub figures: Figures,
}

/// By the caller's context and the method.
pub type Rows = Map<(u32, u32), Row>;

struct OpenCall {
    method: u32,
    context: u32,
    row: u32,
    /// The depth of the next call out in the same bucket, or `None` for a call that is in none.
    next_in_bucket: Option<u32>,
    /// The reading of `booked` from which its total is still to be booked.
    since: u64,
}

#[derive(Default)]
pub struct CallStack {
    open: Vec<OpenCall>,
    /// The calls that add to a total, chained by method: the depth of the innermost one, or 0.
    buckets: [u32; BUCKETS],
    /// The sum of all self time booked. It is a clock that stands still during probes.
    booked: u64,
    /// When the program went on after the last probe.
    resumed_at: u64,
}

impl CallStack {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// `None` with no open call.
    pub fn context(&self) -> Option<u32> {
        self.open.last().map(|call| call.context)
    }

    /// Moves the open calls under another root. `row` finds that of a method under a caller's context.
    pub fn reroot(&mut self, rows: &mut Rows, root: u32, row: impl Fn(&mut Rows, u32, u32) -> usize) {
        self.book_totals(rows);
        let mut caller = root;
        for call in &mut self.open {
            call.row = row(rows, caller, call.method) as u32;
            caller = rows[call.row as usize].context;
            call.context = caller;
        }
    }

    /// Gives the time since the last probe to the innermost call.
    #[inline]
    pub fn advance(&mut self, rows: &mut Rows, now: u64) {
        if let Some(call) = self.open.last() {
            let elapsed = now.saturating_sub(self.resumed_at);
            rows[call.row as usize].figures.own += elapsed;
            self.booked += elapsed;
        }
    }

    /// Follows `advance`. The time until then is nobody's.
    pub fn resume_at(&mut self, ticks: u64) {
        self.resumed_at = ticks;
    }

    /// Gives the new depth. Unless `totals_recursion`, a call within another of its method adds to no total,
    /// since the outer one's holds it.
    #[inline]
    pub fn push(&mut self, rows: &mut Rows, row: usize, method: u32, totals_recursion: bool) -> u32 {
        let Row { context, figures } = &mut rows[row];
        figures.calls += 1;
        let depth = self.open.len() as u32 + 1;
        let next_in_bucket = (totals_recursion || !self.is_open(method))
            .then(|| std::mem::replace(&mut self.buckets[method as usize % BUCKETS], depth));
        self.open.push(OpenCall {
            method,
            context: *context,
            row: row as u32,
            next_in_bucket,
            since: self.booked,
        });
        depth
    }

    #[inline]
    fn is_open(&self, method: u32) -> bool {
        let call_at = |depth: u32| self.open.get((depth as usize).checked_sub(1)?);
        let innermost = call_at(self.buckets[method as usize % BUCKETS]);
        std::iter::successors(innermost, |call| call_at(call.next_in_bucket?))
            .any(|call| call.method == method)
    }

    /// Closes the calls beyond `depth`.
    #[inline]
    pub fn unwind(&mut self, rows: &mut Rows, depth: u32) {
        while self.open.len() > depth as usize
            && let Some(call) = self.open.pop()
        {
            if let Some(next) = call.next_in_bucket {
                self.buckets[call.method as usize % BUCKETS] = next;
                rows[call.row as usize].figures.total += self.booked - call.since;
            }
        }
    }

    /// Books the time of the open calls so far, and leaves them open.
    pub fn settle(&mut self, rows: &mut Rows, now: u64) {
        self.advance(rows, now);
        self.resumed_at = self.resumed_at.max(now);
        self.book_totals(rows);
    }

    fn book_totals(&mut self, rows: &mut Rows) {
        for call in self.open.iter_mut().filter(|call| call.next_in_bucket.is_some()) {
            rows[call.row as usize].figures.total +=
                self.booked - std::mem::replace(&mut call.since, self.booked);
        }
    }

    /// Copies the rows of the open calls to a new table.
    pub fn move_rows(&mut self, old: &Rows, new: &mut Rows) {
        for call in &mut self.open {
            if let Some((&key, &row)) = old.get_index(call.row as usize) {
                call.row = new.insert_full(key, row).0 as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::calls::contexts::ROOT;

    /// One row per method. Each probe takes one tick.
    #[derive(Default)]
    struct Thread(CallStack, Rows);

    impl Thread {
        fn enter(&mut self, now: u64, method: u32) -> &mut Self {
            let entry = self.1.entry((ROOT, method));
            let row = entry.index();
            entry.or_insert(Row { context: method, figures: Figures::default() });
            self.0.advance(&mut self.1, now);
            self.0.push(&mut self.1, row, method, false);
            self.0.resume_at(now + 1);
            self
        }

        fn unwind(&mut self, now: u64, depth: u32) -> &mut Self {
            self.0.advance(&mut self.1, now);
            self.0.unwind(&mut self.1, depth);
            self.0.resume_at(now + 1);
            self
        }

        fn figures(&self, method: u32) -> [u64; 3] {
            let Figures { calls, own, total } = self.1[&(ROOT, method)].figures;
            [calls, own, total]
        }
    }

    #[test]
    fn mutual_recursion_counts_each_tick_once_and_no_probe() {
        // The two share a bucket.
        let (a, b, mut thread) = (1, 1 + BUCKETS as u32, Thread::default());
        thread.enter(0, a).enter(11, b).enter(32, a).enter(63, b).unwind(104, 3).unwind(105, 2);
        thread.unwind(106, 1).unwind(112, 0);
        assert_eq!([thread.figures(a), thread.figures(b)], [[2, 45, 105], [2, 60, 90]]);
    }

    #[test]
    fn open_calls_are_booked_once_and_closed_by_an_outer_exit() {
        let mut thread = Thread::default();
        thread.enter(0, 1).enter(11, 2);
        thread.0.settle(&mut thread.1, 32);
        assert_eq!([thread.figures(1), thread.figures(2)], [[1, 10, 30], [1, 20, 20]]);
        thread.unwind(40, 0).unwind(50, 1).enter(60, 2).unwind(63, 0);
        assert_eq!([thread.figures(1), thread.figures(2)], [[1, 10, 38], [2, 30, 30]]);
    }
}
