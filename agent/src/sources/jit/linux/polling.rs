//! Finds new and freed methods by looking at the code cache again and again.

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use hprofrs_model::Map;

use super::entries::{Entries, method_name};
use super::lines::LineTable;
use crate::os::CpuStopwatch;
use crate::os::symbol_files::monotonic_ns;
use crate::vm::{CodeCache, Compilation, CompiledMethod, Vm};

const SHORTEST_REST: Duration = Duration::from_millis(40);
/// So a large cache takes at most a hundredth of a core to list.
const REST_PER_LISTING: u32 = 100;
/// The JVM needs microseconds to fill in a method that it has begun to install.
const SETTLING_TIME: Duration = Duration::from_millis(10);

pub struct Poller {
    vm: &'static dyn Vm,
    cache: Box<dyn CodeCache>,
    entries: &'static Entries,
    /// The methods that the files have, each with the address of its code.
    known: Map<Compilation, usize>,
}

impl Poller {
    /// Takes the first look at once, since a short attach could end before a thread has got through a full cache.
    pub fn start(vm: &'static dyn Vm, cache: Box<dyn CodeCache>, entries: &'static Entries) -> Self {
        let mut poller = Self { vm, cache, entries, known: Map::default() };
        entries.backdate_to(monotonic_ns());
        poller.poll();
        poller
    }

    /// Until `stop` is disconnected, and once more then.
    pub fn run(mut self, stop: &Receiver<()>) {
        let mut rest = SHORTEST_REST;
        while stop.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            rest = SHORTEST_REST.max(self.poll() * REST_PER_LISTING);
        }
        self.poll();
    }

    /// Gives the CPU time that it took to find what has changed.
    fn poll(&mut self) -> Duration {
        let (began_ns, stopwatch) = (monotonic_ns(), CpuStopwatch::start());
        let mut gone = std::mem::take(&mut self.known);
        let mut new = self.cache.list();
        self.known.reserve(new.len());
        new.retain(|&each| gone.swap_remove(&each).map(|address| self.known.insert(each, address)).is_none());
        let cost = stopwatch.used();
        gone.into_values().for_each(|address| self.entries.remove(address));
        if !new.is_empty() {
            std::thread::sleep(SETTLING_TIME);
        }
        for compilation in new {
            if let Some(compiled) = self.cache.read(compilation, self.entries.wants_code_and_lines) {
                self.known.insert(compilation, compiled.place.start);
                self.add(compiled);
            }
        }
        // What the next look finds had not run by then.
        self.entries.backdate_to(began_ns);
        cost
    }

    fn add(&self, CompiledMethod { method, place, code, origins }: CompiledMethod) {
        let describe = |method| self.vm.read_method(method);
        let name = method.and_then(describe).map(method_name);
        let lines = method.filter(|_| self.entries.wants_code_and_lines && name.is_some());
        let lines = lines.map(|method| LineTable::new(method, &place, &origins, describe));
        self.entries.add(name, place, code, lines.unwrap_or_default());
    }
}
