//! Which of this process's pages are resident.
//!
//! A reader of `smaps` holds the lock of the address space for a whole mapping, which for a large heap is long enough
//! to stall every `mmap` and the page faults behind it. Each call here holds it for a few thousand pages at most.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use super::peek::read_memory;

/// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const OF_FILE: u64 = 1 << 61;

pub struct Mapping<'a> {
    pub range: Range<usize>,
    /// Such as `r-xp`.
    pub access: &'a str,
    /// In the file.
    pub offset: usize,
    /// A path, or such as `[heap]`. Empty for anonymous memory, even if the program has named it.
    pub name: &'a str,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let number = |text| usize::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let ((start, end), access, offset) =
            (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
        let name = Some(fields.nth(2).unwrap_or("").trim_ascii()).filter(|name| !name.starts_with("[anon:"));
        Some(Self {
            range: number(start)?..number(end)?,
            access,
            offset: number(offset)?,
            name: name.unwrap_or(""),
        })
    }
}

/// In order of address. The list is not held whole, since a large block would itself have to be mapped.
pub fn each_mapping(mut visit: impl FnMut(Mapping<'_>)) -> io::Result<()> {
    let (mut maps, mut line) = (BufReader::new(File::open("/proc/self/maps")?), Vec::new());
    while maps.read_until(b'\n', &mut line)? > 0 {
        match str::from_utf8(&line) {
            Ok(line) => Mapping::parse(line).map(&mut visit),
            Err(_) => Mapping::parse(&String::from_utf8_lossy(&line)).map(&mut visit),
        };
        line.clear();
    }
    Ok(())
}

/// A file that the kernel makes up, in fewer calls than `fs::read_to_string` makes for one of unknown size.
pub fn read_kernel_file(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    )
}

/// The number after `key` at the start of a line.
pub fn keyed_number(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', '\t']))?;
    rest.split_ascii_whitespace().next()?.parse().ok()
}

