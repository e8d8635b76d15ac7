//! Dumps: on SIGQUIT, at the first OutOfMemoryError, at a rotation, and at the end.
//!
//! Each goes from cheap to dear, so that a kill in the middle loses least: the counts are made safe, then the live
//! figures refined, then the heap dumped. No lock of the resolver's is held while Java code runs, and every wait has
//! a deadline.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use hprofrs_options::Options;
use hprofrs_writer::DumpFile;
use parking_lot::{Mutex, MutexGuard};

use super::dumper::{Dumper, HEAP_PATIENCE};
use super::pipeline::{Pipeline, WRITE_PATIENCE};
use crate::context::Context;
use crate::jvmti::{Event, Jvm, Object, contain_panic};
use crate::writer::{Ending, Recorder};
use crate::{console, heap_dump};

/// How long a dump may stand still, most likely for a lock, before the thread that waits for it goes on.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
/// The same for a thread that is out of memory, which may well hold that lock itself.
const OOM_PATIENCE: Duration = Duration::from_secs(2);

pub struct Dumps {
    context: &'static Context,
    pipeline: &'static Pipeline,
    /// Started only for the heap's modes. The others run no Java code, and take none of the JVM's locks for long.
    pub dumper: Dumper,
    one_at_a_time: Mutex<()>,
    /// The session has ended, and only its last dump may still come.
    pub is_closed: AtomicBool,
    has_seen_oom: AtomicBool,
    /// A thread has thrown its OutOfMemoryError without waiting for the dump.
    is_oom_dump_late: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Request,
    OutOfMemory,
    End(Ending),
}

impl Dumps {
    pub fn new(context: &'static Context, pipeline: &'static Pipeline) -> Self {
        let (dumper, one_at_a_time, is_closed, has_seen_oom, is_oom_dump_late) = Default::default();
        Self { context, pipeline, dumper, one_at_a_time, is_closed, has_seen_oom, is_oom_dump_late }
    }

