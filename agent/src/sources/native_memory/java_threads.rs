//! How an allocating thread finds out which Java thread it is, without a lock or a thread-local.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::table::{Entry, TAGS, Table};
use crate::labels::ThreadLabels;
use crate::os::OsThread;
use crate::threads::{JavaThread, ThreadIndex};

const CAPACITY: usize = 1 << 16;

/// From the kernel's id to the index.
static THREADS: Table<CAPACITY> = Table::new();
/// By index, the address of the JNIEnv and the labels.
static DETAILS: [(AtomicUsize, AtomicPtr<ThreadLabels>); TAGS as usize] =
    [const { (AtomicUsize::new(0), AtomicPtr::new(std::ptr::null_mut())) }; _];

#[derive(Clone, Copy)]
pub struct Current {
    pub index: ThreadIndex,
    pub jni_env: usize,
    pub labels: &'static ThreadLabels,
}

fn entry_of(thread: OsThread) -> Option<Entry> {
    THREADS.find(thread.id() as u64)
}

/// One for which there is no room passes for a thread without Java frames.
pub fn add(thread: &JavaThread) {
    remove(thread.ids.os_thread);
    if let Some((jni_env, labels)) = DETAILS.get(thread.index.get()) {
        jni_env.store(thread.ids.jni_env, Release);
        labels.store(std::ptr::from_ref(thread.labels()).cast_mut(), Release);
        THREADS.insert(thread.ids.os_thread.id() as u64, thread.index.0);
    }
}

pub fn remove(thread: OsThread) {
    entry_of(thread).into_iter().for_each(|entry| _ = THREADS.remove(entry));
}

pub fn current() -> Option<Current> {
    let index = ThreadIndex(entry_of(OsThread::current())?.tag());
    let (jni_env, labels) = DETAILS.get(index.get())?;
    // SAFETY: it is null, or a reference that lasts for good.
    Some(Current { index, jni_env: jni_env.load(Acquire), labels: unsafe { labels.load(Acquire).as_ref() }? })
}

pub fn clear() {
    THREADS.entries().for_each(|entry| _ = THREADS.remove(entry));
}
