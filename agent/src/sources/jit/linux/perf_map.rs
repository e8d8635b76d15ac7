//! `/tmp/perf-PID.map`: a line for each piece of code, which `perf report` reads.

use std::io::{self, Write};

use super::outputs::{Format, Symbol};
use crate::os::symbol_files::SymbolFile;

struct PerfMap {
    file: SymbolFile,
    /// Whole lines.
    pending: Vec<u8>,
}

pub fn create() -> Result<Box<dyn Format>, String> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = SymbolFile::create(path.as_ref()).map_err(|error| format!("cannot make {path}: {error}"))?;
    Ok(Box::new(PerfMap { file, pending: Vec::new() }))
}

impl Format for PerfMap {
    fn add(&mut self, Symbol { name, address, size, .. }: &Symbol) -> io::Result<()> {
        // perf skips a name of under three characters.
        writeln!(self.pending, "{address:x} {size:x} {name:_<3}")
    }

    fn flush(&mut self) -> io::Result<()> {
        // Where not all have room, some may.
        let written = self.file.append(&self.pending).or_else(|_| {
            self.pending.split_inclusive(|&byte| byte == b'\n').try_for_each(|line| self.file.append(line))
        });
        self.pending.clear();
        written
    }
}
