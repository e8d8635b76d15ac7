//! What runs in place of the allocator's functions.
//!
//! A stub counts the bytes down, or looks whether the block may be a sampled one, and as a rule then jumps to the
//! function, with no frame and no register of the caller's changed. Otherwise it takes the long way, through Rust.
//! The program may keep a stub's address, so stubs work for as long as the process runs.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use hprofrs_model::NativeKind;

use super::blocks;
use super::functions::{Effect, FUNCTIONS, Size};
use super::gaps::{self, Hit};
use super::mappings::Change;
use super::sample::Allocation;
use super::sampler::{Caller, Sampler};
use super::stubs::{self, stub};
use super::thinning::Fingerprint;
use crate::native::{self, Redirection};
use crate::os;

const WORD: usize = size_of::<usize>();

/// The address of each of [`FUNCTIONS`], set before its stub can be called.
pub static ORIGINALS: [AtomicUsize; FUNCTIONS.len()] = [const { AtomicUsize::new(0) }; _];
static SAMPLER: AtomicPtr<Sampler> = AtomicPtr::new(ptr::null_mut());
/// Orders the changes to mappings.
static SERIAL: AtomicU64 = AtomicU64::new(1);

pub struct Hooks {
    exports: Vec<(usize, native::Export)>,
    /// The code of a preloaded allocator, or nothing.
    pub allocator: std::ops::Range<usize>,
}

impl Hooks {
    pub fn find() -> Result<Self, String> {
        let mut exports = native::exports(&FUNCTIONS.each_ref().map(|function| function.name));
        let library_of =
            |name| exports.iter().find(|export| export.name == name).map(|it| it.library.clone());
        let (Some(allocator), Some(_)) = (library_of("malloc"), library_of("free")) else {
            return Err("the agent cannot read the C library's symbols".into());
        };
        let number_of = |export: &native::Export| FUNCTIONS.iter().position(|it| it.name == export.name);
        let is_preloaded = !allocator.is_libc();
        exports.retain(|export| {
            number_of(export).is_some_and(|it| !FUNCTIONS[it].is_extra)
                || is_preloaded && export.library == allocator
        });
        if let Some(export) = exports.iter().find(|export| export.is_indirect) {
            return Err(format!("{} chooses its {} at run time", export.library.file_name(), export.name));
        }
        // A program that has an allocator linked in has calls of its own too.
        let is_library = is_preloaded && os::loaded_libraries().first() != Some(&allocator);
        Ok(Self {
            exports: exports.into_iter().filter_map(|export| Some((number_of(&export)?, export))).collect(),
            allocator: if is_library { allocator.code } else { 0..0 },
        })
    }

    /// The calls of the library with the `spared` code stay as they are.
    pub fn into_redirection(self, spared: std::ops::Range<usize>) -> Redirection {
        let functions = self.exports.into_iter().map(|(number, export)| {
            // Only once: what is exported later may be a stub that leads to ours, which would make a circle.
            let _ = ORIGINALS[number].compare_exchange(0, export.address, SeqCst, SeqCst);
            (export, STUBS[number] as usize)
        });
        // SAFETY: each stub passes its arguments to its function and gives its result, and our library stays loaded.
        unsafe { Redirection::new(functions.collect(), spared) }
    }
}

/// A change to the mappings with a lower number has been queued, as has all that it followed, or its call is under way.
pub fn next_serial() -> u64 {
    SERIAL.load(SeqCst)
}

/// From now on the samples are this sampler's, or nobody's.
pub fn serve(sampler: Option<&'static Sampler>) {
    SAMPLER.store(sampler.map_or(ptr::null_mut(), |sampler| ptr::from_ref(sampler).cast_mut()), Release);
}

macro_rules! stubs {
    ($($number:literal)*) => { [$(stub::<$number>),*] };
}

static STUBS: [extern "C" fn(); FUNCTIONS.len()] = stubs!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41
);

/// The one argument that is the size, counted from 1. 4 is the product of the first two, and 0 anything else.
pub const fn size_code(effect: Effect) -> usize {
    match effect.size() {
        Some(Size::Argument(number @ 0..3)) => number + 1,
        Some(Size::Product(0, 1)) => 4,
        _ => 0,
    }
}

pub const fn takes_block(effect: Effect) -> bool {
    matches!(effect, Effect::Frees | Effect::Resizes(_))
}

pub const fn has_short_way(effect: Effect) -> bool {
    matches!(effect, Effect::Frees) || size_code(effect) != 0
}

/// As it lies on the caller's stack.
#[repr(C)]
pub struct Call {
    arguments: [usize; 6],
    fp: usize,
    return_address: usize,
}