    /// While this is held no dump begins. `None` if one under way takes too long.
    pub fn exclude(&self) -> Option<MutexGuard<'_, ()>> {
        self.one_at_a_time.try_lock_for(WRITE_PATIENCE)
    }

    pub fn dump_on_request(&'static self, jvm: Jvm<'_>) {
        let dump = |jvm: Jvm<'_>| self.dump_while_running(jvm, Cause::Request);
        self.dumper.run(jvm, &self.pipeline.writer, LOCK_PATIENCE, dump);
    }

    /// Other threads that run out of memory meanwhile wait too. Thrown at once, their errors could unwind the
    /// frames that hold the leak.
    pub fn dump_at_first_oom(&'static self, jvm: Jvm<'_>) {
        let Dumps { dumper, has_seen_oom, is_oom_dump_late, .. } = self;
        let dump = |jvm: Jvm<'_>| {
            if !has_seen_oom.swap(true, Relaxed) {
                self.dump_while_running(jvm, Cause::OutOfMemory);
            }
        };
        if dumper.run(jvm, &self.pipeline.writer, OOM_PATIENCE, dump).is_none() {
            is_oom_dump_late.store(true, Relaxed);
        }
        jvm.jvmti.disable(Event::ResourceExhausted);
    }

    fn dump_while_running(&self, jvm: Jvm<'_>, cause: Cause) {
        let Some(_only_dump) = self.one_at_a_time.try_lock_for(HEAP_PATIENCE) else { return };
        if self.is_closed.load(Acquire) || !self.secure(jvm) {
            return;
        }
        self.refine(jvm, cause);
        let written = self
            .pipeline
            .writer
            .call(WRITE_PATIENCE, |recorder| recorder.dump().then(|| recorder.path().to_owned()));
        let beside = self.dump_heap(jvm, cause).and_then(|heap| {
            let is_late = self.is_oom_dump_late.load(Relaxed);
            self.pipeline
                .writer
                .call(HEAP_PATIENCE, move |recorder| place_beside(recorder, heap, cause, is_late))
                .flatten()
        });
        self.pipeline.sources.each(|source| source.after_dump());
        console::announce_dump(
            &self.context.options,
            &Vec::from_iter(written.flatten().into_iter().chain(beside)),
        );
    }

    /// Finishes the file and begins the next. It forces no collection and dumps no heap. The sources go on
    /// meanwhile, and what they queue belongs to the next file.
    pub fn rotate(&self, jvm: Jvm<'_>) {
        // A dump refers to the tables of the current file, so this period runs on into the next.
        let Some(_no_dump) = self.one_at_a_time.try_lock() else { return };
        self.pipeline.with_resolver(|resolver| {
            if !self.is_closed.load(Acquire) && !resolver.is_backed_up() {
                self.pipeline.round(jvm, resolver, true);
                self.pipeline.sources.each(|source| source.end_file(resolver));
                self.pipeline.sources.each(|source| source.begin_file(jvm));
                resolver.begin_file();
            }
        });
    }

    /// For a session that ends before it has recorded anything.
    pub fn close_unused_file(&self, ending: Ending) {
        self.pipeline.writer.call(WRITE_PATIENCE, move |recorder| recorder.finish(ending, None));
    }

    pub fn dump_at_end(&'static self, jvm: Jvm<'_>, ending: Ending) {
        contain_panic(|| self.finish(jvm, ending));
    }

    fn finish(&'static self, jvm: Jvm<'_>, ending: Ending) {
        let is_wanted = self.context.options.dump_on_exit || ending == Ending::Stopped;
        let has_answered = self.pipeline.with_resolver(|resolver| {
            self.pipeline.round(jvm, resolver, true);
            if is_wanted {
                self.pipeline.sources.each(|source| source.before_dump(jvm, resolver));
            }
            resolver.end_empty_pools();
        });
        if !has_answered || is_wanted && self.pipeline.writer.call(WRITE_PATIENCE, Recorder::secure).is_none()
        {
            return console::say("the output does not take writes, so the profile is left unfinished");
        }
        let dump = move |jvm: Jvm<'_>| {
            let _only_dump = self.one_at_a_time.try_lock_for(HEAP_PATIENCE);
            let Options { dump_on_exit, heap_dump, .. } = self.context.options;
            if !is_wanted {
                return None;
            }
            if dump_on_exit || heap_dump {
                self.refine(jvm, Cause::End(ending));
            }
            self.dump_heap(jvm, Cause::End(ending))
        };
        let heap = self.dumper.run(jvm, &self.pipeline.writer, LOCK_PATIENCE, dump).unwrap_or_else(|| {
            if is_wanted && self.context.options.heap_dump {
                self.pipeline.writer.post(|recorder| {
                    recorder.warn_of_lost_heap_dump("it stood still, as for a lock that the program holds")
                });
            }
            None
        });
        let patience = if heap.is_some() { HEAP_PATIENCE } else { WRITE_PATIENCE };
        let written = self.pipeline.writer.call(patience, move |recorder| {
            recorder.finish(ending, heap).then(|| recorder.path().to_owned())
        });
        console::announce_dump(&self.context.options, written.flatten().filter(|_| is_wanted).as_slice());
    }

    /// False if the writer does not answer.
    fn secure(&self, jvm: Jvm<'_>) -> bool {
        let has_answered = self.pipeline.with_resolver(|resolver| {
            self.pipeline.round(jvm, resolver, true);
            self.pipeline.sources.each(|source| source.before_dump(jvm, resolver));
        });
        has_answered && self.pipeline.writer.call(WRITE_PATIENCE, Recorder::secure).is_some()
    }

    fn refine(&self, jvm: Jvm<'_>, cause: Cause) {
        let is_out_of_memory = cause == Cause::OutOfMemory;
        self.pipeline.with_resolver(|resolver| {
            self.pipeline.sources.each(|source| source.refine(jvm, resolver, is_out_of_memory))
        });
        let options = &self.context.options;
        if options.heap_dump && options.heap_sites && matches!(cause, Cause::End(_)) {
            self.pipeline.writer.call(WRITE_PATIENCE, Recorder::secure);
        }
    }

    fn dump_heap(&self, jvm: Jvm<'_>, cause: Cause) -> Option<DumpFile> {
        if !self.context.options.heap_dump {
            return None;
        }
        let begin = |recorder: &mut Recorder| (recorder.begin_heap_dump(), recorder.memory_use());
        let (begun, memory_use) = self.pipeline.writer.call(HEAP_PATIENCE, begin)?;
        let dumped = begun.map_err(|error| error.to_string()).and_then(|(mut file, serials)| {
            let sampled = |jvm: Jvm<'_>, visit: &mut dyn FnMut(Object<'_>, u32)| {
                let mut with_serial = |object: Object<'_>, site: u32| {
                    serials.get(site as usize).into_iter().for_each(|&serial| visit(object, serial));
                };
                self.pipeline.sources.each(|source| source.for_each_sampled(jvm, &mut with_serial));
            };
            let request = heap_dump::Request {
                context: self.context,
                is_out_of_memory: cause == Cause::OutOfMemory,
                is_at_exit: cause == Cause::End(Ending::Exit),
                memory_use,
                sampled: self.context.options.heap_sites.then_some(&sampled),
            };
            let warnings = heap_dump::write(jvm, &request, &mut file)?;
            self.pipeline
                .writer
                .call(WRITE_PATIENCE, |recorder| warnings.into_iter().for_each(|text| recorder.note(text)));
            Ok(file)
        });
        let warn = |cause: String| {
            self.pipeline.writer.call(WRITE_PATIENCE, move |recorder| recorder.warn_of_lost_heap_dump(&cause))
        };
        dumped.map_err(warn).ok()
    }
}

fn place_beside(recorder: &mut Recorder, heap: DumpFile, cause: Cause, is_late: bool) -> Option<PathBuf> {
    let is_out_of_memory = cause == Cause::OutOfMemory;
    let placed = recorder.place_beside(heap, if is_out_of_memory { "oom" } else { "dump" });
    let path = placed.map_err(|error| recorder.warn_of_unplaced_heap_dump(&error)).ok()?;
    if is_out_of_memory {
        let when = if is_late { "soon after" } else { "at" };
        recorder.note(format!(
            "the heap {when} the first OutOfMemoryError is in {}",
            path.file_name()?.display()
        ));
        recorder.secure();
    }
    Some(path)
}
