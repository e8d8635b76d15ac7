//! Java threads: their names and stacks, and the agent's own.

use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use jni::{JValue, jni_sig, jni_str};
use jvmti_sys::{
    JVMTI_THREAD_MAX_PRIORITY, jthread, jvmtiEnv, jvmtiFrameInfo, jvmtiStackInfo, jvmtiThreadGroupInfo,
    jvmtiThreadInfo,
};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::memory::Allocated;
use super::{Error, Global, Jvm, Jvmti, MethodId, Object, Result, ThreadState, contain_panic};

/// A stack at the original agent's depth needs no allocation, which counts when every object is recorded.
pub type Frames<T> = SmallVec<[T; 7]>;

#[derive(Clone, Debug, Default)]
pub struct ThreadInfo {
    pub name: String,
    pub group: Option<String>,
    pub parent_group: Option<String>,
}

impl<'frame> Jvm<'frame> {
    pub fn all_threads(self) -> Result<Vec<Object<'frame>>> {
        let (mut count, mut threads) = (0, Allocated::<jthread>::new(self.jvmti));
        // SAFETY: the call gives `count` local references in the current frame.
        unsafe {
            call!(self.jvmti, GetAllThreads, &raw mut count, threads.out())?;
            self.expect_references(count);
            Ok(threads.slice(count).iter().filter_map(|&thread| Object::from_raw(thread)).collect())
        }
    }

    pub fn current_thread(self) -> Result<Object<'frame>> {
        let mut thread = ptr::null_mut();
        // SAFETY: the call gives a local reference in the current frame.
        unsafe {
            call!(self.jvmti, GetCurrentThread, &raw mut thread)?;
            Object::from_raw(thread).ok_or(Error::not_available("GetCurrentThread"))
        }
    }

    /// The threads that have a Java frame, and so have not begun to end. It stops the world once.
    pub fn threads_with_frames(self) -> Result<Vec<Object<'frame>>> {
        let (mut count, mut stacks) = (0, Allocated::<jvmtiStackInfo>::new(self.jvmti));
        // SAFETY: the call gives `count` entries in one allocation, with local references in the current frame.
        unsafe {
            call!(self.jvmti, GetAllStackTraces, 1, stacks.out(), &raw mut count)?;
            self.expect_references(count);
            let with_frames = stacks.slice(count).iter().filter(|stack| stack.frame_count > 0);
            Ok(with_frames.filter_map(|stack| Object::from_raw(stack.thread)).collect())
        }
    }

    pub fn thread_name(self, thread: Object<'_>) -> Result<String> {
        self.local_frame(|jvm| Ok(jvm.name_and_group(thread)?.0))?
    }

    /// Its few references stay in the current frame. A frame of its own would cost each thread a block of
    /// handles for life.
    pub fn thread_info(self, thread: Object<'_>) -> Result<ThreadInfo> {
        let (name, group) = self.name_and_group(thread)?;
        let (group, parent) = group.and_then(|group| self.name_and_parent(group)).unzip();
        let parent_group = parent.flatten().and_then(|parent| self.name_and_parent(parent));
        Ok(ThreadInfo { name, group, parent_group: parent_group.map(|(name, _)| name) })
    }

    fn name_and_group(self, thread: Object<'_>) -> Result<(String, Option<Object<'frame>>)> {
        let mut info = jvmtiThreadInfo::default();
        // SAFETY: the call fills `info` with a string of ours and local references.
        unsafe {
            call!(self.jvmti, GetThreadInfo, thread.raw(), &raw mut info)?;
            Ok((Allocated::adopt(self.jvmti, info.name).text(), Object::from_raw(info.thread_group)))
        }
    }

    fn name_and_parent(self, group: Object<'_>) -> Option<(String, Option<Object<'frame>>)> {
        let mut info = jvmtiThreadGroupInfo::default();
        // SAFETY: the call fills `info` with a string of ours and a local reference.
        unsafe {
            call!(self.jvmti, GetThreadGroupInfo, group.raw(), &raw mut info).ok()?;
            Some((Allocated::adopt(self.jvmti, info.name).text(), Object::from_raw(info.parent)))
        }
    }

    /// The innermost frames of a thread, by default the current one, each made by `frame` from its method
    /// and its bytecode index, which is -1 in a native method.
    pub fn stack_trace<T>(
        self,
        thread: Option<Object<'_>>,
        most_frames: usize,
        frame: impl Fn(MethodId, i64) -> T,
    ) -> Result<Frames<T>> {
        let Some(thread) = thread.filter(|_| self.frees_threads_in_use()) else {
            return self.get_stack_trace(thread, 0, most_frames, frame);
        };
        // This call finds the thread's record only once all threads stand still.
        let alive =
            self.stack_traces(&[thread], most_frames, frame)?.pop().filter(|(state, _)| state.is_alive());
        alive.map(|(_, frames)| frames).ok_or(Error::not_available("GetThreadListStackTraces"))
    }

    /// The current thread's, without the innermost. Those cost the JVM less, and a probe's own are known.
    pub fn stack_trace_from<T>(
        self,
        skipped: usize,
        most_frames: usize,
        frame: impl Fn(MethodId, i64) -> T,
    ) -> Result<Frames<T>> {
        self.get_stack_trace(None, skipped, most_frames, frame)
    }

    fn get_stack_trace<T>(
        self,
        thread: Option<Object<'_>>,
        skipped: usize,
        most_frames: usize,
        frame: impl Fn(MethodId, i64) -> T,
    ) -> Result<Frames<T>> {
        let mut frames = Frames::<jvmtiFrameInfo>::with_capacity(most_frames);
        let (thread, mut count) = (thread.map_or(ptr::null_mut(), Object::raw), 0);
        // SAFETY: the buffer has room for `most_frames`, of which the call fills `count`.
        unsafe {
            call!(
                self.jvmti,
                GetStackTrace,
                thread,
                skipped as i32,
                most_frames as i32,
                frames.as_mut_ptr(),
                &raw mut count
            )?;
            frames.set_len(count as usize);
            Ok(convert_frames(&frames, frame))
        }
    }

    /// The state and the frames of each thread, as by [`Self::stack_trace`]. It stops the world once.
    pub fn stack_traces<T>(
        self,
        threads: &[Object<'_>],
        most_frames: usize,
        frame: impl Fn(MethodId, i64) -> T,
    ) -> Result<Vec<(ThreadState, Frames<T>)>> {
        let threads: Vec<jthread> = threads.iter().map(|thread| thread.raw()).collect();
        let (count, mut stacks) = (threads.len() as i32, Allocated::<jvmtiStackInfo>::new(self.jvmti));
        // SAFETY: the call gives an entry for each thread, in one allocation with their frames.
        unsafe {
            call!(
                self.jvmti,
                GetThreadListStackTraces,
                count,
                threads.as_ptr(),
                most_frames as i32,
                stacks.out()
            )?;
            let stack = |stack: &jvmtiStackInfo| {
                let frames = match stack.frame_count {
                    ..=0 => &[],
                    count => std::slice::from_raw_parts(stack.frame_buffer, count as usize),
                };
                (ThreadState(stack.state as u32), convert_frames(frames, &frame))
            };
            Ok(stacks.slice(count).iter().map(stack).collect())
        }
    }

    /// Calls an extension function that takes a thread and gives one 64-bit word.
    ///
    /// # Safety
    /// If the JVM has an extension of this name, that is its signature.
    pub unsafe fn thread_extension(self, name: &str, thread: Object<'_>) -> Option<u64> {
        type Function = unsafe extern "C" fn(*mut jvmtiEnv, ...) -> u32;
        let (declared, mut word) = (self.jvmti.extension(name)?, 0u64);
        // SAFETY: the caller vouches for the arguments, and an integer stands in for the error enum.
        let error = unsafe {
            let function = std::mem::transmute::<*const (), Function>(declared as *const ());
            function(self.jvmti.raw(), thread.raw(), &raw mut word)
        };
        Some(word).filter(|&word| error == 0 && word != 0)
    }

    /// Starts a daemon thread in the system thread group, where the program does not count it among its own.
    pub fn spawn(self, name: &str, work: impl FnOnce(Jvm<'_>) + Send + 'static) -> Result<AgentThread> {
        type Start = (Jvmti, Box<dyn FnOnce(Jvm<'_>) + Send>);
        unsafe extern "C" fn run(_: *mut jvmtiEnv, env: *mut c_void, start: *mut c_void) {
            // SAFETY: `start` is the box made below, passed once, and `env` is the new thread's JNIEnv.
            contain_panic(|| unsafe {
                let (jvmti, work) = *Box::from_raw(start.cast::<Start>());
                work(Jvm::from_raw(jvmti, env.cast()));
            });
        }
        self.local_frame(|jvm| {
            let thread = jvm.new_system_thread(name)?;
            let global = jvm.global(thread).ok_or(Error::not_available("NewGlobalRef"))?;
            let start: *const c_void = Box::into_raw(Box::<Start>::new((jvm.jvmti, Box::new(work)))).cast();
            // SAFETY: `run` differs from the declared type only in what its pointers point to.
            unsafe {
                let run = std::mem::transmute::<*const (), jvmti_sys::jvmtiStartFunction>(run as *const ());
                call!(jvm.jvmti, RunAgentThread, thread.raw(), run, start, JVMTI_THREAD_MAX_PRIORITY as i32)?;
            }
            Ok(AgentThread(Some(global).into()))
        })?
    }

    fn new_system_thread(self, name: &str) -> Result<Object<'frame>> {
        let (mut count, mut groups) = (0, Allocated::new(self.jvmti));
        // SAFETY: the call gives `count` local references in the current frame.
        let group = unsafe {
            call!(self.jvmti, GetTopThreadGroups, &raw mut count, groups.out())?;
            groups.slice(count).first().and_then(|&group| Object::from_raw(group))
        };
        let group = group.ok_or(Error::not_available("GetTopThreadGroups"))?;
        let thread = self.with_jni(|env| {
            let (group, name) = (self.to_jni(env, group), env.new_string(name)?);
            let signature = jni_sig!("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
            env.new_object(
                jni_str!("java/lang/Thread"),
                signature,
                &[JValue::Object(&group), JValue::Object(&name)],
            )
        })?;
        self.adopt(thread).ok_or(Error::not_available("NewObject"))
    }
}

fn convert_frames<T>(frames: &[jvmtiFrameInfo], frame: impl Fn(MethodId, i64) -> T) -> Frames<T> {
    frames.iter().map(|each| frame(MethodId(each.method as usize), each.location)).collect()
}

pub struct AgentThread(Mutex<Option<Global>>);

impl AgentThread {
    /// Waits for a thread that has been told to stop. HotSpot delays its exit by up to 300 ms for a thread
    /// that is still in native code. Only the first call waits, and it lets go of the thread's object.
    pub fn join(&self, jvm: Jvm<'_>, patience: Duration) {
        let Some(thread) = self.0.lock().take() else { return };
        let deadline = Instant::now() + patience;
        while jvm.thread_state(thread.object()).is_alive() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}
