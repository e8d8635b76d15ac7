//! OProfile's dump, written by its own library.

use std::ffi::CString;
use std::io;

use super::{Format, Symbol};
use crate::os::symbol_files::OpAgent;

pub fn open() -> Result<Box<dyn Format>, String> {
    Ok(Box::new(OpAgent::open()?))
}

impl Format for OpAgent {
    fn add(&mut self, Symbol { name, code, lines }: &Symbol<'_>) -> io::Result<()> {
        let mut bytes = Vec::new();
        code.copy_to(&mut bytes);
        self.write(&CString::new(*name)?, code.address(), &bytes, &Vec::from_iter(lines.rows()))
    }

    fn remove(&mut self, address: usize) -> io::Result<()> {
        self.unload(address)
    }
}
