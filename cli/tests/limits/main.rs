//! The limits of `docs/inputs.md`. Every command here runs with 1 GB of memory at most.

mod aggregated;
mod bombs;
mod deep_stacks;
#[allow(dead_code)]
#[path = "../heap/maker.rs"]
mod maker;
mod streaming;

use std::fs;
use std::io::Write;
use std::process::Command;

use hprofrs_test_support::{Finished, finish, hprofrs};
use tempfile::TempDir;

const PROFILE: &str = include_str!("../../../reader/tests/reading/profile.txt");
const TEXT_HEADER: &[u8] = b"JAVA PROFILE 1.0.1, created Mon Jan  5 09:30:00 2015\n--------\n";

/// A folder with a file named `input`.
struct Input(TempDir);

impl Input {
    fn new(bytes: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("input"), bytes).unwrap();
        Self(folder)
    }

    /// A command line for the shell, in which `hprofrs` is the program.
    fn run(&self, line: &str) -> Finished {
        let script = format!("ulimit -v 1000000; hprofrs() {{ \"$0\" \"$@\"; }}; {line}");
        finish(Command::new("sh").args(["-ec", &script]).arg(hprofrs().get_program()).current_dir(&self.0))
    }

    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(line).succeeded().stdout).unwrap()
    }

    #[track_caller]
    fn assert_told(&self, line: &str, code: i32, words: &str) {
        let Finished { stdout, stderr, .. } = self.run(line).exited_with(code);
        assert!(stdout.contains(words) || stderr.contains(words), "{line}: no {words:?} in {stdout}{stderr}");
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
