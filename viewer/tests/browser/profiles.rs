//! Profiles whose figures the browser's tests know.

use hprofrs_analysis::{Aggregate, Collection, Detail, GroupBy, Selection};
use hprofrs_model::notes::Note;
use hprofrs_model::{
    Enforcer, Fact, Frame, Gauge, Limits, Line, Measure, MemoryLimit, Method, Moment, Part, Profile, Run,
    Section, SectionHead, Site, Span, Thread, Trace, TraceId, Values,
};

const START_MS: u64 = 1_772_366_400_000;
const MIB: u64 = 1 << 20;

fn span_of(second: u64) -> Span {
    Span { start_ms: START_MS + second * 1000, end_ms: START_MS + (second + 1) * 1000 }
}

#[derive(Default)]
pub struct Builder(Profile);

impl Builder {
    pub fn begin_run(&mut self, facts: &[(Fact, &str)]) {
        let facts =
            facts.iter().chain(&[(Fact::Agent, "1.0")]).map(|&(fact, value)| (fact, value.to_owned()));
        self.0.runs.push(Run { facts: facts.collect(), ..Default::default() });
    }

    fn run(&mut self) -> &mut Run {
        self.0.runs.last_mut().unwrap()
    }

    /// `stack` is like `a.B.main:3;a.B.run`, outermost first.
    fn trace(&mut self, thread: &str, stack: &str) -> TraceId {
        let symbols = &mut self.0.symbols;
        let frames: Vec<_> = (stack.rsplit(';').filter(|frame| !frame.is_empty()))
            .map(|frame| {
                let (name, line) = frame.split_once(':').map_or((frame, Line::Unknown), |(name, line)| {
                    (name, Line::Number(line.parse().unwrap()))
                });
                let (class, name) = name.rsplit_once('.').unwrap();
                let [class, name, descriptor, file] =
                    [class, name, "", "App.java"].map(|text| symbols.intern_name(text));
                let method =
                    symbols.intern_method(Method { class, name, descriptor, source_file: Some(file) });
                symbols.intern_frame(Frame { method, line })
            })
            .collect();
        let name = symbols.intern_name(thread);
        let thread = symbols.add_thread(Thread { name, group: None, parent_group: None, ended: false });
        symbols.intern_trace(&frames, Some(thread))
    }

    /// One second of a measure that is not samples. A row is a class, a stack, a weight and a count.
    pub fn slice(
        &mut self,
        measure: Measure,
        second: u64,
        rows: &[(Option<&str>, &str, u64, u64)],
    ) -> &mut Section {
        let mut section =
            Section::new(SectionHead { span: Some(span_of(second)), ..SectionHead::new(measure) });
        for &(class, stack, weight, count) in rows {
            let class = class.map(|class| self.0.symbols.intern_name(class));
            section.rows.add(Site { class, trace: self.trace("main", stack) }, Values::new(weight, count));
        }
        self.run().sections.push(section);
        self.run().sections.last_mut().unwrap()
    }

    /// One second of samples, taken every 10 ms. A row is a thread, a stack and a count.
    pub fn second(&mut self, clock: Measure, second: u64, rows: &[(&str, &str, u64)]) {
        let span = span_of(second);
        let head = SectionHead { interval: Some(10_000_000), span: Some(span), ..SectionHead::new(clock) };
        let rows = rows
            .iter()
            .map(|&(thread, stack, count)| (self.trace(thread, stack), Values::samples(count)))
            .collect();
        self.run().sections.push(Section { rows, ..Section::new(head) });
        if clock == Measure::Cpu {
            self.run().gauges.push(Gauge {
                span,
                resident_bytes: Some((100 + second) * MIB),
                heap_used_bytes: Some(40 * MIB),
                gc_pause_us: Some(50_000),
                cpu_us: Some(1_000_000),
                ..Gauge::default()
            });
        }
    }

    pub fn add_up(self, group_by: Option<GroupBy>) -> Aggregate {
        let mut collection = Collection::new(
            Selection { group_by: Vec::from_iter(group_by), ..Default::default() },
            Vec::new(),
        );
        collection.add(self.0, "test").unwrap();
        collection.aggregate(Detail::Timeline).unwrap()
    }
}

/// Two tenants, one of which has markup for a name, and work for neither.
pub fn labelled() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    profile.second(Measure::Cpu, 0, &[("main", "a.App.main;a.App.idle", 10)]);
    for (labels, stack, count) in [
        (&[("tenant", "a")][..], "a.App.main;a.App.browse", 20),
        (&[("tenant", "a"), ("step", "pay")], "a.App.main;a.App.pay", 30),
        (&[("tenant", "<b>,:%"), ("step", "pay")], "a.App.main;a.App.pay", 40),
    ] {
        let (plain, symbols) = (profile.trace("main", stack), &mut profile.0.symbols);
        let trace = Trace { labels: symbols.intern_labels(labels.iter().copied()), ..symbols.trace(plain) };
        let trace = symbols.intern_trace_of(trace);
        profile.run().sections[0].rows.add(trace, Values::samples(count));
    }
    profile.add_up(None)
}