pub fn page_size() -> usize {
    // SAFETY: it takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A filter of system calls may forbid `mincore`. That of a container allows it or returns an error, but systemd's
/// usual list lacks it and kills the process. A unit's children inherit its filter, also in another group.
fn may_call_mincore() -> bool {
    static MAY: LazyLock<bool> = LazyLock::new(|| {
        let Some(status) = read_kernel_file("/proc/self/status") else { return false };
        let is_under_systemd = || {
            std::env::var_os("INVOCATION_ID").is_some()
                || Path::new("/run/systemd/system").exists()
                || read_kernel_file("/proc/self/cgroup").is_some_and(|groups| groups.contains(".service"))
        };
        // SAFETY: with a length of 0 nothing is written.
        !(keyed_number(&status, "Seccomp:") > Some(0) && is_under_systemd())
            && unsafe { libc::mincore(std::ptr::null_mut(), 0, &mut 0) } == 0
    });
    *MAY
}

/// Visits the residency of the range's pages, a batch at a time, in the lowest bit of a byte each.
fn each_batch(range: Range<usize>, mut visit: impl FnMut(usize, &[u8])) -> Option<()> {
    if !may_call_mincore() {
        return each_batch_in_pagemap(range, PRESENT, visit);
    }
    let (page, mut batch) = (page_size(), [0u8; 4096]);
    for start in (range.start / page * page..range.end).step_by(batch.len() * page) {
        let pages = (range.end - start).div_ceil(page).min(batch.len());
        // SAFETY: the kernel checks the range, and writes one byte for each of its pages.
        (unsafe { libc::mincore(start as _, pages * page, batch.as_mut_ptr()) } == 0).then_some(())?;
        visit(start, &batch[..pages]);
    }
    Some(())
}

/// The same at several times the cost, where a page counts if it is present and has no other of these bits.
fn each_batch_in_pagemap(range: Range<usize>, bits: u64, mut visit: impl FnMut(usize, &[u8])) -> Option<()> {
    let (page, pagemap, mut batch) = (page_size(), File::open("/proc/self/pagemap").ok()?, [[0; 8]; 512]);
    for start in (range.start / page * page..range.end).step_by(batch.len() * page) {
        let pages = (range.end - start).div_ceil(page).min(batch.len());
        pagemap.read_exact_at(batch[..pages].as_flattened_mut(), (start / page * 8) as u64).ok()?;
        visit(start, &batch.map(|entry| u8::from(u64::from_ne_bytes(entry) & bits == PRESENT))[..pages]);
    }
    Some(())
}

fn bytes_of(batch: &[u8]) -> u64 {
    u64::from(batch.iter().map(|&byte| u16::from(byte & 1)).sum::<u16>()) * page_size() as u64
}

/// `None` if some of the range is not mapped. For a file it counts what is cached, and a page that was only ever read
/// counts although all such pages are one.
pub fn resident_in(range: Range<usize>) -> Option<u64> {
    let mut bytes = 0;
    each_batch(range, |_, batch| bytes += bytes_of(batch)).map(|()| bytes)
}

/// The addresses of the resident pages.
pub fn resident_pages(range: Range<usize>) -> Vec<usize> {
    let (page, mut found) = (page_size(), Vec::new());
    each_batch(range, |start, batch| {
        found.extend((start..).step_by(page).zip(batch).filter(|(_, byte)| *byte & 1 != 0).map(|(at, _)| at));
    });
    found
}

/// The pages of a private mapping of a file that the process has made its own by writing to them.
pub fn written_in(range: Range<usize>) -> Option<u64> {
    bytes_in_pagemap(range, PRESENT | OF_FILE)
}

/// The pages of shared memory that this process has touched, whatever others have.
pub fn touched_in(range: Range<usize>) -> Option<u64> {
    bytes_in_pagemap(range, PRESENT)
}

fn bytes_in_pagemap(range: Range<usize>, bits: u64) -> Option<u64> {
    let mut bytes = 0;
    each_batch_in_pagemap(range, bits, |_, batch| bytes += bytes_of(batch)).map(|()| bytes)
}

/// Of a page that is known to be in use.
pub fn read_words<const N: usize>(address: usize) -> Option<[usize; N]> {
    let mut words = [[0; _]; N];
    read_memory(address, words.as_flattened_mut()).then(|| words.map(usize::from_ne_bytes))
}

/// `None` also for a page that is not resident, which a read would bring in.
pub fn peek_words<const N: usize>(address: usize) -> Option<[usize; N]> {
    resident_in(address..address.checked_add(1)?).filter(|&bytes| bytes > 0).and_then(|_| read_words(address))
}

/// The kernel's own counts, which take no lock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resident {
    pub anonymous: u64,
    pub files: u64,
    /// A page counts as often as it is mapped.
    pub shared: u64,
    /// From the pool of huge pages, which the kernel leaves out of the resident size.
    pub huge: u64,
    pub threads: Option<u32>,
}

impl Resident {
    pub fn now() -> Option<Self> {
        let status = read_kernel_file("/proc/self/status")?;
        let bytes = |key| keyed_number(&status, key).map(|kibibytes| kibibytes << 10);
        // Before Linux 4.5 only `statm` tells files apart.
        let files = bytes("RssFile:").or_else(|| ResidentSize::new().field(2))?;
        Some(Self {
            anonymous: bytes("RssAnon:").or_else(|| Some(bytes("VmRSS:")?.saturating_sub(files)))?,
            files,
            shared: bytes("RssShmem:").unwrap_or(0),
            huge: bytes("HugetlbPages:").unwrap_or(0),
            threads: keyed_number(&status, "Threads:").map(|count| count as u32),
        })
    }
}

/// The kernel's resident size, from a file that stays open, since opening it costs more than the rest.
pub struct ResidentSize(Option<File>);

impl ResidentSize {
    pub fn new() -> Self {
        Self(File::open("/proc/self/statm").ok())
    }

    pub fn bytes(&self) -> Option<u64> {
        self.field(1)
    }

    /// Without files and shared memory, where the system tells those apart.
    pub fn unshared_bytes(&self) -> Option<u64> {
        Resident::now().map(|resident| resident.anonymous)
    }

    fn field(&self, index: usize) -> Option<u64> {
        let mut text = [0; 128];
        let length = self.0.as_ref()?.read_at(&mut text, 0).ok()?;
        let pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(index)?.parse().ok()?;
        Some(pages * page_size() as u64)
    }
}
