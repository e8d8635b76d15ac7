//! What the tests in `tests/` share: a folder to run a JVM in, and its profile as users would read it.

mod cgroup;

use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_test_support::{Finished, Jdk, agent_arg, finish, hprofrs, hprofrs_json, tool, workspace};
use serde_json::Value;
use tempfile::TempDir;

pub use cgroup::Cgroup;

/// An empty working folder, removed at the end of the test.
pub struct Scene(TempDir);

impl Default for Scene {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Scene {
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// `java` in this folder, with the agent and a group of programs. `arguments` are split at spaces.
    pub fn java(&self, jdk: &Jdk, group: &str, options: &str, arguments: &str) -> Command {
        let mut command = jdk.java(group);
        command.current_dir(self.folder()).arg(agent_arg(options));
        command.args(jdk.no_own_dumps());
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs such a command, which must succeed.
    #[track_caller]
    pub fn run(&self, jdk: &Jdk, group: &str, options: &str, arguments: &str) -> Finished {
        finish(&mut self.java(jdk, group, options, arguments)).succeeded()
    }

    /// `java` in this folder, with the jar and the programs that use it, and no agent.
    pub fn java_with_jar(&self, jdk: &Jdk, jar: &Path) -> Command {
        let mut command = jdk.java_with_jar("labels", jar);
        command.current_dir(self.folder()).args(jdk.no_own_dumps());
        command
    }

    /// Builds a JNI library in this folder from a C file in `programs/`. `None`, as a skip, without a compiler.
    pub fn jni_library(&self, jdk: &Jdk, source: &str, flags: &[&str]) -> Option<PathBuf> {
        let source = workspace().join("jvm-tests/programs").join(source);
        let library = self.path(&format!("lib{}.so", source.file_stem()?.display()));
        let mut cc = Command::new(tool("cc")?);
        cc.args(["-shared", "-fPIC", "-O2"]).args(flags).arg("-o").arg(&library);
        cc.args(["include", "include/linux"].map(|folder| format!("-I{}", jdk.home.join(folder).display())));
        finish(cc.arg(source)).succeeded();
        Some(library)
    }

    pub fn file_names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder()).expect("the folder exists").flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `hprofrs report --json`
    pub fn report(&self, name: &str) -> Value {
        self.report_with(name, &[])
    }

    pub fn report_with(&self, name: &str, arguments: &[&str]) -> Value {
        let path = self.path(name);
        hprofrs_json(
            ["report".as_ref(), path.as_os_str()].into_iter().chain(arguments.iter().map(AsRef::as_ref)),
        )
    }

    /// The same for a file that is being written. `None` until it has a slice of CPU time.
    pub fn report_if_any(&self, name: &str) -> Option<Value> {
        let report = finish(hprofrs().args(["report", "--json"]).arg(self.path(name)));
        serde_json::from_str(&report.stdout).ok().filter(|report: &Value| report["cpu"].is_object())
    }

    pub fn stacks(&self, name: &str) -> Stacks {
        Stacks::of(&self.path(name), &[])
    }

    #[track_caller]
    pub fn assert_whole(&self, name: &str) {
        finish(hprofrs().arg("check").arg(self.path(name))).succeeded();
    }
}

#[derive(Clone, Debug)]
pub struct Stack {
    /// `(no thread)` where there is none.
    pub thread: String,
    /// Outermost first.
    pub frames: Vec<String>,
    pub count: f64,
}

impl Stack {
    pub fn has(&self, method: &str) -> bool {
        self.frames.iter().any(|frame| frame == method)
    }

    pub fn leaf(&self) -> &str {
        self.frames.last().map_or("", String::as_str)
    }
}

#[derive(Clone, Debug)]
pub struct Stacks(pub Vec<Stack>);

impl Stacks {
    /// From `hprofrs convert --to folded`, with further arguments such as `--lines` or `--metric`.
    pub fn of(file: &Path, arguments: &[&str]) -> Self {
        Self::parse(&Self::fold(file, "thread", arguments).succeeded().stdout)
    }

    /// With the labels in place of the thread. There are none if the file does not have the metric yet.
    pub fn by_label(file: &Path, metric: &str) -> Self {
        Self::parse(&Self::fold(file, "label", &["--metric", metric]).stdout)
    }

    fn fold(file: &Path, group: &str, arguments: &[&str]) -> Finished {
        finish(hprofrs().args(["convert", "--to", "folded", "--group-by", group]).args(arguments).arg(file))
    }

    fn parse(folded: &str) -> Self {
        let stack = |line: &str| {
            let (names, count) = line.rsplit_once(' ').expect("a stack and a count");
            let mut names = names.split(';').map(str::to_owned);
            let thread = names.next().expect("a thread");
            Stack { thread, frames: names.collect(), count: count.parse().expect("a count") }
        };
        Self(folded.lines().map(stack).collect())
    }

    pub fn sum(&self, is_counted: impl Fn(&Stack) -> bool) -> f64 {
        self.0.iter().filter(|stack| is_counted(stack)).map(|stack| stack.count).sum()
    }

    pub fn total(&self) -> f64 {
        self.sum(|_| true)
    }

    /// The count in a method and its callees.
    pub fn under(&self, method: &str) -> f64 {
        self.sum(|stack| stack.has(method))
    }
}

/// The labels that each step of `Steps` had, in order.
pub fn labels_of_steps(file: &Path) -> Vec<String> {
    let steps = Stacks::by_label(file, "allocated").0.into_iter();
    let steps = steps.filter(|stack| stack.has("Steps.step") && stack.leaf() == "long[]");
    steps.map(|stack| stack.thread).collect()
}

/// As Linux has them, cut to 15 bytes.
pub fn thread_names(pid: u32) -> Vec<String> {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).expect("the JVM runs").flatten();
    let names = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("comm")).ok());
    names.map(|name| name.trim_end().into()).collect()
}

/// For programs that mostly wait, which one after another would take long.
pub fn side_by_side(jdks: impl IntoIterator<Item = &'static Jdk>, test: impl Fn(&'static Jdk) + Sync) {
    std::thread::scope(|scope| {
        for jdk in jdks {
            let test = &test;
            std::thread::Builder::new()
                .name(jdk.to_string())
                .spawn_scoped(scope, move || test(jdk))
                .expect("a thread");
        }
    });
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, margin: f64, what: &str) {
    assert!((found - expected).abs() <= margin, "{what}: found {found}, expected {expected} ± {margin}");
}

/// The margin for a share measured from this many samples: chance exceeds it once in 150,000 tries.
pub fn share_margin(share: f64, samples: f64) -> f64 {
    4.5 * (share * (1.0 - share) / samples).sqrt()
}

/// The sum of one figure of `report --json` over the sites of a class that have a method in their stack.
pub fn site_sum(report: &Value, class: &str, method: &str, figure: &str) -> f64 {
    let sites = report["sites"].as_array().expect("the report has sites").iter();
    let has_method =
        |site: &&Value| site["stack"].as_array().is_some_and(|stack| stack.iter().any(|name| name == method));
    sites
        .filter(|site| site["class"] == class)
        .filter(has_method)
        .filter_map(|site| site[figure].as_f64())
        .sum()
}
