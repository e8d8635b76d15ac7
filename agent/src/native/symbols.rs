//! The names of a library's functions: from its file, or else the exported ones from memory.

use std::fs::{self, File};

use cpp_demangle::DemangleOptions;
use object::elf::{self, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, ReadCache, ReadRef};

use super::cpu;
use super::dynamic::{Dynamic, Elf, name_at};
use super::image::Image;

type Sections<'a> = SectionTable<'a, Elf, &'a ReadCache<File>>;

#[derive(Default)]
pub struct Symbols {
    /// In order.
    functions: Vec<Function>,
    /// Each ends with a NUL.
    names: Vec<u8>,
}

struct Function {
    /// From the start of the library's code.
    start: u32,
    bytes: u32,
    name: u32,
}

const PLT_SUFFIX: &str = "@plt";

impl Symbols {
    /// Empty, and not even read, if the names alone take more than `room` bytes.
    pub fn of(image: &Image, room: usize) -> Self {
        let Self { mut functions, names } =
            Self::from_file(image, room).or_else(|| Self::from_memory(image, room)).unwrap_or_default();
        // Of several names for one function, `malloc` is better known than `__libc_malloc`.
        let underscores = |function: &Function| {
            name_at(&names, function.name).iter().take_while(|&&letter| letter == b'_').count()
        };
        functions.sort_unstable_by(|a, b| {
            a.start.cmp(&b.start).then_with(|| (underscores(a), a.name).cmp(&(underscores(b), b.name)))
        });
        functions.dedup_by_key(|function| function.start);
        functions.shrink_to_fit();
        Self { functions, names }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.functions) + self.names.len()
    }

    /// The number of the function at an offset in the code.
    pub fn find(&self, offset: u32) -> Option<usize> {
        let number = self.functions.partition_point(|function| function.start <= offset).checked_sub(1)?;
        let function = &self.functions[number];
        (offset - function.start < function.bytes).then_some(number)
    }

    pub fn name(&self, number: usize) -> String {
        let symbol = String::from_utf8_lossy(name_at(&self.names, self.functions[number].name));
        match symbol.strip_suffix(PLT_SUFFIX) {
            Some(target) => readable(target) + PLT_SUFFIX,
            None => readable(&symbol),
        }
    }

    fn new(image: &Image, symbols: &[Sym64<LittleEndian>], names: Vec<u8>) -> Self {
        let defined = symbols.iter().filter(|symbol| {
            matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
                && !symbol.is_undefined(LittleEndian)
        });
        let functions = defined.filter_map(|symbol| {
            Some(Function {
                start: image.offset_of_linked(symbol.st_value(LittleEndian))?,
                bytes: symbol.st_size(LittleEndian).try_into().ok().filter(|&bytes| bytes > 0)?,
                name: symbol.st_name(LittleEndian),
            })
        });
        Self { functions: functions.collect(), names }
    }

    /// `None` if the file has been deleted or replaced. It is read, since a mapping of it could fault.
    fn from_file(image: &Image, room: usize) -> Option<Self> {
        let path = &image.loaded.path;
        // Opening a pipe would block.
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let file = &ReadCache::new(File::open(path).ok()?);
        file.read_bytes_at(0, image.head.len() as u64).ok().filter(|&head| head == image.head)?;
        let sections = Elf::parse(file).ok()?.sections(LittleEndian, file).ok()?;
        [b".symtab", b".dynsym"].into_iter().find_map(|name| {
            let table = SymbolSections::find(&sections, name)?;
            if table.names.sh_size(LittleEndian) > room as u64 {
                return Some(Self::default());
            }
            let (symbols, names) = table.read(file)?;
            let mut symbols = Self::new(image, symbols, names.to_vec());
            symbols.add_plt(image, &sections, file);
            Some(symbols)
        })
    }

    /// Each entry jumps through a slot, and the slot's relocation names the function.
    fn add_plt(&mut self, image: &Image, sections: &Sections<'_>, file: &ReadCache<File>) -> Option<()> {
        let section = |name: &[u8]| sections.section_by_name(LittleEndian, name).map(|(_, section)| section);
        let (targets, target_names) = SymbolSections::find(sections, b".dynsym")?.read(file)?;
        let slots: &[Rela64<LittleEndian>] = section(b".rela.plt")?.data_as_array(LittleEndian, file).ok()?;
        let slots: hprofrs_model::Map<u64, u32> =
            slots.iter().map(|slot| (slot.r_offset(LittleEndian), slot.r_sym(LittleEndian, false))).collect();
        let plt = section(b".plt.sec").or_else(|| section(b".plt"))?;
        for (entry, slot) in cpu::plt_entries(plt.data(LittleEndian, file).ok()?, plt.sh_addr(LittleEndian)) {
            let target = slots.get(&slot).and_then(|&symbol| targets.get(symbol as usize));
            let target = target.map(|symbol| name_at(target_names, symbol.st_name(LittleEndian)));
            if let Some(target) = target.filter(|name| !name.is_empty()) {
                let (start, name) = (image.offset_of_linked(entry.start)?, self.names.len().try_into().ok()?);
                self.functions.push(Function {
                    start,
                    bytes: entry.end.wrapping_sub(entry.start) as u32,
                    name,
                });
                self.names.extend([target, PLT_SUFFIX.as_bytes(), b"\0"].concat());
            }
        }
        Some(())
    }

    /// For the vDSO, and for the many JNI libraries that are unpacked, loaded and deleted.
    fn from_memory(image: &Image, room: usize) -> Option<Self> {
        let dynamic = Dynamic::of(image)?;
        let names = dynamic.names(room)?;
        Some(Self::new(image, &dynamic.symbols()?, names)).filter(|_| image.is_in_place())
    }
}

/// A section of symbols, and that of their names.
struct SymbolSections<'a> {
    symbols: &'a SectionHeader64<LittleEndian>,
    names: &'a SectionHeader64<LittleEndian>,
}

impl<'a> SymbolSections<'a> {
    fn find(sections: &Sections<'a>, name: &[u8]) -> Option<Self> {
        let (_, symbols) = sections.section_by_name(LittleEndian, name)?;
        Some(Self { symbols, names: sections.section(symbols.link(LittleEndian)).ok()? })
    }

    fn read(&self, file: &'a ReadCache<File>) -> Option<(&'a [Sym64<LittleEndian>], &'a [u8])> {
        let symbols = self.symbols.data_as_array(LittleEndian, file).ok()?;
        Some((symbols, self.names.data(LittleEndian, file).ok()?))
    }
}

/// Demangled, without parameters, and with the pieces that a compiler has split off under the whole's name.
pub fn readable(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangle = || cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok();
    match symbol.starts_with("_Z").then(demangle).flatten() {
        Some(name) => name.split(" [clone ").next().unwrap_or_default().into(),
        None => symbol.split(['.', '@']).find(|part| !part.is_empty()).unwrap_or(symbol).into(),
    }
}
