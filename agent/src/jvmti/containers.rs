//! The sets in which the JDK keeps its virtual threads for thread dumps. JVMTI cannot list those threads, and its
//! events would make each of them dearer. Reading the sets takes no lock, and allocates nothing on the Java heap.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::ops::ControlFlow::{self, Break, Continue};

use jni::objects::JMethodID;
use jni::sys::{jfieldID, jvalue};
use jni::{jni_sig, jni_str};

use super::{Error, Global, Jvm, Object, Result};

/// A field that holds an object. It is looked up when the first instance is met, so no class is loaded for it.
struct Field {
    /// The signature of its class, its name, and its descriptor.
    names: (&'static str, &'static CStr, &'static CStr),
    found: OnceCell<Option<(Global, jfieldID)>>,
}

// SAFETY: the id is valid on every thread while its class is held.
unsafe impl Send for Field {}

impl Field {
    fn new(class: &'static str, name: &'static CStr, descriptor: &'static CStr) -> Self {
        Self { names: (class, name, descriptor), found: OnceCell::new() }
    }

    /// `None` if the object has no such field.
    fn id_in(&self, jvm: Jvm<'_>, object: Object<'_>) -> Option<jfieldID> {
        let (signature, name, descriptor) = self.names;
        let look_up = |jvm: Jvm<'_>| {
            let mut classes = std::iter::successors(jvm.class_of(object), |&class| jvm.superclass(class));
            let class =
                classes.find(|&class| jvm.class_signature(class).is_ok_and(|it| it.text() == signature))?;
            self.found.set(jvm.global(class).zip(jvm.field_id(class, name, descriptor).ok())).ok()
        };
        if self.found.get().is_none() {
            jvm.local_frame(look_up).ok()??;
        }
        let (class, id) = self.found.get()?.as_ref()?;
        jvm.is_instance(object, class.object()).then_some(*id)
    }

    /// `None` also if it is null.
    fn get<'frame>(&self, jvm: Jvm<'frame>, object: Object<'_>) -> Option<Object<'frame>> {
        let id = self.id_in(jvm, object)?;
        // SAFETY: the object has the field, and the call gives null or a local reference.
        unsafe { Object::from_raw(jni!(jvm.raw_env(), GetObjectField, object.raw(), id)) }
    }

    /// Visits a list that this field links, each member in a local frame of its own.
    fn follow(&self, jvm: Jvm<'_>, first: Object<'_>, mut visit: impl FnMut(Jvm<'_>, Object<'_>)) {
        let mut step = |member: Object<'_>| {
            let next = jvm.local_frame(|jvm| {
                visit(jvm, member);
                jvm.global(self.get(jvm, member)?)
            });
            next.ok().flatten()
        };
        let mut next = step(first);
        while let Some(member) = next {
            next = step(member.object());
        }
    }
}

const SET: &CStr = c"Ljava/util/Set;";
const NODE: &str = "Ljava/util/concurrent/ConcurrentHashMap$Node;";
const SCOPE: &CStr = c"Ljdk/internal/vm/StackableScope;";

pub struct Containers {
    /// Of the threads that no executor or scope started. `None` with `-Djdk.trackAllThreads=false`.
    root: Option<Global>,
    /// Of weak references to the executors.
    registry: Global,
    mapping_count: JMethodID,
    reference_class: Global,
    referent: JMethodID,
    map: Field,
    table: Field,
    key: Field,
    next: Field,
    executor_threads: Field,
    pool_threads: Field,
    flock: Field,
    flock_threads: Field,
    innermost_scope: Field,
    outer_scope: Field,
    carrier: Field,
}

/// One container's threads, some of which may be platform threads.
#[derive(Clone, Copy)]
pub struct ThreadSet<'a> {
    containers: &'a Containers,
    map: Object<'a>,
    /// A hash table, whose length is a power of two.
    table: Object<'a>,
}

type Visit<'a> = dyn FnMut(Jvm<'_>, ThreadSet<'_>) + 'a;

impl Jvm<'_> {
    /// Unlike `VirtualThread`, that class is loaded only when the first one is made.
    pub fn is_sign_of_virtual_threads(self, class: Object<'_>) -> bool {
        self.class_signature(class)
            .is_ok_and(|name| name.text() == "Ljava/lang/VirtualThread$VThreadContinuation;")
    }

    /// True also if the JVM does not tell.
    pub fn has_had_virtual_threads(self) -> bool {
        let search = |jvm: Jvm<'_>| {
            jvm.loaded_classes().map(|all| all.into_iter().any(|class| jvm.is_sign_of_virtual_threads(class)))
        };
        !matches!(self.local_frame(search), Ok(Ok(false)))
    }
}