/// Nothing is held while the function runs, so it may throw, jump out, fork or call another of them.
pub extern "C-unwind" fn observe(call: &Call, number: usize) -> usize {
    type Original = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    let original = || {
        let [a, b, c, d, e, f] = call.arguments;
        // SAFETY: it is the function that the program called, with the registers that it passed. None of them has
        // an argument elsewhere, or reads one that it does not have.
        unsafe { std::mem::transmute::<usize, Original>(ORIGINALS[number].load(Relaxed))(a, b, c, d, e, f) }
    };
    // SAFETY: it is null, or a reference that lasts for good.
    let Some(sampler) = (unsafe { SAMPLER.load(Acquire).as_ref() }) else { return original() };
    let [first, second, ..] = call.arguments;
    let effect = FUNCTIONS[number].effect;
    // Before the function runs, or a call that it makes to another of them would take this one's hit.
    let bytes = effect.size().map(|size| size.of(&call.arguments));
    let hit = bytes.and_then(gaps::pass);
    match effect {
        Effect::Frees => {
            blocks::find(first).into_iter().for_each(blocks::remove);
            original()
        }
        Effect::Allocates(kind, _) => {
            let block = original();
            call.allocated(sampler, kind, hit, block, None);
            block
        }
        Effect::AllocatesInto(_) => {
            let status = original();
            // SAFETY: on success the function has stored a pointer there.
            let stored = || unsafe { (first as *const usize).read_unaligned() };
            let block = if status as i32 == 0 { stored() } else { 0 };
            call.allocated(sampler, NativeKind::Malloc, hit, block, None);
            status
        }
        Effect::Resizes(_) => {
            // Once the call has freed it, another thread may get a sampled block at that address.
            let old = blocks::find(first);
            let block = original();
            old.filter(|_| block != 0 || bytes == Some(0)).into_iter().for_each(blocks::remove);
            call.allocated(sampler, NativeKind::Malloc, hit, block, None);
            block
        }
        _ => {
            let unmapped_at = SERIAL.fetch_add(1, SeqCst);
            let result = original();
            call.remapped(sampler, effect, pages(first, second), unmapped_at, result);
            result
        }
    }
}

fn pages(start: usize, bytes: usize) -> std::ops::Range<usize> {
    let page = os::page_size();
    start..start.saturating_add(bytes).saturating_add(page - 1) & !(page - 1)
}

impl Call {
    fn sp(&self) -> usize {
        (&raw const self.return_address).addr()
    }

    /// `given` are the pages that the first two arguments name.
    #[inline(never)]
    fn remapped(
        &self,
        sampler: &Sampler,
        effect: Effect,
        given: std::ops::Range<usize>,
        unmapped_at: u64,
        result: usize,
    ) {
        const MREMAP_DONTUNMAP: i32 = 4;
        let [_, bytes, third, flags, ..] = self.arguments;
        // The JVM's own mappings are the Java heap, its code and the like. An allocator's hold the blocks.
        let is_counted = sampler.code.vm_part_at(self.return_address).is_none()
            && !sampler.code.allocator.contains(&self.return_address);
        let (unmapped, mapped) = match effect {
            Effect::Unmaps if result as i32 == 0 => (given, 0..0),
            Effect::Maps | Effect::Remaps if result == libc::MAP_FAILED.addr() => return,
            Effect::Maps => {
                let is_memory = flags as i32 & libc::MAP_ANONYMOUS != 0 && third as i32 != libc::PROT_NONE;
                let replaced = if flags as i32 & libc::MAP_FIXED != 0 { given } else { 0..0 };
                (replaced, if is_counted && is_memory { pages(result, bytes) } else { 0..0 })
            }
            // The pages move, and leave a mapping of the same size behind.
            Effect::Remaps if flags as i32 & MREMAP_DONTUNMAP != 0 => return,
            Effect::Remaps => (given, if is_counted { pages(result, third) } else { 0..0 }),
            _ => return,
        };
        let (mapped_at, is_move) = (SERIAL.fetch_add(1, SeqCst), matches!(effect, Effect::Remaps));
        let change = Change { unmapped, unmapped_at, mapped, mapped_at, is_move };
        let is_sampled = !change.mapped.is_empty()
            && self.allocated(
                sampler,
                NativeKind::Mmap,
                gaps::pass(change.mapped.len() as u64),
                result,
                Some(&change),
            );
        let is_empty = change.mapped.is_empty() && change.unmapped.is_empty();
        if !is_sampled && !is_empty {
            os::keeping_errno(|| sampler.note_change(&change));
        }
    }

    /// Gives whether it is sampled. `address` is 0 if the allocation has failed.
    #[inline(always)]
    fn allocated(
        &self,
        sampler: &Sampler,
        kind: NativeKind,
        hit: Option<Hit>,
        address: usize,
        change: Option<&Change>,
    ) -> bool {
        let Some(hit @ Hit { bytes, .. }) = hit else { return false };
        let fingerprint = self.fingerprint(bytes);
        let halvings = fingerprint.halvings();
        let is_taken = hit.random.trailing_zeros() >= halvings
            && address != 0
            && !sampler.code.allocator.contains(&self.return_address);
        if is_taken {
            let change = change.cloned().unwrap_or_default();
            let mut allocation = Allocation {
                kind,
                bytes,
                interval: hit.interval,
                halvings,
                fingerprint,
                block: None,
                change,
            };
            let frame = native::Frame::calling(self.return_address, self.sp() + WORD, self.fp);
            let caller = Caller { registers: stubs::registers_at_entry(frame), frame };
            os::keeping_errno(|| sampler.sample(&caller, &mut allocation, address));
        }
        is_taken
    }

    /// Of the caller, the depth of its stack, the rough size, and the callers that frame pointers lead to.
    /// It reads only the page that the return address is on, which is sure to be there.
    #[inline(always)]
    fn fingerprint(&self, bytes: u64) -> Fingerprint {
        const MOST_CALLERS: usize = 6;
        /// The smallest that there are.
        const PAGE_BYTES: usize = 4096;
        let (mut below, mut fp, last) = (self.sp(), self.fp, (self.sp() | (PAGE_BYTES - 1)) - (2 * WORD - 1));
        let callers = std::iter::from_fn(|| {
            (fp > below && fp <= last && fp.is_multiple_of(2 * WORD)).then(|| {
                // SAFETY: both words are on that page. They need not mean anything.
                let [next, return_address] = unsafe { (fp as *const [usize; 2]).read_volatile() };
                (below, fp) = (fp, next);
                return_address
            })
        });
        let own = [self.return_address, self.sp(), bytes.leading_zeros() as usize / 4];
        Fingerprint::of(own.into_iter().chain(callers.take(MOST_CALLERS)))
    }
}
