//! Watches every class from its preparation on, so that an id is used only while its class is held.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::table::Table;
use crate::frame::{FrameKind, Marker, RawFrame};
use crate::jvmti::{self, Jvm, Jvmti, LiveMethod, MethodId, Object, Weak};
use crate::os::CpuStopwatch;

/// A stack that is taken again with all classes held is followed by so many times its cost without another.
const RETAKE_REST: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// OpenJ9 keeps the ids of a hidden class for as long as its host lives. Once so many groups of ids have outlived
/// their class, such classes get ids only when a stack shows them.
const MOST_OUTLIVED: usize = 20_000;

/// How many of [`Class`] there are.
pub static CLASSES: AtomicUsize = AtomicUsize::new(0);

struct Class {
    /// `None` only if there was no memory, and while it is dropped.
    weak: Option<Weak>,
    jvmti: Jvmti,
    is_hidden: bool,
}

type Classes = Option<Table<Arc<Class>>>;

impl Class {
    fn with<T>(&self, jvm: Jvm<'_>, work: impl FnOnce(Object<'_>) -> T) -> Option<T> {
        self.weak.as_ref()?.with(jvm, work)
    }

    fn is_unloaded(&self, jvm: Jvm<'_>) -> bool {
        self.weak.as_ref().is_none_or(|weak| weak.is_collected(jvm))
    }
}

impl Drop for Class {
    fn drop(&mut self) {
        CLASSES.fetch_sub(1, Relaxed);
        self.jvmti.on_current_thread(|jvm| self.weak.take().map(|weak| weak.delete(jvm)));
    }
}

/// No other name ends in a part that starts with a digit.
fn is_hidden(jvm: Jvm<'_>, class: Object<'_>) -> bool {
    let name = jvm.class_signature(class).map(|signature| signature.java_name()).unwrap_or_default();
    name.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(|first: char| first.is_ascii_digit()))
}

pub struct Registry {
    /// The program's threads take this lock, so the JVM is never called under it, nor a class dropped.
    /// It is the standard library's, which a signal handler may try and release. `None` once it has been released.
    table: RwLock<Classes>,
    outlived: AtomicUsize,
    /// The lock is only ever tried.
    next_retake: Mutex<Instant>,
    /// After how many collections the last sweep came, and when the next may.
    swept: Mutex<(u32, Instant)>,
}

