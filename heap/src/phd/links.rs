//! What the JVM's own links are, in a dump whose references have no names.

use foldhash::{HashMap, HashSet};
use hprofrs_model::Map;

use super::census::Class;
use super::records::{Body, Record};
use crate::objects::REFERENCE_CLASS;

/// OpenJ9 has an object for the bootstrap loader, where HotSpot has null.
const BOOT_LOADERS: [&str; 2] =
    ["jdk.internal.loader.ClassLoaders$BootClassLoader", "com.ibm.oti.vm.BootstrapClassLoader"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Loader,
    BootLoader,
    Queue,
    ThreadLocal,
    Reference,
    SoftReference,
    ThreadLocalEntry,
}

/// A subclass has the role of its nearest ancestor here.
const ROLES: [(&str, Role); 8] = [
    ("java.lang.ClassLoader", Role::Loader),
    (BOOT_LOADERS[0], Role::BootLoader),
    (BOOT_LOADERS[1], Role::BootLoader),
    ("java.lang.ref.ReferenceQueue", Role::Queue),
    ("java.lang.ThreadLocal", Role::ThreadLocal),
    (REFERENCE_CLASS, Role::Reference),
    ("java.lang.ref.SoftReference", Role::SoftReference),
    ("java.lang.ThreadLocal$ThreadLocalMap$Entry", Role::ThreadLocalEntry),
];

#[derive(Default)]
pub(super) struct Links {
    /// By class.
    roles: HashMap<u64, Role>,
    /// The loaders, queues and thread-locals, by address.
    landmarks: HashMap<u64, Role>,
    /// Each class's first reference, which is to its loader if it is to any.
    first_references: HashMap<u64, u64>,
    /// By loader, but for the bootstrap loader.
    pub classes_of: HashMap<u64, Vec<u64>>,
    pub soft_referents: HashSet<u64>,
}

impl Links {
    pub fn new(classes: &Map<u64, Class>) -> Self {
        let mut subclasses: HashMap<u64, Vec<u64>> = HashMap::default();
        classes.iter().for_each(|(&id, class)| subclasses.entry(class.superclass).or_default().push(id));
        let named = |id: u64| ROLES.iter().find(|(name, _)| *name == classes[&id].name).map(|entry| entry.1);
        let mut pending: Vec<_> = classes.keys().filter_map(|&id| Some((id, named(id)?))).collect();
        let mut roles = HashMap::default();
        while let Some((id, role)) = pending.pop() {
            roles.insert(id, role);
            let below = subclasses.remove(&id).into_iter().flatten();
            pending.extend(below.map(|id| (id, named(id).unwrap_or(role))));
        }
        Self { roles, ..Self::default() }
    }

    /// Is shown every record, with its first reference.
    #[inline]
    pub fn note(&mut self, record: &Record, first: Option<u64>) {
        match record.body {
            Body::Instance { class } => match self.roles.get(&class) {
                Some(Role::SoftReference) => self.soft_referents.extend(first),
                None | Some(Role::Reference | Role::ThreadLocalEntry) => {}
                Some(&role) => _ = self.landmarks.insert(record.address, role),
            },
            Body::Class { .. } => self.first_references.extend(first.map(|first| (record.address, first))),
            Body::Array { .. } => {}
        }
    }

    pub fn finish(&mut self, classes: &Map<u64, Class>) {
        for &class in classes.keys() {
            if let loader @ 1.. = self.loader_of(class) {
                self.classes_of.entry(loader).or_default().push(class);
            }
        }
    }

    /// 0 for the bootstrap loader, and in old dumps, which do not say.
    pub fn loader_of(&self, class: u64) -> u64 {
        let first = self.first_references.get(&class).copied();
        first.filter(|first| self.landmarks.get(first) == Some(&Role::Loader)).unwrap_or(0)
    }

    pub fn is_loader(&self, address: u64) -> bool {
        matches!(self.landmarks.get(&address), Some(Role::Loader | Role::BootLoader))
    }

    /// A `Reference` has its referent first. Nulls are left out, so in a cleared one the queue comes first, or in
    /// a thread-local's entry the value.
    #[inline]
    pub fn is_referent(&self, class: u64, first: u64) -> bool {
        match self.roles.get(&class) {
            Some(Role::Reference | Role::SoftReference) => self.landmarks.get(&first) != Some(&Role::Queue),
            Some(Role::ThreadLocalEntry) => self.landmarks.get(&first) == Some(&Role::ThreadLocal),
            _ => false,
        }
    }
}