/// One thread that computes for a quarter of the time.
pub fn waiting() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    let rows = [
        ("main", "a.App.main;a.App.work", 25),
        ("main", "a.App.main;a.App.nap;<waiting>.sleep", 45),
        ("main", "a.App.main;a.App.load;<waiting>.native", 30),
    ];
    profile.second(Measure::Wall, 0, &rows);
    profile.add_up(None)
}

/// 1,000 CPU samples in two seconds, with libraries and recursion. Its wall samples were taken at safepoints.
pub fn with_libraries() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[(Fact::Sampler, "signal")]);
    let from_main = |rest| format!("com.shop.Main.main:3;com.shop.Cart.{rest}");
    let clean = from_main("clean:7;java.lang.String.replaceAll;java.util.regex.Pattern.compile");
    let load = from_main("load:9;org.parser.Json.read");
    profile.second(
        Measure::Cpu,
        0,
        &[("main", &clean, 300), ("main", &load, 100), ("JIT", "<jvm>.JIT", 400)],
    );
    let (outer, inner) = (from_main("walk:20"), from_main("walk:21;com.shop.Cart.walk:20"));
    let library = from_main("walk:21;com.shop.Cart.walk:22;scala.List.map");
    profile.second(Measure::Cpu, 1, &[("main", &outer, 30), ("main", &inner, 120), ("pool", &library, 50)]);
    let wait = from_main("load:10;<waiting>.native");
    profile.second(Measure::Wall, 0, &[("main", &outer, 100), ("pool", &wait, 200)]);
    profile.run().sections[2].head.span = Some(span_of(0).union(span_of(1)));
    profile.add_up(None)
}

/// A program that sleeps, so nearly all of its CPU time is the JVM's.
pub fn idle() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    profile.second(Measure::Cpu, 0, &[("JIT", "<jvm>.JIT", 40), ("main", "a.App.main", 2)]);
    profile.second(Measure::Wall, 0, &[("main", "a.App.main;<waiting>.sleep", 100)]);
    profile.add_up(None)
}

/// 1,000 CPU samples in ten seconds, of which the first two are warm-up, and every other measure.
pub fn known() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[
        (Fact::Main, "a.App"),
        (Fact::Jvm, "Test VM 21"),
        (Fact::Started, &START_MS.to_string()),
        (Fact::Ended, "exit"),
    ]);
    for second in 0..10 {
        let mut rows = vec![
            ("worker", "java.lang.Thread.run;a.App.fib:50;a.App.fib:50;a.App.hash:40", 11),
            ("worker", "<lost>.short_thread", 4),
            ("GC", "<jvm>.GC", 5),
        ];
        if second < 2 {
            rows.push(("main", "a.App.main:10;a.App.warmUp:20;java.lang.ClassLoader.loadClass", 100));
        } else {
            rows.push(("main", "a.App.main:11;a.App.work:30;a.App.hash:40", 50));
            rows.push(("main", "a.App.main:11;a.App.work:31;a.App.hash:41", 25));
        }
        profile.second(Measure::Cpu, second, &rows);
        profile.second(Measure::Wall, second, &[("main", "a.App.main:12;java.lang.Thread.sleep", 30)]);
    }
    let (warm_up, work) = ("a.App.main:10;a.App.warmUp:20", "a.App.main:11;a.App.work:30");
    let (strings, ints) = (Some("java.lang.String"), Some("int[]"));
    profile.slice(Measure::Allocated, 1, &[(strings, warm_up, 2 << 30, 70)]);
    profile.slice(Measure::Allocated, 4, &[(ints, work, 6 << 30, 300)]);
    profile.slice(Measure::Live, 0, &[(strings, warm_up, 2 * MIB, 2048)]);
    let collection = profile.slice(Measure::Live, 4, &[(strings, warm_up, 3 * MIB / 2, 1536)]);
    collection.freed = std::mem::take(&mut collection.rows);
    for (second, millis, waits, calls) in [(1, 10, 2, 1), (4, 30, 7, 2)] {
        profile.slice(
            Measure::Locks,
            second,
            &[(Some("a.Gate"), "a.App.main:11;a.App.work:32", millis * 1_000_000, waits)],
        );
        profile.slice(Measure::Calls, second, &[(None, work, calls * 4_000_000, calls)]);
    }
    let run = profile.run();
    run.losses.insert("allocation".into(), 17);
    run.warnings.push("the disk was full for a while".into());
    profile.add_up(None)
}

