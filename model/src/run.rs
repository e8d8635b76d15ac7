//! Everything recorded about one JVM.

use std::collections::BTreeMap;

use crate::timeline::coarsen;
use crate::{
    Deadlock, Enforcer, Gauge, Limits, Measure, MemoryLimit, Moment, MonitorDump, Section, SectionHead,
    Sites, Span, WaitEvent,
};

macro_rules! facts {
    ($($(#[$doc:meta])* $variant:ident = $key:literal,)*) => {
        /// A single-valued fact about a run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Fact {
            $($(#[$doc])* $variant,)*
        }

        impl Fact {
            /// The key under which files store it.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            pub fn from_key(key: &str) -> Option<Self> {
                match key {
                    $($key => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

facts! {
    /// The version of hprofrs that recorded the run.
    Agent = "agent",
    /// The other tool that recorded it, or the format if that does not tell.
    Recorder = "recorder",
    /// The run was found in a folder, in a file that tools make from recordings. No file has this.
    Derived = "derived",
    /// The JVM's name and version.
    Jvm = "jvm",
    Host = "host",
    Pid = "pid",
    /// The main class or jar, without arguments.
    Main = "main",
    /// When profiling began, in milliseconds since 1970 UTC.
    Started = "started",
    /// `signal` or `jvmti`.
    Sampler = "sampler",
    /// The same for the running stacks of `cpu=wall`.
    WallSampler = "wall_sampler",
    /// `late` if HotSpot had compiled code before it was told to note the origin of every instruction.
    DebugInfo = "debug_info",
    /// The most frames kept of a stack.
    Depth = "depth",
    /// In bytes. This and the next four are read through [`Run::limits`].
    MemoryLimit = "memory_limit",
    LimitedBy = "limited_by",
    MaxHeap = "max_heap",
    MaxDirect = "max_direct",
    CpuQuota = "cpu_quota",
    /// Whose `malloc` the process uses: `glibc`, `jemalloc`, `tcmalloc`, or the file name of another library.
    Allocator = "allocator",
    /// The YARN container id.
    Container = "container",
    /// The MapReduce task attempt id.
    Attempt = "attempt",
    /// The Spark executor id.
    Executor = "executor",
    /// The id of the Spark or YARN application.
    Application = "application",
    /// The name under which `merge` filed a run that had no other.
    Task = "task",
    /// With `rotate=`: when the JVM's first file was begun, in milliseconds since 1970 UTC.
    Series = "series",
    /// [`Self::Series`] as a merged file spells it, which must not pass for the file of one period.
    PeriodOf = "period_of",
    /// The run was unfinished when it was read, and its JVM still ran: `y`, `maybe` where there are signs of
    /// that, `unknown` where a pipe gives none either way, or `cut` where the rest of the profile is missing.
    Running = "running",
    /// The agent had recorded nothing when it wrote the file, so a later JVM need not keep it.
    Empty = "empty",
    /// What the first OutOfMemoryError lacked: `heap`, `metaspace`, `threads` or `other`. Only heap modes see it.
    OutOfMemory = "out_of_memory",
    /// The signal at which the JVM shut down in good order, such as `SIGTERM`.
    Signal = "signal",
    /// Why the agent finished the file: `exit`, `stopped`, `rotated`, or `oom` for the file of a dump taken at an
    /// OutOfMemoryError and `dump` for one taken on request. Absent if the JVM was killed or still runs.
    Ended = "ended",
}

pub fn spark_argument<'a>(command: &'a str, name: &str) -> Option<&'a str> {
    command.strip_prefix("org.apache.spark.")?.split(' ').skip_while(|&word| word != name).nth(1)
}

impl Fact {
    /// A JVM's place in a job, from its main class and arguments. Nothing else may be taken from those.
    pub fn of_command(command: &str) -> impl Iterator<Item = (Self, &str)> {
        let task = command.strip_prefix("org.apache.hadoop.mapred.YarnChild ").unwrap_or_default();
        let attempt = task.split(' ').find(|word| word.starts_with("attempt_"));
        let spark = |name| spark_argument(command, name);
        let facts = [
            (Self::Attempt, attempt),
            (Self::Executor, spark("--executor-id")),
            (Self::Application, spark("--app-id")),
        ];
        facts.into_iter().filter_map(|(fact, value)| Some((fact, value?)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    /// Random, and the same in every file of the run. Other writers record none.
    pub id: Option<String>,
    /// Of two copies of a run, the one with the higher number is the later.
    pub sequence: u64,
    pub facts: BTreeMap<Fact, String>,
    pub labels: BTreeMap<String, String>,
    /// What the agent could not do, for whoever reads the profile.
    pub warnings: Vec<String>,
    /// Events dropped, by kind. Lost CPU samples are `<lost>` frames instead.
    pub losses: BTreeMap<String, u64>,
    /// In order of time within each measure.
    pub sections: Vec<Section>,
    pub gauges: Vec<Gauge>,
    pub deadlocks: Vec<Deadlock>,
    /// Only a driver has any.
    pub spark: crate::spark::Notes,
    /// These two wait for the next dump in text. No reader fills them.
    pub waits: Vec<WaitEvent>,
    pub monitors: Option<MonitorDump>,
}

impl Run {
    pub fn fact(&self, fact: Fact) -> Option<&str> {
        self.facts.get(&fact).map(String::as_str)
    }

    pub fn is_imported(&self) -> bool {
        self.fact(Fact::Recorder).is_some()
    }

    /// Its recorder did not get to finish the file. That of the original agent cannot tell.
    pub fn is_unfinished(&self) -> bool {
        (self.fact(Fact::Agent).is_some() || self.is_imported()) && self.fact(Fact::Ended).is_none()
    }

    pub fn sections_of(&self, measure: Measure) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.head.measure == measure)
    }

    /// All the sections of a measure in one, which is empty if there are none.
    pub fn whole(&self, measure: Measure) -> Section {
        let mut sections = self.sections_of(measure);
        let mut whole = sections.next().cloned().unwrap_or(Section::new(SectionHead::new(measure)));
        sections.for_each(|section| whole.absorb(section));
        whole.settle();
        whole
    }

    /// `None` if allocations were not recorded.
    pub fn sites(&self) -> Option<Sites> {
        self.sections_of(Measure::Allocated).next()?;
        Some(Sites::of(&self.whole(Measure::Allocated), &self.whole(Measure::Live)))
    }

    /// From the first recorded moment to the last.
    pub fn span(&self) -> Option<Span> {
        let sections = self.sections.iter().filter_map(|section| section.head.span);
        sections.chain(self.gauges.iter().map(|gauge| gauge.span)).reduce(Span::union)
    }

    /// In order of time. Each time slice keeps the moment at which it used most, and the run always keeps its last.
    pub fn moments(&self) -> impl DoubleEndedIterator<Item = &Moment> + Clone {
        self.gauges.iter().filter_map(|gauge| gauge.memory.as_deref())
    }

    pub fn limits(&self) -> Limits {
        let number = |fact| self.fact(fact)?.parse::<u64>().ok().filter(|&number| number > 0);
        let enforcer = Enforcer::ALL.into_iter().find(|it| self.fact(Fact::LimitedBy) == Some(it.key()));
        Limits {
            memory: number(Fact::MemoryLimit)
                .zip(enforcer)
                .map(|(bytes, enforcer)| MemoryLimit { bytes, enforcer }),
            heap_bytes: number(Fact::MaxHeap),
            direct_buffer_bytes: number(Fact::MaxDirect),
            cpu_millicores: number(Fact::CpuQuota),
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.facts.extend(limits.memory.map(|limit| (Fact::LimitedBy, limit.enforcer.key().to_owned())));
        for (fact, number) in [
            (Fact::MemoryLimit, limits.memory.map(|limit| limit.bytes)),
            (Fact::MaxHeap, limits.heap_bytes),
            (Fact::MaxDirect, limits.direct_buffer_bytes),
            (Fact::CpuQuota, limits.cpu_millicores),
        ] {
            // A journal cannot take a fact back, so a limit that was lifted becomes 0.
            if number.is_some() || self.facts.contains_key(&fact) {
                self.facts.insert(fact, number.unwrap_or(0).to_string());
            }
        }
    }

    /// When it began, in milliseconds since 1970 UTC; 0 if it does not say.
    pub fn start_ms(&self) -> u64 {
        let started = self.fact(Fact::Started).and_then(|time| time.parse().ok());
        started.or(self.span().map(|span| span.start_ms)).unwrap_or(0)
    }

    /// Merges neighbouring time slices until each measure has at most `slices`, but never across a dump.
    pub fn coarsen(&mut self, slices: usize) {
        let mut by_measure: [Vec<Section>; Measure::COUNT] = Default::default();
        self.sections.drain(..).for_each(|section| by_measure[section.head.measure as usize].push(section));
        for mut sections in by_measure {
            if sections.len() > slices {
                coarsen(&mut sections, slices);
                sections.iter_mut().for_each(Section::settle);
            }
            self.sections.append(&mut sections);
        }
        let last_moment = self.gauges.iter().rev().find_map(|gauge| gauge.memory.clone());
        coarsen(&mut self.gauges, slices);
        if let Some(gauge) = self.gauges.iter_mut().rfind(|gauge| gauge.memory.is_some()) {
            gauge.memory = last_moment;
        }
    }

    /// Lets so many of a measure's first sections merge, whatever dumps lay between them.
    pub fn forget_dumps(&mut self, measure: Measure, sections: usize) {
        let of_measure = self.sections.iter_mut().filter(|section| section.head.measure == measure);
        // A level may begin with what an earlier file left, which must not seem to have grown within a slice.
        let spared = usize::from(measure.description().is_level);
        of_measure
            .take(sections.saturating_sub(1))
            .skip(spared)
            .for_each(|section| section.head.ends_dump = false);
    }

    /// The sections up to each measure's last dump.
    pub fn dumped_sections(&self) -> Vec<Section> {
        let dumped = |measure| {
            let ends = self.sections_of(measure).zip(1..).filter(|(section, _)| section.head.ends_dump);
            self.sections_of(measure).take(ends.last().map_or(0, |(_, count)| count))
        };
        Measure::ALL.into_iter().flat_map(dumped).cloned().collect()
    }

    /// How many dumps divide its sections.
    pub fn dump_count(&self) -> usize {
        let dumps = |measure| self.sections_of(measure).filter(|section| section.head.ends_dump).count();
        Measure::ALL.into_iter().map(dumps).fold(0, usize::max)
    }

    /// For sections that a stream has been sent. Samples are dropped. Each other measure keeps its sum, which
    /// later dumps list, in one section that is never merged with the next.
    pub fn forget_slices(&mut self) {
        self.sections.retain(|section| !section.head.measure.is_samples());
        self.sections.iter_mut().for_each(|section| section.head.ends_dump = false);
        let gauges = std::mem::take(&mut self.gauges);
        self.coarsen(1);
        self.gauges = gauges;
        self.sections.iter_mut().for_each(|section| section.head.ends_dump = true);
    }

    /// An estimate of the heap memory that the sections hold.
    pub fn section_bytes(&self) -> usize {
        let rows = self.sections.iter().map(|section| section.rows.heap_bytes() + section.freed.heap_bytes());
        size_of_val(&*self.sections) + rows.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Part, Parts};

    #[test]
    fn task_ids_are_taken_only_from_hadoop_and_spark() {
        let facts = |command| Vec::from_iter(Fact::of_command(command));
        let child = "org.apache.hadoop.mapred.YarnChild 127.0.0.1 4000 attempt_1_0001_m_000002_0 7";
        assert_eq!(facts(child), [(Fact::Attempt, "attempt_1_0001_m_000002_0")]);
        let executor =
            "org.apache.spark.executor.CoarseGrainedExecutorBackend --driver-url x --executor-id 3 --cores 1";
        assert_eq!(facts(executor), [(Fact::Executor, "3")]);
        assert_eq!(facts("a.App attempt_secret --executor-id 3"), []);
    }

    fn second(n: u64, malloc: u64) -> Gauge {
        let span = Span { start_ms: n * 1000, end_ms: (n + 1) * 1000 };
        let parts = Parts::from_iter([(Part::Malloc, malloc)]);
        let memory = Some(Moment { time_ms: span.end_ms, parts, ..Moment::default() }.into());
        Gauge { span, memory, throttled_us: Some(1), ..Gauge::default() }
    }

    #[test]
    fn a_long_run_keeps_its_peak_its_last_moment_and_the_detail_before_that() {
        const DAY: u64 = 86_400;
        let mut run = Run::default();
        for n in 0..DAY {
            run.gauges.push(second(n, if n == 777 { 2 * DAY } else { DAY - n }));
            if run.gauges.len() > 70 {
                run.coarsen(60);
            }
        }
        run.coarsen(60);
        assert_eq!(run.gauges.iter().filter_map(|gauge| gauge.throttled_us).sum::<u64>(), DAY);
        let times = Vec::from_iter(run.moments().map(|moment| moment.time_ms / 1000));
        assert!(times.len() == 60 && times.is_sorted() && times.contains(&778), "{times:?}");
        assert!(times.iter().filter(|&&time| time > DAY - 60).count() >= 5, "{times:?}");
        assert!(run.gauges.iter().all(|gauge| gauge.span.millis() < DAY * 1000 / 15), "{times:?}");
        for slices in [60, 2, 1] {
            run.coarsen(slices);
            assert_eq!(run.moments().last(), second(DAY - 1, 1).memory.as_deref());
        }
    }

    #[test]
    fn limits_read_back_and_can_be_lifted() {
        let memory = Some(MemoryLimit { bytes: 1 << 31, enforcer: Enforcer::Yarn });
        let limits =
            Limits { memory, heap_bytes: Some(5), direct_buffer_bytes: None, cpu_millicores: Some(1500) };
        let mut run = Run::default();
        for limits in [Limits::default(), limits, Limits::default()] {
            run.set_limits(limits);
            assert_eq!(run.limits(), limits);
        }
    }
}
