//! The measures, each described once. Code that records, adds up, draws or exports loops over these.

/// What the weight of a row counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Each stands for the interval of its section, in nanoseconds.
    Samples,
    /// Where they are estimated, the interval is the mean number between two samples.
    Bytes,
    Nanoseconds,
}

#[derive(Debug)]
pub struct Description {
    /// In files, after `--metric`, and in the page's URL.
    pub name: &'static str,
    pub title: &'static str,
    /// What the weights add up to, within a sentence.
    pub quantity: &'static str,
    /// How to read the figures, as the start of a sentence.
    pub meaning: &'static str,
    /// The agent's option that records it.
    pub option: &'static str,
    pub unit: Unit,
    /// What the count of a row counts, in the singular.
    pub event: &'static str,
    /// pprof's names for the count and the weight, which are Go's where it has any.
    pub sample_types: [&'static str; 2],
    /// A row is a class at a stack, and not a stack alone.
    pub has_class: bool,
    /// It falls as well as rises, so its figure for a stretch of time is that at the end.
    pub is_level: bool,
    /// With these the report lists its rows by place, as a table and under the JSON key `name`. Without them it
    /// needs code of its own there.
    pub columns: Option<Columns>,
}

/// The headings of a table of places.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    pub title: &'static str,
    pub weight: &'static str,
    pub count: &'static str,
    pub class: &'static str,
    pub place: &'static str,
    /// If threads are told apart.
    pub thread: Option<&'static str>,
}

macro_rules! measures {
    ($($variant:ident $description:tt)*) => {
        /// One way to weigh stacks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Measure {
            $($variant,)*
        }

        impl Measure {
            /// In the order in which they are shown.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            pub const fn description(self) -> &'static Description {
                match self {
                    $(Self::$variant => &Description $description,)*
                }
            }
        }
    };
}

measures! {
    Cpu {
        name: "cpu",
        title: "CPU",
        quantity: "CPU time",
        meaning: "CPU time",
        option: "cpu=samples",
        unit: Unit::Samples,
        event: "sample",
        sample_types: ["samples", "cpu"],
        has_class: false,
        is_level: false,
        columns: None,
    }
    Wall {
        name: "wall",
        title: "Wall",
        quantity: "wall time",
        meaning: "Elapsed time of each thread, running or waiting",
        option: "cpu=wall",
        unit: Unit::Samples,
        event: "sample",
        sample_types: ["wall_samples", "wall"],
        has_class: false,
        is_level: false,
        columns: None,
    }
    Allocated {
        name: "allocated",
        title: "Allocated",
        quantity: "allocated bytes",
        meaning: "All objects allocated",
        option: "heap=sites",
        unit: Unit::Bytes,
        event: "object",
        sample_types: ["alloc_objects", "alloc_space"],
        has_class: true,
        is_level: false,
        columns: None,
    }
    Live {
        name: "live",
        title: "Live",
        quantity: "live bytes",
        meaning: "Objects in the heap at the end",
        option: "heap=sites",
        unit: Unit::Bytes,
        event: "object",
        sample_types: ["inuse_objects", "inuse_space"],
        has_class: true,
        is_level: true,
        columns: None,
    }
    Native {
        name: "native",
        title: "Native",
        quantity: "live native bytes",
        meaning: "Native memory that was allocated and not freed, at the end",
        option: "heap=native",
        unit: Unit::Bytes,
        event: "block",
        sample_types: ["native_inuse_objects", "native_inuse_space"],
        has_class: true,
        is_level: true,
        columns: Some(Columns {
            title: "Native sites by live bytes",
            weight: "live",
            count: "blocks",
            class: "kind",
            place: "allocated at",
            thread: None,
        }),
    }
    NativeAllocated {
        name: "native_allocated",
        title: "Native allocated",
        quantity: "allocated native bytes",
        meaning: "All native memory allocated",
        option: "heap=native",
        unit: Unit::Bytes,
        event: "block",
        sample_types: ["native_alloc_objects", "native_alloc_space"],
        has_class: true,
        is_level: false,
        columns: Some(Columns {
            title: "Native sites by allocated bytes",
            weight: "allocated",
            count: "blocks",
            class: "kind",
            place: "allocated at",
            thread: None,
        }),
    }
    Locks {
        name: "locks",
        title: "Locks",
        quantity: "time blocked",
        meaning: "Time spent waiting to enter a contended lock",
        option: "monitor=y",
        unit: Unit::Nanoseconds,
        event: "wait",
        sample_types: ["contentions", "delay"],
        has_class: true,
        is_level: false,
        columns: Some(Columns {
            title: "Locks by time blocked",
            weight: "blocked",
            count: "times",
            class: "lock",
            place: "waited for at",
            thread: None,
        }),
    }
    Holders {
        name: "holders",
        title: "Holders",
        quantity: "time that others waited",
        meaning: "Time that threads waited for a lock, under the stack that held it",
        option: "monitor=y",
        unit: Unit::Nanoseconds,
        event: "sample",
        sample_types: ["holder_samples", "delay_caused"],
        has_class: true,
        is_level: false,
        columns: Some(Columns {
            title: "Holders by time that others waited",
            weight: "waited",
            count: "samples",
            class: "lock",
            place: "held at",
            thread: Some("thread"),
        }),
    }
    Calls {
        name: "times",
        title: "Calls",
        quantity: "call time",
        meaning: "Time in instrumented methods, with every call counted",
        option: "cpu=times",
        unit: Unit::Nanoseconds,
        event: "call",
        sample_types: ["calls", "time"],
        has_class: false,
        is_level: false,
        columns: None,
    }
}

impl Measure {
    pub const COUNT: usize = Self::ALL.len();

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|measure| measure.name() == name)
    }

    /// Its weights are samples of a clock, which hprof keeps in CPU samples sections.
    pub fn is_samples(self) -> bool {
        self.description().unit == Unit::Samples
    }
}

/// The class of a row of [`Measure::Native`] or [`Measure::NativeAllocated`]: how the memory was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NativeKind {
    Malloc,
    New,
    Mmap,
}

impl NativeKind {
    pub const ALL: [Self; 3] = [Self::Malloc, Self::New, Self::Mmap];

    pub fn name(self) -> &'static str {
        match self {
            Self::Malloc => "malloc",
            Self::New => "new",
            Self::Mmap => "mmap",
        }
    }
}

/// What a level counts as live, from the weakest claim to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    /// Not yet collected, so garbage is included. The original agent counts this way.
    Uncollected,
    /// Objects that survived the last collection. Newer objects are left out.
    LastGc,
    /// Reachable when the figures were written.
    Reachable,
}

impl Liveness {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uncollected => "uncollected",
            Self::LastGc => "last_gc",
            Self::Reachable => "reachable",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Uncollected, Self::LastGc, Self::Reachable].into_iter().find(|it| it.name() == name)
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Uncollected => "not yet collected, which may include garbage",
            Self::LastGc => "survivors of the last collection; newer objects are left out",
            Self::Reachable => "reachable when the profile was written",
        }
    }
}
