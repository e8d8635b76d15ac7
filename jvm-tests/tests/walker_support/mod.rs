//! What the tests of the stack walker share.
#![allow(dead_code, reason = "each test program uses a part")]

use std::collections::BTreeSet;

use hprofrs_jvm_tests::{Scene, Stack, Stacks};
use hprofrs_test_support::{Jdk, finish};

/// Whether a walk failed. Time for which no signal came is no fault of the walker's.
pub fn is_lost(stack: &Stack) -> bool {
    const UNSIGNALLED: [&str; 3] = ["short_thread", "unsampled", "native_thread"];
    let is_walk = |reason: &str| !UNSIGNALLED.iter().any(|other| reason.starts_with(other));
    stack.frames.iter().any(|frame| frame.strip_prefix("<lost>.").is_some_and(is_walk))
}

/// The kernel looks at a thread's timer only at a tick that finds it running. So on a busy machine one signal can stand
/// for about this many intervals of 1 ms.
const LATE_SIGNAL: f64 = 24.0;

/// At most that share of the samples are wrong, and one late signal. A share of 0 allows none.
#[track_caller]
pub fn assert_rare(stacks: &Stacks, share: f64, what: &str, is_wrong: impl Fn(&Stack) -> bool) {
    let wrong: Vec<_> = stacks.0.iter().filter(|stack| is_wrong(stack)).take(5).collect();
    let (count, total) = (stacks.sum(&is_wrong), stacks.total());
    let heaviest =
        stacks.0.iter().filter(|stack| is_wrong(stack)).map(|stack| stack.count).fold(0.0, f64::max);
    // A few samples that are all wrong must not pass as one.
    let late = if share > 0.0 { heaviest.min(LATE_SIGNAL).min(0.05 * total) } else { 0.0 };
    assert!(total > 0.0 && count <= share * total + late, "{what}: {count} of {total}, such as {wrong:?}");
}

/// The lines `stack METHOD:LINE METHOD:LINE ...` of a program's output, without their first word.
pub fn printed_stacks(stdout: &str) -> BTreeSet<String> {
    stdout.lines().filter_map(|line| line.strip_prefix("stack ")).map(str::to_owned).collect()
}

/// The callers of `method` in that form: innermost first, and with 0 for no line.
pub fn as_printed(stack: &Stack, method: &str) -> Option<String> {
    let place = stack.frames.iter().position(|frame| frame.split(':').next() == Some(method))?;
    let callers = stack.frames[..place].iter().rev().filter_map(|frame| frame.rsplit('.').next());
    let with_line = |name: &str| if name.contains(':') { name.to_owned() } else { format!("{name}:0") };
    Some(callers.map(with_line).collect::<Vec<_>>().join(" "))
}

/// The JVM argument that makes `Redefine` a Java agent.
pub fn redefining_agent(scene: &Scene, jdk: &Jdk) -> String {
    let manifest = "Premain-Class: Redefine\nCan-Redefine-Classes: true\n";
    std::fs::write(scene.path("manifest"), manifest).expect("a writable folder");
    finish(jdk.tool("jar").current_dir(scene.folder()).args(["cfm", "agent.jar", "manifest"])).succeeded();
    format!("-javaagent:{}", scene.path("agent.jar").display())
}
