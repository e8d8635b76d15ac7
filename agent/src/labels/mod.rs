//! The labels that the program puts on its threads, through `hprofrs.Profiler.label`.
//!
//! A source appends a thread's labels to the stack that it takes, as [frames](RawFrame::label), and the resolver takes
//! them off again. So whatever tells stacks apart tells labels apart.

mod cells;
mod table;
mod virtual_threads;

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

pub use cells::{Claim, Labels, ThreadLabels, current};
pub use table::{LONGEST_TEXT, MOST_KEYS, OTHER_VALUES};
pub use virtual_threads::of_virtual_thread;

use crate::frame::RawFrame;
use crate::jvmti::JavaVm;
use table::{LabelId, Table};

/// A key and its value.
pub type Label = (Arc<str>, Arc<str>);

/// It is told of each change, on the thread itself, with the id of a virtual thread or else 0.
pub trait Observer: Sync {
    fn relabelled(&'static self, virtual_thread: i64);
}

/// It serves one session after another, so a label may stay open between them.
static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
/// Changes with each file, under the table's lock. Java holds [`Handle`]s, which are void from then on.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
/// The JVM has refused, and is asked again for the next file, which then has the warning too.
static CANNOT_FOLLOW: AtomicBool = AtomicBool::new(false);
static OBSERVER: AtomicPtr<&'static dyn Observer> = AtomicPtr::new(ptr::null_mut());

/// A key with a value or with none, as Java knows it: the generation, and the id below that. It is never negative.
#[derive(Clone, Copy)]
pub struct Handle(pub i64);

impl Handle {
    fn new(generation: u32, id: LabelId) -> Self {
        Self(i64::from(generation) << 32 | i64::from(id.0))
    }
}

/// `None` for one key too many.
pub fn handle(key: &str, value: Option<&str>) -> Option<Handle> {
    let id = |table: &mut Table| Some(Handle::new(GENERATION.load(Relaxed), table.intern(key, value)?));
    id(&mut TABLE.lock())
}

/// Gives the current thread's key that value, and returns the one it had. `None` if the handle is void.
#[inline]
pub fn swap(vm: JavaVm, handle: Handle, virtual_thread: i64) -> Option<Handle> {
    let (generation, id) = (GENERATION.load(Relaxed), LabelId(handle.0 as u32));
    if handle.0 >> 32 != generation.into() {
        return None;
    }
    if virtual_thread != 0 && !virtual_threads::are_followed() && !follow_virtual_threads(vm) {
        return Some(handle);
    }
    let previous = cells::own().map_or(id, |own| own.swap(id, virtual_thread));
    // SAFETY: it is null, or a box that `observe` has leaked.
    if let Some(observer) = unsafe { OBSERVER.load(Acquire).as_ref() } {
        observer.relabelled(virtual_thread);
    }
    Some(Handle::new(generation, previous))
}

/// Lets the jar do the work of [`swap`] in the current thread's cell, until the file ends or an observer comes.
pub fn open_cell() -> Option<&'static ThreadLabels> {
    let own = cells::own()?;
    // Cells are shut under this lock too, so none is left open.
    let _table = TABLE.lock();
    let may_open = is_recording() && OBSERVER.load(Acquire).is_null();
    may_open.then_some(own).inspect(|own| own.open_for(GENERATION.load(Relaxed)))
}

/// Gives a key of another platform thread that value. `None` for one key too many.
pub fn set(thread: &ThreadLabels, key: &str, value: Option<&str>) -> Option<()> {
    // Under the lock, so that no turn of the table forgets the value before the thread has it.
    let mut table = TABLE.lock();
    thread.set(table.intern(key, value)?);
    Some(())
}

#[cold]
fn follow_virtual_threads(vm: JavaVm) -> bool {
    if !is_recording() || CANNOT_FOLLOW.load(Relaxed) {
        return false;
    }
    if let Err(cause) = virtual_threads::follow(vm) {
        CANNOT_FOLLOW.store(true, Relaxed);
        TABLE.lock().warn(format!("the labels of virtual threads are missing: {cause}"));
    }
    // The session may have ended meanwhile.
    if !is_recording() {
        virtual_threads::forget();
    }
    virtual_threads::are_followed()
}

pub fn observe(observer: Option<&'static dyn Observer>) {
    OBSERVER.store(observer.map_or(ptr::null_mut(), |it| Box::leak(Box::new(it))), Release);
    let _table = TABLE.lock();
    cells::for_each(ThreadLabels::shut);
}

pub fn is_recording() -> bool {
    IS_RECORDING.load(SeqCst)
}

/// At the start of a session. The values of one file may take `most_bytes`.
pub fn begin(most_bytes: usize) {
    virtual_threads::begin();
    TABLE.lock().most_bytes = most_bytes;
    begin_file();
    IS_RECORDING.store(true, SeqCst);
}

/// Starts the count of values afresh. Those of the last file are kept, since samples that have them may be queued.
pub fn begin_file() {
    let in_use = cells::ids_in_use().chain(virtual_threads::ids_in_use()).collect();
    let mut table = TABLE.lock();
    table.turn(&in_use);
    cells::for_each(ThreadLabels::shut);
    CANNOT_FOLLOW.store(false, Relaxed);
    // At random, so that no handle of another copy of the library is taken for ours.
    GENERATION.store(fastrand::u32(1..1 << 31), Relaxed);
}

pub fn end() {
    IS_RECORDING.store(false, SeqCst);
    virtual_threads::forget();
    // The second turn frees what no thread has.
    begin_file();
    begin_file();
}

/// For when another copy of the library has had the calls that closed them.
pub fn clear_all() {
    cells::for_each(ThreadLabels::clear);
}

/// The text of [label frames](RawFrame::label).
pub fn describe(frames: &[RawFrame]) -> Vec<Label> {
    let ids = frames.iter().filter_map(|frame| frame.as_label());
    ids.filter_map(|id| TABLE.lock().describe(LabelId(id))).collect()
}

/// The warnings that the current file has not had, and the bytes that the values take.
pub fn take_news() -> (Vec<String>, usize) {
    let mut table = TABLE.lock();
    (table.take_warnings(), table.bytes())
}
