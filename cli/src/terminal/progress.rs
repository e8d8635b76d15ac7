//! A progress bar for long reads.

use std::path::Path;
use std::time::Duration;

use hprofrs_reader::Scanner;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A read that is over sooner shows nothing.
const SHOWN_AFTER: Duration = Duration::from_millis(500);

/// Is drawn only on a terminal, and goes away when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn over(inputs: &[impl AsRef<Path>]) -> Self {
        let total = Scanner::total_bytes(inputs);
        let template = match total {
            Some(_) => "Reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "Reading {bytes} at {bytes_per_sec}",
        };
        let style = ProgressStyle::with_template(template).expect("both templates are valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// A scanner that moves the bar.
    pub fn scanner(&self) -> Scanner {
        if !console::Term::stderr().is_term() {
            return Scanner::default();
        }
        let bar = self.0.clone();
        Scanner::with_progress(move |bytes| {
            show_if_slow(&bar);
            bar.inc(bytes);
        })
    }

    /// Turns to work that follows the reading, and shows how much of that step is done.
    pub fn step(&self, name: &'static str, part: f64) {
        const LENGTH: u64 = 1000;
        if self.0.message() != name {
            self.0.set_style(
                ProgressStyle::with_template("{msg:20} {wide_bar} {percent:>3}%").expect("it is valid"),
            );
            self.0.update(|state| state.set_len(LENGTH));
            self.0.set_message(name);
        }
        show_if_slow(&self.0);
        self.0.set_position((part * LENGTH as f64) as u64);
    }
}

fn show_if_slow(bar: &ProgressBar) {
    if bar.is_hidden() && bar.elapsed() > SHOWN_AFTER {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
}
