//! Resident memory by cause, and the limits that a process runs under.

use std::ops::{Index, IndexMut};

macro_rules! parts {
    ($($variant:ident = $key:literal, $title:literal,)*) => {
        /// A cause of resident memory. No byte belongs to two.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Part {
            $(#[doc = $title] $variant,)*
        }

        impl Part {
            /// In the order in which files store them.
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$variant),*];

            /// Its key in JSON.
            pub fn key(self) -> &'static str {
                [$($key),*][self as usize]
            }

            /// What people are shown.
            pub fn title(self) -> &'static str {
                [$($title),*][self as usize]
            }
        }
    };
}

parts! {
    Heap = "heap", "Java heap",
    Metaspace = "metaspace", "Metaspace",
    Code = "code", "compiled code",
    Stacks = "stacks", "thread stacks",
    DirectBuffers = "direct_buffers", "direct buffers",
    Jvm = "jvm", "the JVM's own",
    Malloc = "malloc", "malloc in use",
    MallocRetained = "malloc_retained", "malloc retained",
    Files = "files", "mapped files",
    Agent = "agent", "hprofrs",
    Other = "other", "unexplained",
}

/// Resident bytes by [`Part`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts(pub [u64; Part::ALL.len()]);

impl Parts {
    pub fn iter(&self) -> impl Iterator<Item = (Part, u64)> + use<> {
        Part::ALL.into_iter().zip(self.0)
    }

    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

impl FromIterator<(Part, u64)> for Parts {
    fn from_iter<I: IntoIterator<Item = (Part, u64)>>(given: I) -> Self {
        let mut parts = Self::default();
        given.into_iter().for_each(|(part, bytes)| parts[part] = parts[part].saturating_add(bytes));
        parts
    }
}

impl Index<Part> for Parts {
    type Output = u64;

    fn index(&self, part: Part) -> &u64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Parts {
    fn index_mut(&mut self, part: Part) -> &mut u64 {
        &mut self.0[part as usize]
    }
}

/// The memory of a process at one time. A figure is `None` where it could not be had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// In milliseconds since 1970 UTC.
    pub time_ms: u64,
    pub parts: Parts,
    /// Resident in the processes that this one started, and in theirs.
    pub children_bytes: Option<u64>,
    /// What else counts against the limit: other processes of the container, the kernel's memory, files in a tmpfs.
    pub rest_bytes: Option<u64>,
    /// All that counts against the limit, as its enforcer counts. It is not the sum of the other figures: a cgroup
    /// drops the pages of files before it kills, and YARN counts a page as often as it is mapped.
    pub charged_bytes: Option<u64>,
    /// The Java heap that was in use right after the latest collection, which may have been a young one.
    pub heap_after_gc_bytes: Option<u64>,
    /// Of the process, the JVM's own included.
    pub threads: Option<u32>,
    /// Loaded and not unloaded.
    pub classes: Option<u32>,
}

impl Moment {
    pub fn resident_bytes(&self) -> u64 {
        self.parts.total()
    }

    /// What to hold against [`Limits::memory`].
    pub fn used_bytes(&self) -> u64 {
        let beside = [self.children_bytes, self.rest_bytes].into_iter().flatten();
        self.charged_bytes.unwrap_or_else(|| beside.fold(self.resident_bytes(), u64::saturating_add))
    }
}

/// Who ends a process that exceeds its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Enforcer {
    CgroupV1,
    CgroupV2,
    Yarn,
    /// A job object of Windows.
    Job,
}

impl Enforcer {
    pub(crate) const ALL: [Self; 4] = [Self::CgroupV1, Self::CgroupV2, Self::Yarn, Self::Job];

    pub fn key(self) -> &'static str {
        ["cgroup_v1", "cgroup_v2", "yarn", "job"][self as usize]
    }

    /// Completes "the limit of ...".
    pub fn title(self) -> &'static str {
        ["its cgroup (v1)", "its cgroup (v2)", "its YARN container", "its job object"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit {
    pub bytes: u64,
    pub enforcer: Enforcer,
}

/// The latest limits of a run, which it keeps among its facts. Each is `None` if there is none, or none is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The lowest, if there are several.
    pub memory: Option<MemoryLimit>,
    pub heap_bytes: Option<u64>,
    pub direct_buffer_bytes: Option<u64>,
    /// The cgroup's quota, in thousandths of a core.
    pub cpu_millicores: Option<u64>,
}
