//! The rows of the Markdown table that `scripts/bench` heads.

use hprofrs_statistics::Verdict;

pub struct Row {
    cells: [String; 4],
    /// `None` without a target.
    pub verdict: Option<Verdict>,
}

pub fn row(
    measure: impl Into<String>,
    target: impl Into<String>,
    ours: impl Into<String>,
    peers: impl Into<String>,
    verdict: impl Into<Option<Verdict>>,
) -> Row {
    Row { cells: [measure.into(), target.into(), ours.into(), peers.into()], verdict: verdict.into() }
}

impl Row {
    pub(crate) fn print(&self, rounds: &str) {
        let verdict = self.verdict.map_or("", |verdict| match verdict {
            Verdict::Met => "met",
            Verdict::Missed => "**missed**",
            Verdict::Undecided => "undecided",
        });
        println!("| {} | {rounds} | {verdict} |", self.cells.join(" | "));
    }
}

/// Prints the row of a figure that needs no rounds, such as a size or a count.
pub fn report(measure: &str, target: &str, ours: &str, peers: &str, is_met: bool) {
    row(measure, target, ours, peers, Verdict::exactly(is_met)).print("");
}
