//! The agent's option string.

#![no_main]

// The agent is a library only for JVMs, so its parser is compiled again here.
#[allow(dead_code, unused_imports)]
#[path = "../../agent/src/options/mod.rs"]
mod options;

/// This and [`os`] stand in for the little that it takes from the rest of the agent.
mod console {
    pub enum Refusal {
        BadOption(String),
    }
}

mod os {
    use std::os::unix::ffi::OsStrExt;

    pub fn path_from_bytes(bytes: &[u8]) -> std::path::PathBuf {
        std::ffi::OsStr::from_bytes(bytes).into()
    }
}

use console::Refusal;
use options::{Defaults, OnFailure, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    OnFailure::find_in(input);
    for defaults in [Defaults::Current, Defaults::Original] {
        match Options::parse(input, defaults) {
            Ok(options) => {
                assert!(options.frames_to_capture() > options.depth);
                assert!(!options.interval.is_zero() && options.cutoff >= 0.0 && options.slices > 0);
            }
            Err(Refusal::BadOption(fault)) => assert!(!fault.is_empty()),
        }
    }
});
