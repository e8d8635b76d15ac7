//! `native=y` and `heap=native`: the frames of C and C++ functions, on Linux. `docs/native-frames.md` explains it.
//!
//! The resolver thread makes a table for each library, and names functions. The signal handler only reads tables.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;
mod dynamic;
mod eh_frame;
mod image;
mod redirect;
mod symbols;
mod table;
#[cfg(test)]
mod tests;
mod unwind;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use crate::budget::{self, Budget};
use crate::frame::NativeFunction;
use crate::os;
pub use cpu::Frame;
use image::Image;
pub use redirect::{Export, Redirection, exports};
use symbols::Symbols;
use table::Table;
pub use unwind::Tables;

pub static LIBRARIES: LazyLock<Libraries> = LazyLock::new(Libraries::default);

/// The libraries of the process.
#[derive(Default)]
pub struct Libraries {
    known: Mutex<Known>,
    /// Handlers read the current one while the other is replaced. The locks are only ever tried, so nobody
    /// waits for one and unlocking wakes nobody.
    published: [RwLock<Tables>; 2],
    current: AtomicUsize,
}

#[derive(Default)]
struct Known {
    /// Those that are loaded come first, and then the most recently unloaded.
    libraries: Vec<Library>,
    /// The loader's count when they were listed.
    changes: Option<u64>,
    is_published: bool,
    serials: u64,
    /// What is left for tables and symbols.
    room: usize,
}

struct Library {
    /// No other library gets the same.
    serial: u64,
    image: Image,
    table: Arc<Table>,
    /// Read when the first of its frames is named.
    symbols: Option<Symbols>,
    unloaded_at: Option<Instant>,
}

impl Libraries {
    /// Samples that were taken in a library may be queued for a while after it has gone.
    const KEPT_AFTER_UNLOADING: Duration = Duration::from_secs(2);

    /// Catches up with the loader, and gives the bytes in use. Tables and symbols past `most_bytes` are left out.
    pub fn refresh(&self, most_bytes: usize) -> usize {
        let known = &mut *self.known.lock();
        known.room = most_bytes.saturating_sub(known.libraries.iter().map(Library::bytes).sum());
        known.list();
        let is_stale = |since: Instant| since.elapsed() > Self::KEPT_AFTER_UNLOADING;
        known.libraries.retain(|library| !library.unloaded_at.is_some_and(is_stale));
        self.publish(known);
        most_bytes - known.room
    }

    /// Tables and symbols may take half of `maxmemory`.
    pub fn refresh_within(&self, budget: &Budget) {
        budget.report(budget::Table::Native, self.refresh(budget.cap() / 2));
    }

    /// If a handler still reads the spare tables, the next call does it.
    fn publish(&self, known: &mut Known) {
        let spare = 1 - self.current.load(Relaxed);
        let Some(mut tables) = self.published[spare].try_write() else { return };
        tables.0.clear();
        if !std::mem::replace(&mut known.is_published, true) {
            let loaded = known.libraries.iter().filter(|library| library.unloaded_at.is_none());
            tables.0.extend(loaded.map(|library| (library.image.loaded.code.clone(), library.table.clone())));
            tables.0.sort_by_key(|(code, _)| code.start);
            drop(tables);
            self.current.store(spare, Release);
        }
    }

    /// Frees all.
    pub fn release(&self) {
        *self.known.lock() = Known::default();
        self.published.iter().filter_map(RwLock::try_write).for_each(|mut tables| tables.0.clear());
    }

    /// Safe in a signal handler. `None` in the moment in which they are replaced.
    pub fn tables(&self) -> Option<impl std::ops::Deref<Target = Tables>> {
        self.published.get(self.current.load(Acquire))?.try_read()
    }

    /// `None` outside all libraries. Where no symbol covers the address, the library stands for the function.
    pub fn function_at(&self, address: usize, is_new: &dyn Fn(u64) -> bool) -> Option<NativeFunction> {
        let known = &mut *self.known.lock();
        let holds_it = |library: &Library| library.image.loaded.code.contains(&address);
        if !known.libraries.iter().any(holds_it) {
            known.list();
        }
        let library = known.libraries.iter_mut().find(|library| holds_it(library))?;
        let symbols = library.symbols.get_or_insert_with(|| {
            let symbols = Symbols::of(&library.image, known.room);
            if take_room(&mut known.room, symbols.bytes()) { symbols } else { Symbols::default() }
        });
        let number = symbols.find(library.image.offset(address)?);
        let key = library.serial << 32 | number.map_or(0, |number| number as u64 + 1);
        let names = is_new(key).then(|| {
            let file = library.image.loaded.file_name();
            (number.map_or_else(|| file.clone(), |number| symbols.name(number)), file)
        });
        Some(NativeFunction { key, names })
    }
}

impl Library {
    fn bytes(&self) -> usize {
        self.table.bytes() + self.symbols.as_ref().map_or(0, Symbols::bytes)
    }
}

impl Known {
    fn list(&mut self) {
        let changes = os::library_changes();
        if self.changes.replace(changes) == Some(changes) {
            return;
        }
        let mut before = std::mem::take(&mut self.libraries);
        for image in os::loaded_libraries().into_iter().filter_map(Image::of) {
            let library = match before.iter().position(|library| library.image == image) {
                Some(place) => Library { unloaded_at: None, ..before.remove(place) },
                None => self.prepare(image),
            };
            self.libraries.push(library);
        }
        before.iter_mut().for_each(|library| _ = library.unloaded_at.get_or_insert_with(Instant::now));
        self.libraries.append(&mut before);
        self.is_published = false;
    }

    fn prepare(&mut self, image: Image) -> Library {
        let table =
            eh_frame::table_of(&image, self.room).filter(|table| take_room(&mut self.room, table.bytes()));
        self.serials += 1;
        Library {
            serial: self.serials,
            image,
            table: table.unwrap_or_default().into(),
            symbols: None,
            unloaded_at: None,
        }
    }
}

fn take_room(room: &mut usize, bytes: usize) -> bool {
    room.checked_sub(bytes).map(|left| *room = left).is_some()
}
