//! Takes a sample on the allocating thread, under the rules of the signal path: nothing here allocates, waits for a
//! lock, uses a thread-local or panics.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::time::{Duration, Instant};

use hprofrs_model::NativeKind;
use parking_lot::Mutex;

use super::code::KnownCode;
use super::inspector::Inspector;
use super::mappings::Change;
use super::sample::{self, Allocation, CHANGE_WORDS, HEAD_WORDS, Head, MOST_COPIED_WORDS, Origin};
use super::{blocks, java_threads};
use crate::context::Context;
use crate::frame::{Marker, RawFrame};
use crate::labels::MOST_KEYS;
use crate::native::{self, LIBRARIES};
use crate::os::{Aside, CopiedMemory, GuardedMemory, Memory, OsThread, Registers, ThreadMemory};
use crate::rings::RingPool;
use crate::stack_buffer::StackBuffer;
use crate::vm::SignalWalker;

/// As many as there are stacks to run on.
const BUFFERS: usize = 32;
/// However small `depth` is, it takes some frames to tell that an allocation is the agent's own.
const FEWEST_FRAMES: usize = 128;
/// The resolver is woken so often, to thin a busy site before it has cost much.
const SAMPLES_PER_WAKE: u64 = 256;

/// Of each round's copies of a stack, only so many are long, lest a burst in a new library fill the rings.
const MOST_LONG_COPIES: u64 = 512;
const SHORT_COPY_WORDS: usize = 32;

pub enum JavaStacks {
    Walked(Box<dyn SignalWalker>),
    Inspected(Box<Inspector>),
}

/// A call of the allocator, at the first instruction of the function.
pub struct Caller {
    pub registers: Registers,
    pub frame: native::Frame,
}

struct Buffer {
    inner: StackBuffer,
    outer: StackBuffer,
    /// The record up to its outer frames.
    words: Vec<u64>,
}

impl Buffer {
    fn new(frames: usize) -> Self {
        let words = Vec::with_capacity(HEAD_WORDS + frames + MOST_COPIED_WORDS);
        Self { inner: StackBuffer::new(frames), outer: StackBuffer::new(frames), words }
    }
}

/// What the resolver will not hear of.
#[derive(Default)]
pub struct Dropped {
    pub samples: AtomicU64,
    /// What those stood for.
    pub bytes: AtomicU64,
    pub blocks: AtomicU64,
    pub changes: AtomicU64,
}

pub struct Sampler {
    context: &'static Context,
    aside: &'static Aside,
    pub code: KnownCode,
    pub java: JavaStacks,
    /// The locks are only ever tried, so nobody waits for one and unlocking wakes nobody.
    buffers: Box<[Mutex<Option<Box<Buffer>>>]>,
    pub samples: RingPool,
    /// The changes to mappings that are not in a sample.
    pub changes: RingPool,
    pub dropped: Dropped,
    /// In this round of the resolver.
    pub long_copies: AtomicU64,
    taken: AtomicU64,
    is_stopped: AtomicBool,
}

impl Sampler {
    /// Of a sample in a ring.
    pub fn most_words(context: &Context) -> usize {
        HEAD_WORDS + 2 * Self::most_frames(context) + MOST_COPIED_WORDS + MOST_KEYS
    }

    pub fn most_frames(context: &Context) -> usize {
        context.options.frames_to_capture().max(FEWEST_FRAMES)
    }

    pub fn new(context: &'static Context, code: KnownCode, java: JavaStacks) -> Result<Self, String> {
        static ASIDE: OnceLock<Result<Aside, String>> = OnceLock::new();
        let aside = ASIDE.get_or_init(|| Aside::new().map_err(|error| error.to_string())).as_ref()?;
        Ok(Self {
            context,
            aside,
            code,
            java,
            buffers: (0..BUFFERS)
                .map(|_| Mutex::new(Some(Buffer::new(Self::most_frames(context)).into())))
                .collect(),
            samples: RingPool::with_words(32, 1 << 21, Self::most_words(context)),
            changes: RingPool::new(8, CHANGE_WORDS),
            dropped: Dropped::default(),
            long_copies: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            is_stopped: AtomicBool::new(false),
        })
    }

    pub fn note_change(&self, change: &Change) {
        let is_filling_up = self.changes.push::<u64>(&sample::encode_change(change), &[], |word| word);
        if is_filling_up.is_none() {
            self.dropped.changes.fetch_add(1, Relaxed);
        }
        if is_filling_up != Some(false) {
            self.context.pace.wake();
        }
    }

    /// `address` is that of a block, which the program has not been given yet.
    #[inline(never)]
    pub fn sample(&self, caller: &Caller, allocation: &mut Allocation, address: usize) {
        // It has no resolver, and may have reset the handler that our loads rely on.
        if self.aside.is_in_forked_child() {
            return;
        }
        let mut is_taken = false;
        self.aside.run(&mut |guarded| {
            if let Some(mut buffer) = self.buffers.iter().find_map(Mutex::try_lock) {
                // With the fence in `stop`: either that waits for this buffer, or we see that it has come.
                fence(SeqCst);
                is_taken = self.is_stopped.load(Relaxed)
                    || buffer.as_mut().is_none_or(|buffer| {
                        self.take(caller, allocation, address, guarded.as_ref(), buffer)
                    });
            }
        });
        if !is_taken {
            self.give_up(allocation);
        }
        if self.taken.fetch_add(1, Relaxed) % SAMPLES_PER_WAKE == SAMPLES_PER_WAKE - 1 {
            self.context.pace.wake();
        }
    }

