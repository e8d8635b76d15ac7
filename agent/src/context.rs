//! What a session hands to its sources, its resolver and its writer.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use hprofrs_options::Options;
use hprofrs_options::protocol::OWN_THREAD_PREFIX;

use crate::budget::Budget;
use crate::gc::GcPauses;
use crate::jvm_memory::JvmMemory;
use crate::jvmti::{self, AgentThread, Jvm, Jvmti, Runtime};
use crate::method_ids::MethodIds;
use crate::os::OsThread;
use crate::own_work::unrecorded;
use crate::pace::Pace;
use crate::threads::Threads;
use crate::vm::{self, Vm};

pub struct Context {
    pub options: Options,
    pub jvmti: Jvmti,
    pub vm: &'static dyn Vm,
    pub method_ids: MethodIds,
    /// The agent came into a JVM that was already running.
    pub is_attached: bool,
    pub budget: Budget,
    pub threads: Threads,
    pub pace: Pace,
    pub gc: GcPauses,
    pub jvm_memory: JvmMemory,
    /// From the start of recording on.
    pub runtime: OnceLock<Runtime>,
    /// Labels then tell the stages, and the names of threads need not.
    pub has_spark_plugin: AtomicBool,
    is_resolving: AtomicBool,
}

impl Context {
    pub fn new(jvmti: Jvmti, options: Options, is_attached: bool) -> &'static Self {
        static VM: OnceLock<Box<dyn Vm>> = OnceLock::new();
        let vm = &**VM.get_or_init(|| vm::detect(jvmti));
        Box::leak(Box::new(Self {
            jvmti,
            vm,
            method_ids: MethodIds::new(vm),
            is_attached,
            budget: Budget::new(options.max_memory),
            threads: Threads::default(),
            pace: Pace::new(options.flush),
            gc: GcPauses::default(),
            jvm_memory: JvmMemory::default(),
            runtime: OnceLock::new(),
            has_spark_plugin: AtomicBool::new(false),
            is_resolving: AtomicBool::new(false),
            options,
        }))
    }

    /// Whether recording begins while the program runs, and not at VMInit.
    pub fn starts_late(&self) -> bool {
        self.is_attached || !self.options.delay.is_zero()
    }

    /// Starts a Java thread of the agent's.
    pub fn spawn(
        &'static self,
        jvm: Jvm<'_>,
        name: &str,
        work: impl FnOnce(Jvm<'_>) + Send + 'static,
    ) -> jvmti::Result<AgentThread> {
        let name = format!("{OWN_THREAD_PREFIX}{name}");
        jvm.spawn(&name.clone(), move |jvm| {
            self.threads.add_own(OsThread::current());
            // OpenJ9 does not pass an agent thread's name on to the system, where `hprofrs attach` looks for it.
            OsThread::name_current(&name);
            unrecorded(|| work(jvm));
            self.threads.stop_clock(OsThread::current());
        })
    }

    /// As [`Self::spawn`], and waits until the thread has run `prepare`.
    pub fn spawn_and_await(
        &'static self,
        jvm: Jvm<'_>,
        name: &str,
        prepare: fn(),
        work: impl FnOnce(Jvm<'_>) + Send + 'static,
    ) -> Result<(AgentThread, OsThread), String> {
        let (announce, announced) = crossbeam_channel::bounded(1);
        let thread = self.spawn(jvm, name, move |jvm| {
            prepare();
            if announce.send(OsThread::current()).is_ok() {
                work(jvm);
            }
        })?;
        let os_thread = announced.recv_timeout(Duration::from_secs(60));
        Ok((thread, os_thread.map_err(|_| format!("the {name} thread did not start"))?))
    }

    /// Whether the resolver thread is there to empty the queues.
    pub fn is_resolving(&self) -> bool {
        self.is_resolving.load(Acquire)
    }

    pub fn set_resolving(&self, is_resolving: bool) {
        self.is_resolving.store(is_resolving, Release);
    }
}