impl Containers {
    pub fn find(jvm: Jvm<'_>) -> Result<Self> {
        jvm.local_frame(|jvm| {
            let (root, registry, mapping_count, reference_class, referent) = jvm.with_jni(|env| {
                let all = env.find_class(jni_str!("jdk/internal/vm/ThreadContainers"))?;
                let tracks_all =
                    env.call_static_method(&all, jni_str!("trackAllThreads"), jni_sig!("()Z"), &[])?.z()?;
                let root = env.find_class(jni_str!(
                    "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer"
                ))?;
                let map = env.find_class(jni_str!("java/util/concurrent/ConcurrentHashMap"))?;
                let reference = env.find_class(jni_str!("java/lang/ref/WeakReference"))?;
                let referent =
                    env.get_method_id(&reference, jni_str!("get"), jni_sig!("()Ljava/lang/Object;"))?;
                Ok((
                    tracks_all.then_some(
                        env.get_static_field(&root, jni_str!("VTHREADS"), jni_sig!("Ljava/util/Set;"))?
                            .l()?,
                    ),
                    env.get_static_field(&all, jni_str!("CONTAINER_REGISTRY"), jni_sig!("Ljava/util/Set;"))?
                        .l()?,
                    env.get_method_id(&map, jni_str!("mappingCount"), jni_sig!("()J"))?,
                    reference.into(),
                    referent,
                ))
            })?;
            let hold = |object| {
                jvm.adopt(object).and_then(|it| jvm.global(it)).ok_or(Error::not_available("NewGlobalRef"))
            };
            Ok(Self {
                root: root.map(hold).transpose()?,
                registry: hold(registry)?,
                mapping_count,
                reference_class: hold(reference_class)?,
                referent,
                map: Field::new(
                    "Ljava/util/concurrent/ConcurrentHashMap$KeySetView;",
                    c"map",
                    c"Ljava/util/concurrent/ConcurrentHashMap;",
                ),
                table: Field::new(
                    "Ljava/util/concurrent/ConcurrentHashMap;",
                    c"table",
                    c"[Ljava/util/concurrent/ConcurrentHashMap$Node;",
                ),
                key: Field::new(NODE, c"key", c"Ljava/lang/Object;"),
                next: Field::new(NODE, c"next", c"Ljava/util/concurrent/ConcurrentHashMap$Node;"),
                executor_threads: Field::new("Ljava/util/concurrent/ThreadPerTaskExecutor;", c"threads", SET),
                pool_threads: Field::new("Ljdk/internal/vm/SharedThreadContainer;", c"virtualThreads", SET),
                flock: Field::new(
                    "Ljdk/internal/misc/ThreadFlock$ThreadContainerImpl;",
                    c"flock",
                    c"Ljdk/internal/misc/ThreadFlock;",
                ),
                flock_threads: Field::new("Ljdk/internal/misc/ThreadFlock;", c"threads", SET),
                innermost_scope: Field::new("Ljava/lang/Thread;", c"headStackableScopes", SCOPE),
                outer_scope: Field::new("Ljdk/internal/vm/StackableScope;", c"previous", SCOPE),
                carrier: Field::new("Ljava/lang/VirtualThread;", c"carrierThread", c"Ljava/lang/Thread;"),
            })
        })?
    }

    pub fn has_all_threads(&self) -> bool {
        self.root.is_some()
    }

    /// False for a platform thread.
    pub fn is_unmounted(&self, jvm: Jvm<'_>, thread: Object<'_>) -> bool {
        self.carrier.id_in(jvm, thread).is_some() && !is_set(jvm, &self.carrier, thread)
    }

    pub fn has_scope(&self, jvm: Jvm<'_>, thread: Object<'_>) -> bool {
        is_set(jvm, &self.innermost_scope, thread)
    }

    /// Visits the sets that belong to no thread.
    pub fn for_each_shared(&self, jvm: Jvm<'_>, visit: &mut Visit<'_>) {
        let _ = jvm.local_frame(|jvm| {
            self.root.iter().filter_map(|root| self.open(jvm, root.object())).for_each(|set| visit(jvm, set));
            let mut visit_referent = |jvm: Jvm<'_>, reference: Object<'_>| {
                self.referent(jvm, reference)
                    .and_then(|it| self.threads(jvm, it))
                    .into_iter()
                    .for_each(|set| visit(jvm, set));
            };
            if let Some(registry) = self.open(jvm, self.registry.object()) {
                registry.for_each_bin(jvm, 0, 1, |jvm, bin| {
                    registry.for_each_key(jvm, bin, &mut visit_referent);
                    Continue(())
                });
            }
        });
    }