impl Registry {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            table: Some(Table::default()).into(),
            outlived: 0.into(),
            next_retake: now.into(),
            swept: (0, now).into(),
        }
    }

    fn read(&self) -> RwLockReadGuard<'_, Classes> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Classes> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> u64 {
        self.read().as_ref().map_or(0, Table::now)
    }

    fn find(&self, method: MethodId) -> Option<(MethodId, Arc<Class>)> {
        self.read().as_ref()?.find(method).map(|(id, class)| (id, class.clone()))
    }

    pub fn jvm_id(&self, method: MethodId) -> Option<MethodId> {
        self.read().as_ref()?.find(method).map(|(id, _)| id)
    }

    pub fn watch(&self, jvm: Jvm<'_>, class: Object<'_>) {
        if self.outlived.load(Relaxed) < MOST_OUTLIVED || !is_hidden(jvm, class) {
            self.add(jvm, class, None);
        }
    }

    /// Adds the class's methods, and one more that it may no longer list after a redefinition.
    fn add(&self, jvm: Jvm<'_>, class: Object<'_>, also: Option<MethodId>) {
        let mut ids = jvm.method_ids(class);
        ids.extend(also);
        ids.retain(|&id| self.find(id).is_none_or(|(_, known)| known.is_unloaded(jvm)));
        if !ids.is_empty() {
            CLASSES.fetch_add(1, Relaxed);
            let class =
                Arc::new(Class { weak: jvm.weak(class), jvmti: jvm.jvmti, is_hidden: is_hidden(jvm, class) });
            let replaced = self.write().as_mut().map(|table| table.add(&ids, &class));
            drop(replaced);
        }
    }

    pub fn with_live<T>(
        &self,
        jvm: Jvm<'_>,
        method: MethodId,
        work: impl FnOnce(LiveMethod<'_>) -> T,
    ) -> Option<T> {
        let (id, class) = self.find(method)?;
        // SAFETY: the id is of this class, which the reference keeps loaded.
        class.with(jvm, |_| work(unsafe { LiveMethod::assume(id) }))
    }

    /// Gives frames their lasting ids, where their classes were added before `moment`. Tells which ids are left.
    fn translate(
        &self,
        jvm: Jvm<'_>,
        frames: &mut [RawFrame],
        moment: u64,
        mut left: impl FnMut(&mut RawFrame, MethodId),
    ) {
        let table = self.read();
        let look_up = |frame: &RawFrame| {
            let (table, FrameKind::Java(id, _)) = (table.as_ref()?, frame.kind()) else { return None };
            table.lasting(id, moment).and_then(|lasting| Some((lasting, table.find(lasting)?.1.clone())))
        };
        let found: SmallVec<[_; 8]> = frames.iter().map(look_up).collect();
        drop(table);
        for (frame, found) in frames.iter_mut().zip(found) {
            let FrameKind::Java(id, position) = frame.kind() else { continue };
            // The id of a class that is gone may have been reused for a method that no event has announced.
            match found.filter(|(_, class)| !class.is_unloaded(jvm)) {
                Some((lasting, _)) => *frame = RawFrame::java(lasting, position),
                None => left(frame, id),
            }
        }
    }

    /// Safe in a signal handler. False if the table is being changed, or lacks an id.
    pub fn try_translate(&self, frames: &mut [RawFrame]) -> bool {
        let Ok(table) = self.table.try_read() else { return false };
        frames.iter_mut().all(|frame| {
            let FrameKind::Java(id, position) = frame.kind() else { return true };
            let lasting = table.as_ref().and_then(|table| table.lasting(id, u64::MAX));
            lasting.map(|lasting| *frame = RawFrame::java(lasting, position)).is_some()
        })
    }

    /// Also adds the methods that no event has announced: those of classes that the JVM prepared in silence, and
    /// those that were running when their class was redefined.
    ///
    /// # Safety
    /// The class of every frame stays loaded meanwhile.
    pub unsafe fn own_frames<F: AsMut<[RawFrame]>>(&self, jvm: Jvm<'_>, mut frames: F) -> F {
        let mut unknown = Vec::new();
        self.translate(jvm, frames.as_mut(), u64::MAX, |_, id| unknown.push(id));
        if !unknown.is_empty() {
            for id in unknown {
                // SAFETY: the caller vouches for the class.
                let method = unsafe { LiveMethod::assume(id) };
                let _ = jvm.local_frame(|jvm| {
                    jvm.declaring_class(method).map(|class| self.add(jvm, class, Some(id)))
                });
            }
            self.translate(jvm, frames.as_mut(), u64::MAX, |frame, _| *frame = Marker::UnknownMethod.into());
        }
        frames
    }

    /// For the stacks of other threads, which run on: by the time that we see an id, it may be another method's.
    pub fn take_stacks<T>(
        &self,
        jvm: Jvm<'_>,
        take: impl Fn(Jvm<'_>) -> jvmti::Result<T>,
        for_each_stack: impl Fn(&mut T, &mut dyn FnMut(&mut [RawFrame])),
    ) -> jvmti::Result<T> {
        let (moment, mut is_whole) = (self.now(), true);
        let mut stacks = take(jvm)?;
        for_each_stack(&mut stacks, &mut |frames| {
            self.translate(jvm, frames, moment, |frame, _| {
                (*frame, is_whole) = (Marker::UnknownMethod.into(), false)
            })
        });
        let due = (!is_whole).then(|| self.next_retake.try_lock()).flatten();
        let Some(mut next_retake) = due.filter(|next| Instant::now() >= **next) else { return Ok(stacks) };
        let stopwatch = CpuStopwatch::start();
        let retaken = jvm.local_frame(|jvm| {
            let moment = self.now();
            let _held = jvm.loaded_classes().ok()?;
            let mut stacks = take(jvm).ok().filter(|_| self.now() == moment)?;
            // SAFETY: the frame holds every class that was loaded, and none has been prepared since.
            for_each_stack(&mut stacks, &mut |frames| _ = unsafe { self.own_frames(jvm, frames) });
            Some(stacks)
        });
        // It fails if a class loads meanwhile, and the thread may since have gone on to other unknown methods.
        *next_retake = Instant::now() + (stopwatch.used() * RETAKE_REST).clamp(SHORTEST_REST, LONGEST_REST);
        Ok(retaken.ok().flatten().unwrap_or(stacks))
    }

    fn groups(&self) -> Vec<(u64, Arc<Class>)> {
        self.read().iter().flat_map(Table::groups).map(|(group, class)| (group, class.clone())).collect()
    }

    pub fn for_each_class(&self, jvm: Jvm<'_>, mut visit: impl FnMut(Object<'_>)) {
        let mut classes: Vec<_> = self.groups().into_iter().map(|(_, class)| class).collect();
        classes.sort_unstable_by_key(Arc::as_ptr);
        classes.dedup_by_key(|class| Arc::as_ptr(class));
        classes.iter().for_each(|class| _ = class.with(jvm, &mut visit));
    }

    pub fn sweep(&self, jvm: Jvm<'_>, collections: u32) {
        let ((swept_after, next), began) = (&mut *self.swept.lock(), Instant::now());
        if began < *next || std::mem::replace(swept_after, collections) == collections {
            return;
        }
        let mut unloaded = self.groups();
        unloaded.retain(|(_, class)| class.is_unloaded(jvm));
        self.outlived.fetch_add(unloaded.iter().filter(|(_, class)| class.is_hidden).count(), Relaxed);
        if let Some(table) = self.write().as_mut() {
            // `unloaded` still has each class, so none is dropped here.
            unloaded.iter().for_each(|&(group, _)| drop(table.remove(group)));
        }
        // However many classes there are, sweeping takes about a five-hundredth of one core. A pause of the JVM
        // is no measure of them.
        *next = began + (began.elapsed() * 500).min(Duration::from_secs(2));
    }

    pub fn release(&self) {
        let table = self.write().take();
        drop(table);
    }
}
