//! The native methods of the jar's class `hprofrs.Agent`. To add one, declare it there and list it in [`natives`].

use hprofrs_model::notes::Note;
use hprofrs_options::{Defaults, Options};

use crate::console::Refusal;
use crate::jvmti::contain_panic;
use crate::jvmti::jar::{Caller, Class, Instance, Text};
use crate::jvmti::rewriting::Native;
use crate::labels::{self, Handle, LONGEST_TEXT};
use crate::session;

/// For a [`Handle`] that is void, and for a label that cannot have one.
const NO_HANDLE: i64 = -1;

pub fn natives() -> Vec<Native> {
    // SAFETY: each function has the signature beside it.
    unsafe {
        vec![
            Native::new(("connect", "()J"), connect as _),
            Native::new(("start", "(Ljava/lang/String;)Ljava/lang/String;"), start as _),
            Native::new(("startBeforeMain", "(Ljava/lang/String;)V"), start_before_main as _),
            Native::new(("stop", "()Z"), stop as _),
            Native::new(("handle", "(Ljava/lang/String;Ljava/lang/String;)J"), handle as _),
            Native::new(("swap", "(JJ)J"), swap as _),
            Native::new(("cell", "()Ljava/nio/ByteBuffer;"), cell as _),
            Native::new(("label", "(Ljava/lang/Thread;Ljava/lang/String;Ljava/lang/String;)Z"), label as _),
            Native::new(("note", "(Ljava/lang/String;)Z"), note as _),
        ]
    }
}

/// Binds the other methods. Gives this copy's mark, with the lowest bit set if a profile runs.
pub extern "system" fn connect(caller: Caller<'_>, class: Class<'_>) -> i64 {
    contain_panic(|| caller.bind(class) | i64::from(labels::is_recording())).unwrap_or(0)
}

/// Gives null, or the reason for a refusal after a letter for its kind: a bad option, or any other.
extern "system" fn start<'call>(caller: Caller<'call>, _: Class<'_>, options: Text<'_>) -> Text<'call> {
    let text = caller.read(options, usize::MAX).unwrap_or_default();
    let started = contain_panic(|| {
        let options = Options::parse(text.as_bytes(), Defaults::Current).map_err(Refusal::BadOption)?;
        session::attach(caller.vm(), options)
    });
    match started.unwrap_or_else(|| Err(Refusal::Other("internal error".into()))) {
        Ok(()) => Text::NULL,
        Err(Refusal::BadOption(fault)) => caller.text(&format!("O{fault}")),
        Err(Refusal::LoadedTwice) => caller.text("-this JVM is being profiled already"),
        Err(other) => caller.text(&format!("-{other}")),
    }
}

/// For `-javaagent`, which fails as `-agentpath` does.
extern "system" fn start_before_main(caller: Caller<'_>, _: Class<'_>, options: Text<'_>) {
    let text = caller.read(options, usize::MAX).unwrap_or_default();
    contain_panic(|| {
        session::begin_before_main(text.as_bytes(), Defaults::Current, |options, _| {
            session::attach(caller.vm(), options)
        })
    });
}

/// False if the profile was not finished in time.
extern "system" fn stop(_: Caller<'_>, _: Class<'_>) -> bool {
    contain_panic(session::stop).unwrap_or(false)
}

extern "system" fn handle(caller: Caller<'_>, _: Class<'_>, key: Text<'_>, value: Text<'_>) -> i64 {
    let handle =
        || labels::handle(&caller.read(key, LONGEST_TEXT)?, caller.read(value, LONGEST_TEXT).as_deref());
    contain_panic(handle).flatten().map_or(NO_HANDLE, |handle| handle.0)
}

extern "system" fn swap(caller: Caller<'_>, _: Class<'_>, handle: i64, virtual_thread: i64) -> i64 {
    let previous = contain_panic(|| labels::swap(caller.vm(), Handle(handle), virtual_thread));
    previous.flatten().map_or(NO_HANDLE, |handle| handle.0)
}

extern "system" fn cell<'call>(caller: Caller<'call>, _: Class<'_>) -> Instance<'call> {
    // SAFETY: a cell is all atomic integers, of which any value is harmless.
    contain_panic(labels::open_cell).flatten().map_or(Instance::NULL, |cell| unsafe { caller.buffer(cell) })
}

extern "system" fn label(
    caller: Caller<'_>,
    _: Class<'_>,
    thread: Instance<'_>,
    key: Text<'_>,
    value: Text<'_>,
) -> bool {
    let label = || {
        let thread = session::find_thread(thread.object()?)?;
        labels::set(
            thread.labels(),
            &caller.read(key, LONGEST_TEXT)?,
            caller.read(value, LONGEST_TEXT).as_deref(),
        )
    };
    contain_panic(label).flatten().is_some()
}

extern "system" fn note(caller: Caller<'_>, _: Class<'_>, lines: Text<'_>) -> bool {
    let lines = caller.read(lines, usize::MAX).unwrap_or_default();
    contain_panic(|| session::note(lines.lines().filter_map(Note::parse))).unwrap_or(false)
}
