//! The profilers that are measured side by side, and the programs in `programs/` that they profile.

use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_test_support::{Jdk, agent_arg, tools_dir, workspace};

use crate::{Estimate, Row, Series, row};

/// Each with its own options, to which the output file is added.
#[derive(Clone, Copy, Debug)]
pub enum Profiler {
    None,
    Ours(&'static str),
    /// Never `event=cpu`, which needs perf events.
    Async(&'static str),
    /// Into a flight recording, which alone can hold several kinds of event, or frees.
    AsyncToJfr(&'static str),
    Jfr(&'static str),
    /// The agent of JDK 8.
    Original(&'static str),
}

pub const OURS: Profiler = Profiler::Ours("cpu=samples");
pub const ASYNC: Profiler = Profiler::Async("event=ctimer,interval=10ms");
pub const JFR: Profiler = Profiler::Jfr("settings=profile");

pub fn async_profiler() -> PathBuf {
    tools_dir().join("async-profiler-4.6/libasyncProfiler.so")
}

impl Profiler {
    /// Where [`Self::java`] leaves the profile: hprof, async-profiler's folded stacks, or a flight recording.
    pub fn output(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::None | Self::Ours(_) => "ours.hprof",
            Self::Async(_) => "async.folded",
            Self::AsyncToJfr(_) | Self::Jfr(_) => "recording.jfr",
            Self::Original(_) => "original.txt",
        })
    }

    /// `java` under this profiler, ready for a class path and a main class.
    pub fn java(self, jdk: &Jdk, folder: &Path) -> Command {
        let (mut java, output) = (jdk.tool("java"), self.output(folder));
        let (library, file) = (async_profiler(), output.display());
        java.current_dir(folder).args(match self {
            Self::None => None,
            Self::Ours(options) => Some(agent_arg(&format!("{options},file={file}"))),
            Self::Async(options) => {
                Some(format!("-agentpath:{}=start,{options},collapsed,file={file}", library.display()))
            }
            Self::AsyncToJfr(options) => {
                Some(format!("-agentpath:{}=start,{options},file={file}", library.display()))
            }
            Self::Jfr(options) => Some(format!("-XX:StartFlightRecording={options},filename={file}")),
            Self::Original(options) => Some(format!("-agentlib:hprof={options},file={file}")),
        });
        java
    }

    /// One of the benchmark programs. `arguments` are split at spaces, and may start with JVM flags.
    pub fn program(self, jdk: &Jdk, folder: &Path, arguments: &str) -> Command {
        let mut java = self.java(jdk, folder);
        java.arg("-cp").arg(jdk.compile(&workspace().join("bench/programs"))).args(arguments.split(' '));
        java
    }

    /// One of the benchmark programs, with the H2 database on its class path.
    pub fn with_h2(self, jdk: &Jdk, folder: &Path, arguments: &str) -> Command {
        let class_path = [jdk.compile(&workspace().join("bench/programs")), tools_dir().join("h2/h2.jar")];
        let mut java = self.java(jdk, folder);
        java.arg("-cp")
            .arg(std::env::join_paths(class_path).expect("plain paths"))
            .args(arguments.split(' '));
        java
    }

    /// `javac` of JDK 21 compiling `java.util` from its own sources.
    pub fn javac(self, jdk: &Jdk, folder: &Path, jvm_flags: &str) -> Command {
        let mut java = self.javac_without_files(jdk, folder, jvm_flags);
        java.arg(format!("@{}", tools_dir().join("java-util/files").display()));
        java
    }

    /// The same for one of those classes, such as `regex/Pattern`.
    pub fn javac_on(self, jdk: &Jdk, folder: &Path, jvm_flags: &str, class: &str) -> Command {
        let mut java = self.javac_without_files(jdk, folder, jvm_flags);
        java.arg("-implicit:none")
            .arg(tools_dir().join(format!("java-util/java.base/java/util/{class}.java")));
        java
    }

    fn javac_without_files(self, jdk: &Jdk, folder: &Path, jvm_flags: &str) -> Command {
        let arguments = format!("{jvm_flags} Javac -nowarn -proc:none -d classes --patch-module");
        let mut java = self.program(jdk, folder, arguments.trim_start());
        java.arg(format!("java.base={}", tools_dir().join("java-util/java.base").display()));
        java
    }
}

/// The row of a figure that may be `most` times async-profiler's.
pub fn beside_async(
    measure: &str,
    [ours, peer]: [&Series; 2],
    unit: &str,
    times: Estimate,
    most: f64,
) -> Row {
    row(
        measure,
        if most == 1.0 {
            "at most async-profiler's".into()
        } else {
            format!("{most} times async-profiler's")
        },
        format!("{:.1}{unit}, {}", ours.centre(), times.show(2, " times")),
        format!("async-profiler {:.1}{unit}", peer.centre()),
        times.at_most(most),
    )
}

/// The same for what each adds to the figure of a run with no profiler, which comes first.
pub fn added_beside_async(measure: &str, [none, ours, peer]: &[Series; 3], unit: &str, most: f64) -> Row {
    let [ours, peer] = [ours, peer].map(|series| series.minus(none));
    beside_async(measure, [&ours, &peer], unit, ours.share_of(&peer), most)
}

/// The row of a slowdown that must stay under a percentage.
pub fn slowdown(measure: impl Into<String>, percent: Estimate, limit: f64, peers: impl Into<String>) -> Row {
    row(measure, format!("under {limit}%"), percent.show(2, "%"), peers, percent.under(limit))
}
