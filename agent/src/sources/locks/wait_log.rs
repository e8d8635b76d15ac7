//! The WAIT and WAITED lines of the text format, one pair for each call of `Object.wait`.

use std::time::Instant;

use hprofrs_model::{Map, WaitStep};

use crate::threads::ThreadIndex;

/// Of one file, which is rewritten whole at each write. Further calls are only counted.
const MOST_CALLS: usize = 25_000;

pub struct Line {
    pub signature: String,
    pub thread: Option<ThreadIndex>,
    pub step: WaitStep,
}

#[derive(Default)]
pub struct WaitLog {
    pub lines: Vec<Line>,
    pub unlisted: u64,
    /// By thread id.
    began: Map<i64, Instant>,
    calls: usize,
}

impl WaitLog {
    pub fn begin(&mut self, id: i64, signature: String, thread: Option<ThreadIndex>, timeout_ms: u64) {
        if self.calls == MOST_CALLS {
            self.unlisted += 1;
            return;
        }
        self.calls += 1;
        self.began.insert(id, Instant::now());
        self.lines.push(Line { signature, thread, step: WaitStep::Began { timeout_ms } });
    }

    pub fn end(&mut self, id: i64, signature: String, thread: Option<ThreadIndex>) {
        if let Some(began) = self.began.swap_remove(&id) {
            let step = WaitStep::Ended { waited_ms: began.elapsed().as_millis() as u64 };
            self.lines.push(Line { signature, thread, step });
        }
    }

    pub fn begin_file(&mut self) {
        self.calls = self.began.len();
    }
}
