//! The counters that HotSpot shares in `/tmp/hsperfdata_USER/PID`, which say how far it has started.

use std::path::Path;

use super::folder::Folder;
use super::jvm::Jvm;
use super::view::View;

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
const MOST_BYTES: usize = 4 << 20;

pub struct PerfData(Vec<u8>);

impl PerfData {
    /// Only a file that the JVM has mapped is its own. One of that name may be left from an earlier process.
    pub fn of(jvm: &Jvm, view: &View) -> Option<Self> {
        let name = jvm.inner_pid.to_string();
        let folders = jvm.mapped_files.iter().filter_map(|path| path.strip_suffix(&name)?.strip_suffix('/'));
        let folder =
            folders.filter_map(|path| path.rsplit('/').next()).find(|it| it.starts_with("hsperfdata_"))?;
        let bytes =
            Folder::open(&view.path(Path::new("/tmp").join(folder))).ok()?.read(&name, MOST_BYTES).ok()?;
        bytes.starts_with(&MAGIC).then_some(Self(bytes))
    }

    pub fn has_started(&self) -> bool {
        self.value("sun.rt.createVmEndTime")
            .and_then(<[u8]>::first_chunk::<8>)
            .is_some_and(|time| *time != [0; 8])
    }

    pub fn has_attach_disabled(&self) -> bool {
        self.text("sun.rt.jvmCapabilities").starts_with(b"0")
    }

    /// Sees flags from files of options too.
    pub fn leaves_signals_alone(&self) -> bool {
        let mut flags = self.text("java.rt.vmArgs").split(|&byte| byte == b' ');
        flags.any(|flag| matches!(flag, b"-Xrs" | b"-XX:+ReduceSignalUsage"))
    }

    fn text(&self, name: &str) -> &[u8] {
        self.value(name).map(until_zero).unwrap_or_default()
    }

    /// The header gives the first entry's offset. An entry has its length, and the offsets of its name and value.
    fn value(&self, name: &str) -> Option<&[u8]> {
        let number =
            |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let mut rest = self.0.get(number(&self.0, 24)?..)?;
        loop {
            let (entry, after) = rest.split_at_checked(number(rest, 0)?)?;
            if until_zero(entry.get(number(entry, 4)?..)?) == name.as_bytes() {
                return entry.get(number(entry, 16)?..);
            }
            rest = after;
        }
    }
}

fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
