//! What all walkers share. It holds for as long as the JVM runs, and so serves one session after another.

use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;

use super::code::VmView;
use super::continuations::ContinuationLayout;
use super::layout::Layout;
use super::memo::Memo;
use crate::jvmti::{FIRST_WITH_VIRTUAL_THREADS, Jvm};
use crate::os::{self, CopiedMemory, GuardedMemory, Memory};
use crate::vm::hotspot::flags::Flag;
use crate::vm::hotspot::internals::{Internals, jni_env_offset};
use crate::vm::hotspot::reader::{Address, Reader};

pub static CACHES: LazyLock<Caches> = LazyLock::new(Caches::default);

#[derive(Default)]
pub struct Caches {
    /// `None` on a JVM whose tables we do not know.
    layout: OnceLock<Option<Layout>>,
    /// They are only ever tried, so nobody waits for one and unlocking wakes nobody.
    pub memos: [Mutex<Memo>; 8],
}

impl Caches {
    /// Before a session's first walk.
    pub fn start(&self, internals: &Internals, jvm: Jvm<'_>) -> Option<&Layout> {
        self.find_layout(internals, jvm).inspect(|_| self.replace_memos(Memo::new))
    }

    pub fn find_layout(&self, internals: &Internals, jvm: Jvm<'_>) -> Option<&Layout> {
        // That option makes the JVM print a warning if its fault handler is not the first.
        if internals.is_known_release()
            && super::cpu::is_tried_on(internals.release)
            && !internals.is_on(Flag::CheckJniCalls)
        {
            os::catch_own_faults();
        }
        let layout = self.layout.get_or_init(|| match GuardedMemory::on_current_thread() {
            Some(memory) => read_layout(internals, jvm, memory),
            None => read_layout(internals, jvm, CopiedMemory::in_handler(u32::MAX)),
        });
        layout.as_ref()
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.layout.get()?.as_ref()
    }

    pub fn release(&self) {
        self.replace_memos(Memo::default);
    }

    fn replace_memos(&self, make: fn() -> Memo) {
        self.memos.iter().filter_map(Mutex::try_lock).for_each(|mut memo| *memo = make());
    }
}

fn read_layout(internals: &Internals, jvm: Jvm<'_>, memory: impl Memory) -> Option<Layout> {
    let (tables, release) = (internals.known_structs()?, internals.release);
    let read = Reader::new(memory, 1_000_000);
    let mut layout = Layout::new(tables, release, jni_env_offset(jvm)?, &read)?;
    if release >= FIRST_WITH_VIRTUAL_THREADS {
        layout.continuations = Some(ContinuationLayout::new(jvm, tables, release, &read)?);
    }
    // A release that has changed its methods or their ids in some way that the tables hide fails here.
    let id = Address(jvm.thread_run()?.id().0);
    let is_understood = VmView { read, layout: &layout, native: None }.is_method_id(id);
    is_understood.then_some(layout)
}
