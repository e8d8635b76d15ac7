//! Dumps: on SIGQUIT, at the first OutOfMemoryError, at a rotation, and at the end.
//!
//! Each runs on the thread that met the occasion, and goes from cheap to dear, so that a kill in the middle
//! loses least: the counts are made safe, then the live figures refined, then the heap dumped. No lock of the
//! resolver's is held while Java code runs, and every wait has a deadline.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use hprofrs_writer::DumpFile;
use parking_lot::{Mutex, MutexGuard};

use super::Session;
use crate::jvmti::{Event, Jvm, Object, contain_panic};
use crate::resolver::Resolver;
use crate::writer::{Ending, Recorder};
use crate::{console, heap_dump};

/// For a write of the profile. Past it the disk is taken to hang, and the program must not hang with it.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);
/// For work that grows with the heap.
pub const HEAP_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Dumps {
    one_at_a_time: Mutex<()>,
    /// Locked during the dump for it.
    has_seen_oom: Mutex<bool>,
}

impl Dumps {
    /// While this is held no dump begins. `None` if one under way takes too long.
    pub fn exclude(&self) -> Option<MutexGuard<'_, ()>> {
        self.one_at_a_time.try_lock_for(WRITE_PATIENCE)
    }
}

thread_local! {
    /// An OutOfMemoryError on a thread that is dumping is the agent's own.
    static IS_DUMPING: Cell<bool> = const { Cell::new(false) };
}

fn as_dumper(work: impl FnOnce()) {
    let was_dumping = IS_DUMPING.replace(true);
    contain_panic(work);
    IS_DUMPING.set(was_dumping);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Request,
    OutOfMemory,
    End(Ending),
}

impl Session {
    pub fn dump_on_request(&self, jvm: Jvm<'_>) {
        as_dumper(|| self.dump_while_running(jvm, Occasion::Request));
    }

    /// Other threads that run out of memory meanwhile wait here. Thrown at once, their errors could unwind the
    /// frames that hold the leak.
    pub fn dump_at_first_oom(&self, jvm: Jvm<'_>) {
        if !IS_DUMPING.get()
            && let Some(mut has_seen_oom) = self.dumps.has_seen_oom.try_lock_for(HEAP_PATIENCE)
            && !std::mem::replace(&mut *has_seen_oom, true)
        {
            as_dumper(|| self.dump_while_running(jvm, Occasion::OutOfMemory));
            jvm.jvmti.disable(Event::ResourceExhausted);
        }
    }

    fn dump_while_running(&self, jvm: Jvm<'_>, occasion: Occasion) {
        // A thread that is out of memory may hold a lock which the Java code of a dump under way needs. That dump
        // shows much the same heap.
        let patience = if occasion == Occasion::OutOfMemory { WRITE_PATIENCE } else { HEAP_PATIENCE };
        let Some(_only_dump) = self.dumps.one_at_a_time.try_lock_for(patience) else { return };
        if self.has_ended() || !self.secure(jvm) {
            return;
        }
        self.refine(jvm, occasion);
        let written =
            self.writer.call(WRITE_PATIENCE, |recorder| recorder.dump().then(|| recorder.path().to_owned()));
        let reason = if occasion == Occasion::OutOfMemory { "oom" } else { "dump" };
        let beside = self.dump_heap(jvm, occasion).and_then(|heap| {
            self.writer.call(HEAP_PATIENCE, move |recorder| place_beside(recorder, heap, reason)).flatten()
        });
        if let (Some(allocations), Occasion::Request) = (self.sources.allocations, occasion) {
            allocations.release_live_figures();
        }
        console::announce_dump(
            &self.context.options,
            &Vec::from_iter(written.flatten().into_iter().chain(beside)),
        );
    }

    /// Finishes the file and begins the next. It forces no collection and dumps no heap. The sources go on
    /// meanwhile, and what they queue belongs to the next file.
    pub fn rotate(&self, jvm: Jvm<'_>) {
        // A dump refers to the tables of the current file, so this period runs on into the next.
        let Some(_no_dump) = self.dumps.one_at_a_time.try_lock() else { return };
        self.with_resolver(|resolver| {
            if !self.has_ended() && !resolver.is_backed_up() {
                resolver.round(jvm, &self.sources, &self.writer, true);
                self.sources.each(|source| source.begin_file(jvm));
                resolver.begin_file();
            }
        });
    }

    /// For a session that ends before it has recorded anything.
    pub fn close_unused_file(&self, ending: Ending) {
        self.writer.call(WRITE_PATIENCE, move |recorder| recorder.finish(ending, None));
    }

    pub fn dump_at_end(&self, jvm: Jvm<'_>, ending: Ending) {
        as_dumper(|| self.finish(jvm, ending));
    }