    /// Visits the sets of the structured task scopes that a thread has open.
    pub fn for_each_scope(&self, jvm: Jvm<'_>, owner: Object<'_>, visit: &mut Visit<'_>) {
        let _ = jvm.local_frame(|jvm| {
            if let Some(innermost) = self.innermost_scope.get(jvm, owner) {
                self.outer_scope.follow(jvm, innermost, |jvm, scope| {
                    self.threads(jvm, scope).into_iter().for_each(|set| visit(jvm, set));
                });
            }
        });
    }

    fn referent<'frame>(&self, jvm: Jvm<'frame>, reference: Object<'_>) -> Option<Object<'frame>> {
        jvm.is_instance(reference, self.reference_class.object()).then_some(())?;
        let (method, unused) = (self.referent.into_raw(), jvalue { j: 0 });
        // SAFETY: it is a method of this object that takes nothing, and gives null or a local reference.
        unsafe {
            Object::from_raw(checked!(jvm, CallObjectMethodA, reference.raw(), method, &raw const unused)?)
        }
    }

    fn threads<'a>(&'a self, jvm: Jvm<'a>, container: Object<'_>) -> Option<ThreadSet<'a>> {
        let of_flock = || self.flock_threads.get(jvm, self.flock.get(jvm, container)?);
        let set = match self.pool_threads.id_in(jvm, container) {
            Some(_) => self.pool_threads.get(jvm, container),
            None => self.executor_threads.get(jvm, container).or_else(of_flock),
        };
        self.open(jvm, set?)
    }

    /// `None` if it has never had a member.
    fn open<'a>(&'a self, jvm: Jvm<'a>, set: Object<'_>) -> Option<ThreadSet<'a>> {
        let map = self.map.get(jvm, set)?;
        Some(ThreadSet { containers: self, map, table: self.table.get(jvm, map)? })
    }
}

fn is_set(jvm: Jvm<'_>, field: &Field, object: Object<'_>) -> bool {
    jvm.local_frame(|jvm| field.get(jvm, object).is_some()).unwrap_or(false)
}

impl ThreadSet<'_> {
    pub fn count(self, jvm: Jvm<'_>) -> u64 {
        // SAFETY: the map has the field `table`, so this is a method of its class.
        unsafe { jvm.call_long(self.map, self.containers.mapping_count.into_raw()) }.unwrap_or(0) as u64
    }

    /// So many at random, or all if there are fewer.
    pub fn choose(self, jvm: Jvm<'_>, count: usize) -> Vec<Global> {
        let mut threads = Vec::new();
        if count > 0 {
            // Whole bins are taken, since the older threads come first in each.
            self.for_each_bin(jvm, fastrand::u32(..), fastrand::u32(..) | 1, |jvm, bin| {
                self.for_each_key(jvm, bin, &mut |jvm, thread| threads.extend(jvm.global(thread)));
                if threads.len() < count { Continue(()) } else { Break(()) }
            });
        }
        fastrand::shuffle(&mut threads);
        threads.truncate(count);
        threads
    }

    /// An odd `stride` reaches each bin once.
    fn for_each_bin(
        self,
        jvm: Jvm<'_>,
        start: u32,
        stride: u32,
        mut visit: impl FnMut(Jvm<'_>, Object<'_>) -> ControlFlow<()>,
    ) {
        let (env, table) = (jvm.raw_env(), self.table.raw());
        // SAFETY: by its field's descriptor, the table is an array of objects.
        let length = unsafe { jni!(env, GetArrayLength, table) } as u32;
        let _ = (0..length).try_for_each(|step| {
            let index = start.wrapping_add(step.wrapping_mul(stride)) % length;
            // SAFETY: the index is in the array, and the local reference cannot leave `visit`.
            unsafe {
                let Some(bin) = Object::from_raw(jni!(env, GetObjectArrayElement, table, index as i32))
                else {
                    return Continue(());
                };
                let flow = visit(jvm, bin);
                jni!(env, DeleteLocalRef, bin.raw());
                flow
            }
        });
    }

    /// A bin that is a tree or is being moved shows no keys. Which threads are in one is a matter of chance.
    fn for_each_key(self, jvm: Jvm<'_>, bin: Object<'_>, visit: &mut dyn FnMut(Jvm<'_>, Object<'_>)) {
        let Containers { key, next, .. } = self.containers;
        next.follow(jvm, bin, |jvm, node| key.get(jvm, node).into_iter().for_each(|key| visit(jvm, key)));
    }
}
