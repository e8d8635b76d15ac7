//! What a profile says about its run. Never the environment or the program's arguments, which hold secrets.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use hprofrs_model::{Fact, Run};
use hprofrs_options::Options;

use crate::jvmti::Jvmti;
use crate::os;

/// The value of [`Fact::OutOfMemory`] for an error with this message.
pub fn lacking(is_heap: bool, message: &str) -> &'static str {
    if message.contains("Metaspace") || message.contains("class space") {
        "metaspace"
    } else if message.contains("thread") {
        "threads"
    } else if is_heap && !message.contains("exceeds VM limit") {
        "heap"
    } else {
        "other"
    }
}

/// The JDK shuts down on a thread that it names after the signal.
pub fn signal_handled_by(thread: &str) -> Option<&'static str> {
    ["SIGTERM", "SIGINT", "SIGHUP"].into_iter().find(|signal| thread.strip_suffix(" handler") == Some(signal))
}

pub fn now_ms() -> u64 {
    ms_of(SystemTime::now())
}

pub fn ms_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

fn random_id() -> String {
    // `fastrand` seeds itself from the time alone, which two tasks may share. These keys come from the system.
    let word = || RandomState::new().hash_one(std::process::id());
    format!("{:016x}{:016x}", word(), word())
}

pub fn new_run(jvmti: Jvmti, options: &Options) -> Run {
    let property = |name| jvmti.property(name).unwrap_or_default();
    let command = property(c"sun.java.command");
    let jvm = format!("{} {}", property(c"java.vm.name"), property(c"java.vm.version"));
    let started = now_ms().to_string();
    let facts = [
        (Fact::Series, options.rotate.map(|_| started.clone())),
        (Fact::Agent, Some(env!("CARGO_PKG_VERSION").to_owned())),
        (Fact::Jvm, Some(jvm.trim().to_owned())),
        (Fact::Host, Some(os::host_name())),
        (Fact::Pid, Some(std::process::id().to_string())),
        (Fact::Main, Some(main_of(&command, &property(c"java.class.path")).to_owned())),
        (Fact::Started, Some(started)),
        (Fact::Depth, Some(options.depth.to_string())),
        (Fact::Container, std::env::var("CONTAINER_ID").ok().filter(|id| id.starts_with("container_"))),
    ];
    Run {
        id: Some(random_id()),
        facts: facts
            .into_iter()
            .chain(Fact::of_command(&command).map(|(fact, value)| (fact, Some(value.to_owned()))))
            .filter_map(|(fact, value)| Some((fact, value.filter(|text| !text.is_empty())?)))
            .collect(),
        labels: options.labels.iter().cloned().collect(),
        ..Run::default()
    }
}

/// The run of a later file of a series.
pub fn next_run(first: &Run, start_ms: u64) -> Run {
    let mut run = Run { id: Some(random_id()), ..first.clone() };
    run.facts.insert(Fact::Started, start_ms.to_string());
    run
}

/// With `-jar` the class path is the jar, which tells a space in its path from the start of the arguments.
fn main_of<'a>(command: &'a str, class_path: &'a str) -> &'a str {
    const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.";
    match command.strip_prefix(class_path) {
        Some(rest) if !class_path.is_empty() && (rest.is_empty() || rest.starts_with(' ')) => class_path,
        // The JDK's launcher of source files takes the file as its first argument.
        _ => command.split(' ').nth(command.starts_with(SOURCE_LAUNCHER).into()).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_never_become_part_of_the_main_class() {
        assert_eq!(main_of("a.App --password secret", "classes"), "a.App");
        assert_eq!(main_of("my apps/a.jar secret", "my apps/a.jar"), "my apps/a.jar");
        assert_eq!(main_of("a.App secret", "a"), "a.App");
        assert_eq!(main_of("jdk.compiler/com.sun.tools.javac.launcher.Main a/X.java secret", ""), "a/X.java");
    }
}
