//! What the suites in `src/bin` share: timing a command, paired rounds, and the table of results.

mod contest;
mod instructions;
pub mod pauses;
pub mod peers;
pub mod spark;
mod table;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use hprofrs_test_support::{Jdk, printed_value, workspace};

pub use contest::{contest, duet, time_or_instructions, together};
pub use hprofrs_statistics::{Estimate, Rounds, Series, Verdict};
pub use table::{Row, report, row};

/// What one run of a command cost.
#[derive(Clone, Debug)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_resident_mb: f64,
    /// Where the machine counts them.
    pub instructions: Option<f64>,
    pub stdout: String,
}

impl Cost {
    /// The number in the last line of stdout that reads `NAME=NUMBER`.
    pub fn value(&self, name: &str) -> f64 {
        printed_value(&self.stdout, name).unwrap_or_else(|| panic!("no {name}= in {}", self.stdout))
    }
}

/// Runs a command, which must succeed, from launch to exit.
#[expect(clippy::zombie_processes, reason = "wait4 reaps the child, and gives its own usage")]
pub fn measure(command: &mut Command) -> Cost {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().expect("a temporary file"));
    let read = |file: &tempfile::NamedTempFile| {
        String::from_utf8_lossy(&std::fs::read(file.path()).expect("a readable file")).into_owned()
    };
    command
        .stdin(Stdio::null())
        .stdout(stdout.reopen().expect("stdout"))
        .stderr(stderr.reopen().expect("stderr"));
    let counter = instructions::Counter::open();
    let start = Instant::now();
    let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut status = -1;
    // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    let wall_seconds = start.elapsed().as_secs_f64();
    assert_eq!(status, 0, "{command:?} failed: {}", read(&stderr));
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        wall_seconds,
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_resident_mb: usage.ru_maxrss as f64 / 1024.0,
        instructions: counter.and_then(instructions::Counter::read),
        stdout: read(&stdout),
    }
}

/// Builds a library in the folder from a C file of this repository, which may use JNI.
pub fn c_library(jdk: &Jdk, folder: &Path, source: &str) -> PathBuf {
    let (mut cc, source) = (Command::new("cc"), workspace().join(source));
    let library = folder.join(source.file_name().expect("a file")).with_extension("so");
    cc.args(["-shared", "-fPIC", "-O2", "-fomit-frame-pointer", "-o"]).arg(&library);
    cc.args(["include", "include/linux"].map(|folder| format!("-I{}", jdk.home.join(folder).display())));
    measure(cc.arg(source));
    library
}

/// Whether the command line names this measure, or none at all.
pub fn is_wanted(measure: &str) -> bool {
    let named: Vec<String> = std::env::args().skip(1).collect();
    named.is_empty() || named.iter().any(|name| name == measure)
}
