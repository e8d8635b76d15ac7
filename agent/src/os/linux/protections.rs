//! Changes words in a library's memory, also where that is read-only, while other threads read them.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::loaded::LoadedLibrary;
use super::pages::{Mapping, each_mapping, page_size};

pub struct Replacement {
    pub address: usize,
    /// A word that holds anything else is left alone.
    pub old: usize,
    pub new: usize,
}

/// Does nothing if the library has been unloaded.
///
/// # Safety
/// The program is as sound with each new word as with the old. Where a word is old, the library is wholly loaded.
pub unsafe fn replace_words(library: &LoadedLibrary, words: &[Replacement]) -> io::Result<()> {
    if words.is_empty() {
        return Ok(());
    }
    let is_inside = |word: &&Replacement| {
        word.address.is_multiple_of(size_of::<usize>())
            && library.segments.iter().any(|segment| segment.contains(&word.address))
    };
    let replace_all = || {
        // Under the loader's lock, so that another copy of the agent is not seen with a page half open.
        let protections = Protections::read(super::cpu::code_protection(library.properties.clone()))?;
        // SAFETY: the word is aligned and in a library that stays, and the caller vouches for its meaning.
        words.iter().filter(is_inside).try_for_each(|word| unsafe { protections.replace_word(word) })
    };
    library.while_loaded(replace_all).unwrap_or(Ok(()))
}

/// The access to each mapping. A library's headers do not tell it, since another tool may have changed it for good.
struct Protections(Vec<(Range<usize>, libc::c_int)>);

impl Protections {
    fn read(of_code: libc::c_int) -> io::Result<Self> {
        let mut all = Vec::new();
        each_mapping(|Mapping { range, access, .. }| {
            let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC | of_code)];
            all.push((range, bits.iter().filter(|bit| access.contains(bit.0)).map(|bit| bit.1).sum()));
        })?;
        Ok(Self(all))
    }

    fn at(&self, address: usize) -> Option<libc::c_int> {
        let (range, access) = self.0.get(self.0.partition_point(|(range, _)| range.end <= address))?;
        range.contains(&address).then_some(*access)
    }

    /// # Safety
    /// As for [`replace_words`], and the word is aligned and stays mapped.
    unsafe fn replace_word(&self, &Replacement { address, old, new }: &Replacement) -> io::Result<()> {
        let Some(access) = self.at(address).filter(|access| access & libc::PROT_READ != 0) else {
            return Ok(());
        };
        let protect = |wanted| {
            let page = (address - address % page_size()) as *mut libc::c_void;
            // SAFETY: the page keeps all the access that it had, so code on it goes on running.
            match access & libc::PROT_WRITE != 0 || unsafe { libc::mprotect(page, page_size(), wanted) } == 0
            {
                true => Ok(()),
                false => Err(io::Error::last_os_error()),
            }
        };
        // SAFETY: the caller vouches for the word. A relaxed load is allowed on read-only memory.
        let word = unsafe { AtomicUsize::from_ptr(address as *mut usize) };
        if word.load(Relaxed) != old {
            return Ok(());
        }
        protect(access | libc::PROT_WRITE)?;
        let _ = word.compare_exchange(old, new, SeqCst, SeqCst);
        protect(access)
    }
}