    /// Its bytes count as allocated, at no site.
    #[inline(never)]
    fn give_up(&self, allocation: &Allocation) {
        allocation.block.into_iter().for_each(blocks::remove);
        if allocation.kind == NativeKind::Mmap {
            self.note_change(&allocation.change);
        }
        let weight = allocation.weight();
        self.dropped.samples.fetch_add(1, Relaxed);
        self.dropped.blocks.fetch_add(weight.round() as u64, Relaxed);
        self.dropped.bytes.fetch_add((weight * allocation.bytes as f64) as u64, Relaxed);
        self.context.pace.wake();
    }

    /// False if there is no room for it.
    fn take(
        &self,
        caller: &Caller,
        allocation: &mut Allocation,
        address: usize,
        guarded: Option<&GuardedMemory>,
        Buffer { inner, outer, words }: &mut Buffer,
    ) -> bool {
        /// The system calls of one walk that cannot load directly.
        const MOST_COPIES: u32 = 4000;
        let copied;
        let memory = match guarded {
            Some(memory) => ThreadMemory::Guarded(memory),
            None => {
                copied = CopiedMemory::in_handler(MOST_COPIES);
                ThreadMemory::Copied(&copied)
            }
        };
        let thread = java_threads::current();
        let (first, unknown) = self.unwind(caller, memory, inner);
        outer.clear();
        if let (Some(thread), JavaStacks::Walked(walker)) = (thread, &self.java) {
            walker.walk_callers(thread.jni_env, &caller.registers, memory, outer);
        }
        if self.code.has_agent_frame(inner.frames()) || self.code.has_agent_frame(outer.frames()) {
            if allocation.kind == NativeKind::Mmap {
                self.note_change(&allocation.change);
            }
            return true;
        }
        if allocation.kind != NativeKind::Mmap {
            allocation.block = blocks::add(address);
        }
        thread.into_iter().for_each(|thread| outer.add_labels(thread.labels));
        // The capacity is enough for all that is added.
        words.clear();
        words.resize(HEAD_WORDS, 0);
        words.extend(inner.frames().iter().map(|frame| frame.to_word()));
        let stack = unknown.iter().flat_map(|frame| (frame.sp..).step_by(size_of::<usize>()));
        let is_long = unknown.is_some() && self.long_copies.fetch_add(1, Relaxed) < MOST_LONG_COPIES;
        let most_copied = if is_long { MOST_COPIED_WORDS } else { SHORT_COPY_WORDS };
        words.extend(stack.take(most_copied).map_while(|at| Some(memory.word(at)? as u64)));
        let mut head = Head {
            allocation: allocation.clone(),
            origin: thread
                .map_or_else(|| Origin::Other(OsThread::current_name()), |it| Origin::Java(it.index)),
            ticket: 0,
            inner_frames: inner.frames().len(),
            resume_at: unknown.unwrap_or(native::Frame { pc: 0, ..first }),
            copied_words: words.len() - HEAD_WORDS - inner.frames().len(),
        };
        let mut push = |rings: &RingPool, ticket| {
            head.ticket = ticket;
            words.iter_mut().zip(head.encode()).for_each(|(word, value)| *word = value);
            let is_filling_up = rings.push(words, outer.frames(), RawFrame::to_word);
            match is_filling_up == Some(true) || unknown.is_some() && self.walker().is_some() {
                true => self.context.pace.wake(),
                false => self.context.pace.burst_sample_queued(),
            }
            is_filling_up.is_some()
        };
        if let (Some(thread), Some(inspector)) = (thread, self.inspector())
            // The JVM's core may hold a lock that the inspector needs.
            && let (false, is_through_port) = self.code.route_of(inner.frames())
        {
            return inspector
                .ask(thread.jni_env, is_through_port, |ticket| push(&inspector.requests, ticket));
        }
        push(&self.samples, 0)
    }

    /// Finds the C frames. Gives the first, and the one at which they lead into a library that is too new for us.
    fn unwind(
        &self,
        caller: &Caller,
        memory: ThreadMemory<'_>,
        stack: &mut StackBuffer,
    ) -> (native::Frame, Option<native::Frame>) {
        let first = caller.frame;
        stack.clear();
        let outside = match LIBRARIES.tables() {
            Some(tables) => tables.unwind(&memory, first, |pc| !tables.has(pc), stack),
            None => Some(first),
        };
        if outside.is_some_and(|frame| !frame.has_called) {
            stack.push(Marker::NativeCallers.into());
        }
        (first, outside.filter(|frame| frame.has_called && !self.is_generated(frame.pc)))
    }

    pub fn walker(&self) -> Option<&dyn SignalWalker> {
        match &self.java {
            JavaStacks::Walked(walker) => Some(&**walker),
            JavaStacks::Inspected(_) => None,
        }
    }

    pub fn inspector(&self) -> Option<&Inspector> {
        match &self.java {
            JavaStacks::Walked(_) => None,
            JavaStacks::Inspected(inspector) => Some(inspector),
        }
    }

    fn is_generated(&self, pc: usize) -> bool {
        self.walker().is_some_and(|walker| walker.is_generated(pc))
    }

    /// Waits for the walks under way, since the JVM may be about to free what they read.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        fence(SeqCst);
        let deadline = Instant::now() + Duration::from_millis(200);
        while self.buffers.iter().any(Mutex::is_locked) && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }

    pub fn release(&self) {
        self.walker().into_iter().for_each(SignalWalker::release);
        self.buffers.iter().filter_map(Mutex::try_lock).for_each(|mut buffer| *buffer = None);
        let requests = self.inspector().map(|inspector| &inspector.requests);
        [&self.samples, &self.changes].into_iter().chain(requests).for_each(RingPool::release);
    }
}
