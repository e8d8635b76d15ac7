//! Makes the files' entries from code that an event has announced or the poller has found.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hprofrs_writer::printable;

use super::lines::LineTable;
use super::outputs::{Entry, Outputs, Symbol};
use crate::jvmti::Description;
use crate::os::OsThread;
use crate::os::symbol_files::monotonic_ns;

pub struct Entries {
    outputs: Outputs,
    pub wants_code_and_lines: bool,
    latest_date_ns: AtomicU64,
}

impl Entries {
    pub fn new(outputs: Outputs, wants_code_and_lines: bool) -> Self {
        Self { outputs, wants_code_and_lines, latest_date_ns: AtomicU64::new(u64::MAX) }
    }

    /// A method has no name if its class is gone already. The entry still takes the place of older code's.
    pub fn add(&self, name: Option<String>, place: Range<usize>, code: Vec<u8>, lines: LineTable) {
        let name = name.unwrap_or_else(|| "<unloaded>.method".into());
        self.outputs.send(Entry::Add(Symbol {
            name: if let Cow::Owned(changed) = printable(&name) { changed } else { name },
            address: place.start,
            size: place.len(),
            code,
            lines,
            time_ns: monotonic_ns().min(self.latest_date_ns.load(Relaxed)),
            thread: OsThread::current(),
        }));
    }

    pub fn remove(&self, address: usize) {
        self.outputs.send(Entry::Remove(address));
    }

    /// Later entries get this time, since a jitdump names only what runs after an entry's. Stubs get it too, so that
    /// the file's times keep rising.
    pub fn backdate_to(&self, time_ns: u64) {
        self.latest_date_ns.store(time_ns, Relaxed);
    }

    pub fn close(&self) {
        self.outputs.close();
    }
}

pub fn method_name(Description { info, .. }: Description) -> String {
    format!("{}.{}", info.class, info.name)
}