    fn finish(&self, jvm: Jvm<'_>, ending: Ending) {
        let is_wanted = self.context.options.dump_on_exit || ending == Ending::Stopped;
        self.with_resolver(|resolver| {
            resolver.round(jvm, &self.sources, &self.writer, true);
            if is_wanted {
                self.sources.each(|source| source.before_dump(jvm, resolver));
            }
            resolver.end_empty_pools();
        });
        if is_wanted && self.writer.call(WRITE_PATIENCE, Recorder::secure).is_none() {
            return console::say("the output does not take writes, so the profile is left unfinished");
        }
        let _only_dump = self.dumps.one_at_a_time.try_lock_for(HEAP_PATIENCE);
        let heap = is_wanted.then(|| {
            self.refine(jvm, Occasion::End(ending));
            self.dump_heap(jvm, Occasion::End(ending))
        });
        let heap = heap.flatten();
        let patience = if heap.is_some() { HEAP_PATIENCE } else { WRITE_PATIENCE };
        let written = self.writer.call(patience, move |recorder| {
            recorder.finish(ending, heap).then(|| recorder.path().to_owned())
        });
        console::announce_dump(&self.context.options, written.flatten().filter(|_| is_wanted).as_slice());
    }

    fn with_resolver(&self, work: impl FnOnce(&mut Resolver)) {
        if let Some(mut resolver) = self.resolver.try_lock_for(WRITE_PATIENCE) {
            // Sources drop what the writer has no room for, and there may be no later round to send the rest.
            let send_all = |resolver: &mut Resolver| {
                resolver.send(&self.writer);
                if resolver.is_backed_up() && self.writer.call(WRITE_PATIENCE, |_| ()).is_some() {
                    resolver.send(&self.writer);
                }
            };
            send_all(&mut resolver);
            work(&mut resolver);
            send_all(&mut resolver);
        }
    }

    /// False if the writer does not answer.
    fn secure(&self, jvm: Jvm<'_>) -> bool {
        self.with_resolver(|resolver| {
            resolver.round(jvm, &self.sources, &self.writer, true);
            self.sources.each(|source| source.before_dump(jvm, resolver));
        });
        self.writer.call(WRITE_PATIENCE, Recorder::secure).is_some()
    }

    fn refine(&self, jvm: Jvm<'_>, occasion: Occasion) {
        let Some(allocations) = self.sources.allocations else { return };
        self.with_resolver(|resolver| {
            allocations.count_reachable(jvm, resolver);
            if occasion == Occasion::OutOfMemory {
                allocations.keep_live_figures_of_oom(resolver);
            }
        });
        if self.context.options.heap_dump && matches!(occasion, Occasion::End(_)) {
            self.writer.call(WRITE_PATIENCE, Recorder::secure);
        }
    }

    fn dump_heap(&self, jvm: Jvm<'_>, occasion: Occasion) -> Option<DumpFile> {
        if !self.context.options.heap_dump {
            return None;
        }
        let begun = self.writer.call(HEAP_PATIENCE, Recorder::begin_heap_dump)?;
        let dumped = begun.map_err(|error| error.to_string()).and_then(|(mut file, serials)| {
            let sampled = |jvm: Jvm<'_>, visit: &mut dyn FnMut(Object<'_>, u32)| {
                let with_serial = |object: Object<'_>, site: u32| {
                    serials.get(site as usize).into_iter().for_each(|&serial| visit(object, serial));
                };
                if let Some(allocations) = self.sources.allocations {
                    allocations.for_each_sampled(jvm, with_serial);
                }
            };
            let request = heap_dump::Request {
                context: self.context,
                is_out_of_memory: occasion == Occasion::OutOfMemory,
                is_at_exit: occasion == Occasion::End(Ending::Exit),
                sampled: self.sources.allocations.map(|_| &sampled as _),
            };
            let warnings = heap_dump::write(jvm, &request, &mut file)?;
            self.writer
                .call(WRITE_PATIENCE, |recorder| warnings.into_iter().for_each(|text| recorder.note(text)));
            Ok(file)
        });
        let warn = |cause: String| {
            self.writer.call(WRITE_PATIENCE, move |recorder| recorder.warn_of_lost_heap_dump(&cause))
        };
        dumped.map_err(warn).ok()
    }
}

fn place_beside(recorder: &mut Recorder, heap: DumpFile, reason: &'static str) -> Option<PathBuf> {
    let placed = recorder.place_beside(heap, reason);
    let path = placed.map_err(|error| recorder.warn_of_lost_heap_dump(&error.to_string())).ok()?;
    if reason == "oom" {
        recorder
            .note(format!("the heap at the first OutOfMemoryError is in {}", path.file_name()?.display()));
        recorder.secure();
    }
    Some(path)
}
