//! `jit-PID.dump`: timed records with the code and its lines, which `perf inject --jit` reads.

use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use super::outputs::{Format, Symbol};
use crate::os::symbol_files::{CodeMapping, ELF_MACHINE, SymbolFile, monotonic_ns};

const MAGIC: u32 = 0x4A69_5444;
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;

const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;
const CLOSE: u32 = 3;

struct JitDump {
    file: SymbolFile,
    _mapping: CodeMapping,
    /// perf names a file after each load's number.
    loads: u64,
    /// Two threads may reach the queue in another order than they read the clock.
    latest_ns: u64,
}

pub fn create() -> Result<Box<dyn Format>, String> {
    let named = env::var_os("JITDUMPDIR").filter(|folder| !folder.is_empty());
    let folders = named.map_or(vec!["/tmp".into(), PathBuf::from(".")], |folder| vec![folder.into()]);
    let mut failures = Vec::new();
    for folder in folders {
        let path = folder.join(format!("jit-{}.dump", process::id()));
        match JitDump::create(&path) {
            Ok(dump) => return Ok(Box::new(dump)),
            Err(cause) => failures.push(format!("{}: {cause}", path.display())),
        }
    }
    Err(format!(
        "cannot make {}; set JITDUMPDIR to a writable folder that allows code",
        failures.join(", nor ")
    ))
}

impl JitDump {
    fn create(path: &Path) -> io::Result<Self> {
        let mut file = SymbolFile::create(path)?;
        let mut header = Records::default();
        header
            .words([MAGIC, VERSION, HEADER_BYTES, ELF_MACHINE, 0, process::id()])
            .longs([monotonic_ns(), 0]);
        let noexec = |error| io::Error::other(format!("{error} on mapping it, as in a noexec folder"));
        let mapping = file.append(&header.0).and_then(|()| file.map_as_code().map_err(noexec));
        Ok(Self {
            file,
            _mapping: mapping.inspect_err(|_| drop(fs::remove_file(path)))?,
            loads: 0,
            latest_ns: 0,
        })
    }
}

impl Format for JitDump {
    fn add(&mut self, symbol: &Symbol) -> io::Result<()> {
        let &Symbol { ref name, ref code, ref lines, size, thread, .. } = symbol;
        let time_ns = symbol.time_ns.max(self.latest_ns);
        self.latest_ns = time_ns;
        let (address, mut records) = (symbol.address as u64, Records::default());
        if lines.rows().len() > 0 {
            records.record(DEBUG_INFO, time_ns, |body| {
                body.longs([address, lines.rows().len() as u64]);
                for (address, line, file) in lines.rows() {
                    body.longs([address as u64]).words([line, 0]).text(file.to_bytes());
                }
            });
        }
        self.loads += 1;
        records.record(CODE_LOAD, time_ns, |body| {
            body.words([process::id(), thread.id() as u32]).longs([
                address,
                address,
                size as u64,
                self.loads,
            ]);
            body.text(name.as_bytes()).0.extend(code);
        });
        self.file.append(&records.0)
    }
}

impl Drop for JitDump {
    fn drop(&mut self) {
        let mut records = Records::default();
        records.record(CLOSE, monotonic_ns(), |_| {});
        // Readers do without it, as they must after a kill.
        let _ = self.file.append(&records.0);
    }
}

/// In the machine's byte order, and with no padding: perf takes the code from a record's end.
#[derive(Default)]
struct Records(Vec<u8>);

impl Records {
    fn record(&mut self, kind: u32, time_ns: u64, body: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        body(self.words([kind, 0]).longs([time_ns]));
        let size = (self.0.len() - start) as u32;
        self.0[start + 4..start + 8].copy_from_slice(&size.to_ne_bytes());
    }

    fn words<const N: usize>(&mut self, values: [u32; N]) -> &mut Self {
        self.0.extend(values.map(u32::to_ne_bytes).as_flattened());
        self
    }

    fn longs<const N: usize>(&mut self, values: [u64; N]) -> &mut Self {
        self.0.extend(values.map(u64::to_ne_bytes).as_flattened());
        self
    }

    fn text(&mut self, text: &[u8]) -> &mut Self {
        self.0.extend(text.iter().chain(&[0]));
        self
    }
}
