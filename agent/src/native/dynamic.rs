//! What a library tells the loader, read from memory: the symbols that it exports, and those that it imports.

use std::ffi::CStr;

use object::elf::{self, Dyn64, FileHeader64, Rela64, Sym64};
use object::read::elf::{Dyn, GnuHashTable, HashTable};
use object::{LittleEndian, Pod, pod};

use super::image::Image;

pub type Elf = FileHeader64<LittleEndian>;
pub type Symbol = Sym64<LittleEndian>;

pub struct Dynamic<'a> {
    image: &'a Image,
    entries: Vec<Dyn64<LittleEndian>>,
}

fn parse<T: Pod>(bytes: &[u8]) -> Option<Vec<T>> {
    Some(pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).ok()?.0.to_vec())
}

impl<'a> Dynamic<'a> {
    pub fn of(image: &'a Image) -> Option<Self> {
        Some(Self { image, entries: parse(&image.bytes(&image.loaded.dynamic)?)? })
    }

    fn value(&self, tag: elf::DynamicTag) -> Option<usize> {
        let entry = self.entries.iter().find(|entry| entry.tag(LittleEndian) == tag);
        entry.map(|entry| entry.val(LittleEndian) as usize)
    }

    /// Only glibc relocates these addresses, and not those of the vDSO.
    fn address(&self, tag: elf::DynamicTag) -> Option<usize> {
        let (loaded, address) = (&self.image.loaded, self.value(tag)?);
        let is_inside = |address: &usize| loaded.segments.iter().any(|segment| segment.contains(address));
        [address, address.wrapping_add(loaded.bias)].into_iter().find(is_inside)
    }

    fn bytes(&self, tag: elf::DynamicTag, most: usize) -> Option<Vec<u8>> {
        self.image.bytes_up_to(self.address(tag)?, most)
    }

    /// `None` if they take more than `room` bytes.
    pub fn names(&self, room: usize) -> Option<Vec<u8>> {
        self.bytes(elf::DT_STRTAB, self.value(elf::DT_STRSZ).filter(|&bytes| bytes <= room)?)
    }

    /// `None` also for a library that exports nothing.
    pub fn symbols(&self) -> Option<Vec<Symbol>> {
        /// Enough for a million symbols.
        const MOST_HASH_BYTES: usize = 8 << 20;
        let count = match self.bytes(elf::DT_GNU_HASH, MOST_HASH_BYTES) {
            Some(hash) => {
                GnuHashTable::<Elf>::parse(LittleEndian, &hash).ok()?.symbol_table_length(LittleEndian)?
            }
            None => HashTable::<Elf>::parse(LittleEndian, &self.bytes(elf::DT_HASH, MOST_HASH_BYTES)?)
                .ok()?
                .symbol_table_length(),
        };
        self.first_symbols(count as usize)
    }

    pub fn first_symbols(&self, count: usize) -> Option<Vec<Symbol>> {
        parse(&self.bytes(elf::DT_SYMTAB, count * size_of::<Symbol>())?)
    }

    /// Where the loader reads the value of the symbol with this index.
    pub fn address_of_value(&self, index: usize) -> Option<usize> {
        Some(
            self.address(elf::DT_SYMTAB)?
                + index * size_of::<Symbol>()
                + std::mem::offset_of!(Symbol, st_value),
        )
    }

    /// Without the relative ones at the start, which are most and name no symbol.
    pub fn relocations(&self) -> impl Iterator<Item = Rela64<LittleEndian>> {
        let table = |start, size, skipped: usize| {
            let skipped = skipped.checked_mul(size_of::<Rela64<LittleEndian>>())?;
            let (start, size) = (self.address(start)?.checked_add(skipped)?, self.value(size)?);
            parse::<Rela64<LittleEndian>>(&self.image.bytes_up_to(start, size.checked_sub(skipped)?)?)
        };
        let data = table(elf::DT_RELA, elf::DT_RELASZ, self.value(elf::DT_RELACOUNT).unwrap_or(0));
        [data, table(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0)].into_iter().flatten().flatten()
    }
}

pub fn name_at(names: &[u8], offset: u32) -> &[u8] {
    let name = names.get(offset as usize..).and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
    name.unwrap_or_default().to_bytes()
}
