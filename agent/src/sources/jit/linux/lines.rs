//! From the bytecodes that compiled code came from to files and lines.

use std::ffi::{CStr, CString};
use std::ops::Range;

use hprofrs_model::Map;
use hprofrs_writer::printable;

use crate::jvmti::code::Origin;
use crate::jvmti::{Description, MethodId};

struct Method(Description);

impl Method {
    /// Below a source root, as in `java/util/HashMap.java`.
    fn path(&self) -> Option<CString> {
        let file = self.0.info.source_file.as_deref()?;
        let package = self.0.info.class.rsplit_once('.').map(|(package, _)| package.replace('.', "/") + "/");
        CString::new(&*printable(&(package.unwrap_or_default() + file))).ok()
    }

    /// A negative index is the method's entry.
    fn line_at(&self, bytecode_index: i64) -> Option<u32> {
        let after = self.0.lines.partition_point(|&(start, _)| i64::from(start) <= bytecode_index);
        self.0.lines.get(after.saturating_sub(1)).map(|&(_, line)| line)
    }
}

#[derive(Default)]
pub struct LineTable {
    files: Vec<CString>,
    /// An address, its line, and the index of its file. Each holds up to the next, and the last is at the code's end.
    rows: Vec<(usize, u32, usize)>,
}

impl LineTable {
    /// Where the JVM gives no origins, all the code counts as the method's first line.
    pub fn new(
        method: MethodId,
        code: &Range<usize>,
        origins: &[Origin],
        describe: impl Fn(MethodId) -> Option<Description>,
    ) -> Self {
        let mut table = Self::default();
        let entry = [Origin { address: code.start, method, bytecode_index: -1 }];
        let mut sources = Map::default();
        for origin in if origins.is_empty() { &entry } else { origins } {
            if !code.contains(&origin.address) {
                continue;
            }
            let source = (sources.entry(origin.method))
                .or_insert_with(|| table.with_file(Method(describe(origin.method)?)));
            if let Some((method, file)) = source
                && let Some(line) = method.line_at(origin.bytecode_index)
            {
                table.push(origin.address, line, *file);
            }
        }
        // perf and OProfile end a table at its last row, so one more carries that line through the rest of the code.
        table.rows.extend(table.rows.last().map(|&(_, line, file)| (code.end, line, file)));
        table
    }

    fn with_file(&mut self, method: Method) -> Option<(Method, usize)> {
        let path = method.path()?;
        let index = self.files.iter().position(|file| *file == path).unwrap_or(self.files.len());
        self.files.extend((index == self.files.len()).then_some(path));
        Some((method, index))
    }

    /// Keeps the addresses rising, and neighbours different.
    fn push(&mut self, address: usize, line: u32, file: usize) {
        while self.rows.pop_if(|last| last.0 >= address).is_some() {}
        if self.rows.last().is_none_or(|last| (last.1, last.2) != (line, file)) {
            self.rows.push((address, line, file));
        }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = (usize, u32, &CStr)> {
        self.rows.iter().map(|&(address, line, file)| (address, line, &*self.files[file]))
    }
}
