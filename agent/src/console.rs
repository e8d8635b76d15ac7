//! The agent's few messages, each one line on stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::options::{Defaults, Options};

pub fn say(message: impl Display) {
    say_plainly(format_args!("hprofrs: {message}"));
}

/// One write, so that it does not interleave with the program's. A closed stderr is no reason to panic.
pub fn say_plainly(line: impl Display) {
    let line = format!("{}\n", hprofrs_writer::printable(&line.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Why profiling cannot begin.
#[derive(Debug)]
pub enum Refusal {
    BadOption(String),
    Unwritable { path: PathBuf, error: io::Error },
    LoadedTwice,
    Other(String),
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadOption(message) | Self::Other(message) => f.write_str(message),
            Self::Unwritable { path, error } => write!(
                f,
                "cannot write {}: {error}; give file= a writable path in a folder that exists",
                path.display()
            ),
            Self::LoadedTwice => {
                f.write_str("the agent is named twice; remove one, which may be in JAVA_TOOL_OPTIONS")
            }
        }
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

impl From<crate::jvmti::Error> for Refusal {
    fn from(error: crate::jvmti::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// Ends the process. Only for failures before `main`; returning an error would add the JVM's own lines.
pub fn refuse_to_start(refusal: &Refusal, _defaults: Defaults) -> ! {
    say(refusal);
    std::process::exit(1)
}

/// Says which files a dump has written.
pub fn announce_dump(options: &Options, written: &[PathBuf]) {
    if !options.verbose || written.is_empty() {
        return;
    }
    if options.defaults == Defaults::Current {
        let paths: Vec<String> = written.iter().map(|path| path.display().to_string()).collect();
        return say(format_args!("wrote {}", paths.join(" and ")));
    }
    // Scripts wait for the original's line.
    let parts = [
        (options.heap_dump, " Java heap ..."),
        (options.heap_sites, " allocation sites ..."),
        (options.cpu_samples, " CPU usage by sampling running threads ..."),
    ];
    let parts: String = parts.into_iter().filter_map(|(is_on, part)| is_on.then_some(part)).collect();
    say_plainly(format_args!("Dumping{parts} done."));
}
