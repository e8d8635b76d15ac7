//! Whether a figure keeps rising.

use hprofrs_model::{Measure, Moment, Rows, Run, Section};

use crate::units;

/// A figure by time in milliseconds, in order.
pub(super) struct Trend(Vec<(u64, u64)>);

/// A steady climb to new heights, which lasts to the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rise {
    pub start_ms: u64,
    pub by: u64,
    /// Without its first third, which may hold a start-up or a calm.
    pub per_second: f64,
}

impl Trend {
    pub fn of_moments(moments: &[Moment], figure: impl Fn(&Moment) -> Option<u64>) -> Self {
        Self(moments.iter().filter_map(|moment| Some((moment.time_ms, figure(moment)?))).collect())
    }

    pub fn of_level(run: &Run, measure: Measure) -> Self {
        let mut level = 0u64;
        let point = |section: &Section| {
            level = level.saturating_add(section.total()).saturating_sub(section.freed.total().weight);
            Some((section.head.span?.end_ms, level))
        };
        let mut points = Vec::from_iter(run.sections_of(measure).filter_map(point));
        // A rotated file begins with the level that the one before had, within no time.
        points.reverse();
        points.dedup_by_key(|point| point.0);
        points.reverse();
        Self(points)
    }

    pub fn last(&self) -> u64 {
        self.0.last().map_or(0, |point| point.1)
    }

    /// The lowest figure in the last third of the time.
    pub fn floor(&self) -> u64 {
        let (Some(first), Some(last)) = (self.0.first(), self.0.last()) else { return 0 };
        let from = last.0 - last.0.saturating_sub(first.0) / 3;
        self.0.iter().filter(|point| point.0 >= from).map(|point| point.1).min().unwrap_or(0)
    }

    /// The longest. Start-up, a cache that fills, one large step and the last tooth of a saw are none.
    pub fn rise(&self) -> Option<Rise> {
        const FEWEST_POINTS: usize = 4;
        const MOST_STARTS: usize = 32;
        let starts = (self.0.len() + 1).checked_sub(FEWEST_POINTS)?;
        (0..starts).step_by(starts.div_ceil(MOST_STARTS).max(1)).find_map(|at| self.rise_from(at))
    }

    fn rise_from(&self, start: usize) -> Option<Rise> {
        /// Of the whole rise, in each third of its time.
        const LEAST_STEP: f64 = 0.15;
        let (before, points) = self.0.split_at(start);
        let ((start_ms, low), (end_ms, high)) = (points[0], points[points.len() - 1]);
        let (millis, by) = (end_ms.checked_sub(start_ms)?, high.checked_sub(low)?);
        // A figure counts as reached once it never falls below that again.
        let reached = |third: u64| {
            let time = start_ms + millis / 3 * third;
            let after = points.partition_point(|point| point.0 < time).clamp(1, points.len() - 1);
            let ((t0, v0), (t1, v1)) = (points[after - 1], points[after]);
            let weight = time.saturating_sub(t0) as f64 / t1.saturating_sub(t0).max(1) as f64;
            let between = v0 as f64 + (v1 as f64 - v0 as f64) * weight.min(1.0);
            points[after..].iter().map(|point| point.1 as f64).fold(between, f64::min)
        };
        let marks = [low as f64, reached(1), reached(2), high as f64];
        let is_steady = marks.windows(2).all(|pair| pair[1] - pair[0] >= LEAST_STEP * by as f64);
        let is_new = before.iter().all(|point| point.1 <= low + by / 2);
        let per_second = (marks[3] - marks[1]) * 1000.0 / (millis - millis / 3) as f64;
        (millis > 0 && by > 0 && is_steady && is_new).then_some(Rise { start_ms, by, per_second })
    }
}

impl Rise {
    /// `11.00 MiB a second`, in the shortest unit of time in which there is `enough`.
    pub fn rate(self, enough: u64, amount: fn(u64) -> String) -> String {
        let per = |seconds: f64| (self.per_second * seconds).round() as u64;
        let periods = [(1.0, "a second"), (60.0, "a minute"), (3600.0, "an hour")];
        let (seconds, name) =
            periods.into_iter().find(|period| per(period.0) >= enough).unwrap_or((86_400.0, "a day"));
        format!("{} {name}", amount(per(seconds)))
    }

    pub fn bytes_rate(self) -> String {
        self.rate(1 << 20, units::bytes)
    }
}

/// What a level gained during a rise, so that a cache that was full before is not blamed. Without one, all of it.
///
/// It is as of `until_ms`, since a JVM that shuts down frees what it was found to hold.
pub(super) fn gains(run: &Run, measure: Measure, rise: Option<Rise>, until_ms: Option<u64>) -> Option<Rows> {
    let mut sum = Section::new(run.sections_of(measure).next()?.head);
    let is_within = |section: &&Section| {
        rise.zip(section.head.span)
            .is_none_or(|(rise, span)| span.start_ms.midpoint(span.end_ms) > rise.start_ms)
    };
    for section in run.sections_of(measure).filter(is_within) {
        match until_ms.zip(section.head.span) {
            Some((until_ms, span)) if span.start_ms >= until_ms && span.end_ms > until_ms => {}
            // A merged slice around that moment, or the rows that came in just after it.
            Some((until_ms, span)) if span.start_ms >= until_ms || span.end_ms > until_ms => {
                sum.rows.add_all(&section.rows)
            }
            _ => sum.absorb(section),
        }
    }
    sum.settle();
    Some(sum.rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rise(figures: &[u64]) -> Option<(u64, u64)> {
        let points = (0..).zip(figures).map(|(second, &figure)| (second * 1000, figure));
        Trend(points.collect()).rise().map(|rise| (rise.start_ms / 1000, rise.by))
    }

    #[test]
    fn a_leak_rises_from_where_it_began() {
        assert_eq!(rise(&[10, 20, 30, 40]), Some((0, 30)));
        assert_eq!(rise(&[0, 500, 510, 520, 530, 540]), Some((1, 40)));
        assert_eq!(rise(&[5, 5, 5, 5, 5, 5, 5, 5, 15, 25, 35, 45]), Some((6, 40)));
        assert_eq!(rise(&[0, 30, 20, 50, 40, 70, 60, 90, 80, 110]), Some((0, 110)));
    }

    #[test]
    fn a_plateau_a_step_a_saw_and_a_fall_do_not() {
        for figures in [
            &[0, 40, 70, 90, 100, 100, 100, 100, 100][..],
            &[0, 0, 0, 0, 100, 100, 100, 100],
            &[0, 0, 0, 0, 0, 0, 100],
            &[0, 30, 60, 90, 0, 30, 60, 90, 0, 30, 60, 90],
            &[0, 50, 100, 150, 20],
            &[0, 100, 200],
            &[],
        ] {
            assert_eq!(rise(figures), None, "{figures:?}");
        }
    }
}
