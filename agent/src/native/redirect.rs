//! Sends the calls of an exported function elsewhere, from every library that is loaded now or later.
//!
//! The function's symbol gets the new address, so the loader itself binds later libraries, lazy calls and `dlsym` to
//! it. No `dlopen` need be wrapped, which would change whose search path counts. What is bound already is rewritten.

use std::io;
use std::ops::Range;

use object::read::elf::{Rela, Sym};
use object::{LittleEndian, elf};

use super::cpu;
use super::dynamic::{Dynamic, name_at};
use super::image::Image;
use crate::os::{self, LoadedLibrary, Replacement};

/// A function as a library exports it.
#[derive(Clone)]
pub struct Export {
    pub name: &'static str,
    pub address: usize,
    pub library: LoadedLibrary,
    /// The address is that of a function which gives the true one.
    pub is_indirect: bool,
    /// Where the loader reads its address, once for each version that has the same.
    values: Vec<usize>,
}

/// The first definition of each of these names, in the libraries up to the C library. Those are never unloaded.
pub fn exports(names: &[&'static str]) -> Vec<Export> {
    let mut found: Vec<Export> = Vec::new();
    for image in os::loaded_libraries().into_iter().filter_map(Image::of) {
        add_exports(&image, names, &mut found);
        if image.loaded.is_libc() {
            break;
        }
    }
    found
}

fn add_exports(image: &Image, wanted: &[&'static str], found: &mut Vec<Export>) -> Option<()> {
    let dynamic = Dynamic::of(image)?;
    let names = dynamic.names(usize::MAX)?;
    // A program that is not position independent gives an address to symbols that it does not define.
    for (index, symbol) in dynamic.symbols()?.iter().enumerate().filter(|it| !it.1.is_undefined(LittleEndian))
    {
        let name = name_at(&names, symbol.st_name(LittleEndian));
        let Some(&name) = wanted.iter().find(|wanted| wanted.as_bytes() == name) else { continue };
        let address = image.loaded.bias.wrapping_add(symbol.st_value(LittleEndian) as usize);
        let value = dynamic.address_of_value(index)?;
        match found.iter_mut().find(|export| export.name == name) {
            Some(first) if first.address == address && first.library == image.loaded => {
                first.values.push(value)
            }
            Some(_) => {}
            None => found.push(Export {
                name,
                address,
                library: image.loaded.clone(),
                is_indirect: symbol.st_type() == elf::STT_GNU_IFUNC,
                values: vec![value],
            }),
        }
    }
    Some(())
}

/// Functions, each with the address of its substitute.
pub struct Redirection {
    functions: Vec<(Export, usize)>,
    /// The code of the library whose own calls stay as they are.
    spared: Range<usize>,
}

/// From the addresses of a function and its substitute, the old and the new.
type Direction = fn(usize, usize) -> (usize, usize);

const FORWARD: Direction = |function, substitute| (function, substitute);

impl Redirection {
    /// # Safety
    /// Each substitute does all that its function does, wherever that may be called, for as long as the process runs.
    pub unsafe fn new(functions: Vec<(Export, usize)>, spared: Range<usize>) -> Self {
        Self { functions, spared }
    }

    pub fn apply(&self) -> io::Result<()> {
        self.turn(FORWARD)
    }

    /// A while after [`Self::apply`], for a lazy call that was being bound just then. It waits for no `dlopen`.
    pub fn catch_up(&self) -> io::Result<()> {
        self.rebind(FORWARD)
    }

    /// An address that the program has copied meanwhile stays that of the substitute.
    pub fn undo(&self) -> io::Result<()> {
        self.turn(|function, substitute| (substitute, function))
    }

    /// It goes on after an error, so that as much as can be is undone.
    fn turn(&self, direction: Direction) -> io::Result<()> {
        let mut outcome = Ok(());
        for functions in self.functions.chunk_by(|a, b| a.0.library == b.0.library) {
            let library = &functions[0].0.library;
            let mut words = Vec::new();
            for (Export { address, values, .. }, substitute) in functions {
                let (old, new) =
                    direction(address.wrapping_sub(library.bias), substitute.wrapping_sub(library.bias));
                words.extend(values.iter().map(|&address| Replacement { address, old, new }));
            }
            // SAFETY: the loader adds the bias, and gets the function or its substitute, which `new` was promised.
            outcome = outcome.and(unsafe { os::replace_words(library, &words) });
        }
        // After this, a library that is half loaded has none of the old addresses, and so is left alone.
        os::await_loader();
        outcome.and(self.rebind(direction))
    }

    fn rebind(&self, direction: Direction) -> io::Result<()> {
        let mut outcome = Ok(());
        let others = os::loaded_libraries().into_iter().filter(|library| library.code != self.spared);
        for image in others.filter_map(Image::of) {
            let words = self.bound_words(&image, direction).unwrap_or_default();
            // SAFETY: each word is the address of a function, and becomes that of one which does the same.
            outcome = outcome.and(unsafe { os::replace_words(&image.loaded, &words) });
        }
        outcome
    }

    /// Where the loader puts the addresses of the functions for this library. One that holds another address is not
    /// yet bound, or is bound to another allocator or another tool, and will be left as it is.
    fn bound_words(&self, image: &Image, direction: Direction) -> Option<Vec<Replacement>> {
        let dynamic = Dynamic::of(image)?;
        let imports =
            dynamic.relocations().filter(|it| cpu::IMPORTS.contains(&it.r_type(LittleEndian, false)));
        let imports =
            Vec::from_iter(imports.map(|it| (it.r_offset(LittleEndian), it.r_sym(LittleEndian, false))));
        let symbols = dynamic.first_symbols(imports.iter().map(|import| import.1).max()? as usize + 1)?;
        let names = dynamic.names(usize::MAX)?;
        let words = imports.into_iter().filter_map(|(offset, symbol)| {
            let name = name_at(&names, symbols.get(symbol as usize)?.st_name(LittleEndian));
            let (export, substitute) = self.functions.iter().find(|it| it.0.name.as_bytes() == name)?;
            let (old, new) = direction(export.address, *substitute);
            Some(Replacement { address: image.loaded.bias.wrapping_add(offset as usize), old, new })
        });
        Some(words.collect())
    }
}