/// Four maps of two seconds, a fifth that takes eight because of `a.Map.retry`, and a reducer that is killed.
pub fn job(group_by: Option<GroupBy>) -> Aggregate {
    let mut job = Builder::default();
    for map in 0..5 {
        job.begin_run(&[(Fact::Attempt, &format!("attempt_1_0001_m_00000{map}_0")), (Fact::Ended, "exit")]);
        for second in 0..if map == 3 { 8 } else { 2 } {
            let stack = if second < 2 { "a.Child.main;a.Map.parse" } else { "a.Child.main;a.Map.retry" };
            job.second(Measure::Cpu, second, &[("main", stack, 100)]);
            let parts = [(Part::Heap, 100 * MIB), (Part::Malloc, second * MIB)].into_iter().collect();
            let (time_ms, children_bytes) = (span_of(second).end_ms, Some(13 * MIB));
            job.run().gauges[second as usize].memory =
                Some(Moment { time_ms, parts, children_bytes, ..Moment::default() }.into());
        }
        let memory = Some(MemoryLimit { bytes: 160 * MIB, enforcer: Enforcer::Yarn });
        job.run().set_limits(Limits { memory, ..Limits::default() });
    }
    job.begin_run(&[(Fact::Attempt, "attempt_1_0001_r_000000_0"), (Fact::Host, "node7")]);
    for second in 8..12 {
        job.second(Measure::Cpu, second, &[("main", "a.Child.main;a.Reduce.sum", 100)]);
    }
    job.add_up(group_by)
}

/// Every name that a page shows tries to run a script, or to be taken for a slot of the template.
pub fn with_markup() -> Aggregate {
    const MARKUP: &str = "</script><img src=x onerror=alert(1)>{{data}}\u{1b}[31m\0é";
    let mut profile = Builder::default();
    for _ in 0..2 {
        profile.begin_run(&[(Fact::Main, MARKUP), (Fact::Task, MARKUP), (Fact::Host, MARKUP)]);
        profile.second(
            Measure::Cpu,
            0,
            &[(MARKUP, &format!("{MARKUP}.run"), 9), ("__proto__", "a.constructor", 1)],
        );
        profile.run().warnings.push(MARKUP.into());
        profile.run().labels.insert(MARKUP.into(), MARKUP.into());
        profile.run().losses.insert(MARKUP.into(), 1);
    }
    profile.add_up(None)
}

/// As the original agent writes it: no interval, no times, an empty stack, and rows dropped by `cutoff`.
pub fn untimed() -> Aggregate {
    let mut profile = Builder::default();
    profile.0.runs.push(Run::default());
    let mut section = Section::new(SectionHead::new(Measure::Cpu));
    for (stack, count) in [("a.App.main;a.App.work", 70), ("", 20)] {
        section.rows.add(profile.trace("main", stack), Values::samples(count));
    }
    section.rows.unlisted = Values::samples(10);
    profile.run().sections.push(section);
    profile.add_up(None)
}

/// Also has a stack that is far narrower than a pixel.
pub fn deep() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    profile.second(
        Measure::Cpu,
        0,
        &[
            ("main", &("a.App.recurse;".repeat(30_000) + "a.App.bottom"), 100_000),
            ("main", "a.App.rare;a.App.needle", 1),
            ("main", "a.App.other", 10_000),
        ],
    );
    profile.add_up(None)
}

/// `slower` grows, `faster` shrinks, `gone` goes, and a lambda is renumbered and moved but stays the same.
pub fn before_and_after() -> [Aggregate; 2] {
    [("1.0x00a0", 7, [1000, 600, 200]), ("2.0x00b8", 9, [2000, 200, 0])].map(
        |(lambda, line, [slower, faster, gone])| {
            let mut profile = Builder::default();
            profile.begin_run(&[(Fact::Ended, "exit")]);
            let rows = [
                ("main", "a.App.slower", slower),
                ("main", "a.App.faster", faster),
                ("main", "a.App.gone", gone),
                ("main", &format!("a.App$$Lambda${lambda}.run:{line}"), 800),
            ];
            profile.second(Measure::Cpu, 0, &rows);
            profile.add_up(None)
        },
    )
}

/// Spark in local mode. One query sorts a range, and another, whose name is markup, has no plan.
pub fn spark() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[(Fact::Application, "local-1"), (Fact::Executor, "driver")]);
    profile.second(Measure::Cpu, 0, &[("main", "a.App.main;java.lang.ClassLoader.loadClass", 100)]);
    profile.second(Measure::Wall, 0, &[]);
    for note in [
        "id:0 ms:900 description:sorting|depth:0 name:Sort stages:0 peak:1024|depth:1 name:Range stages:0 rows:5000",
        "id:1 ms:100 description:<b>,:%25",
    ] {
        let Some(Note::Query(query)) = Note::parse(&format!("hprofrs:query={note}")) else {
            panic!("{note}")
        };
        profile.run().spark.queries.insert(query.id, query);
    }
    for (id, section, stack, count) in [
        ("0", 0, "a.SortExec.run;a.App.compare", 60),
        ("0", 0, "a.SortExec.run;a.RangeExec.next", 20),
        ("0", 1, "a.SortExec.run;a.App.spill;<waiting>.native", 10),
        ("0", 1, "a.SortExec.run;a.App.compare", 60),
        ("1", 0, "a.App.other", 20),
    ] {
        let (plain, symbols) = (profile.trace("worker", stack), &mut profile.0.symbols);
        let labels = symbols.intern_labels([("spark.query", id), ("spark.stage", id)]);
        let trace = symbols.intern_trace_of(Trace { labels, ..symbols.trace(plain) });
        profile.run().sections[section].rows.add(trace, Values::samples(count));
    }
    profile.add_up(None)
}
