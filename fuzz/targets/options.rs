//! The agent's option string.

#![no_main]

// The agent is a library only for JVMs, so its parser is compiled again here.
#[allow(dead_code, unused_imports)]
#[path = "../../agent/src/options/mod.rs"]
mod options;

use options::{Defaults, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for defaults in [Defaults::Current, Defaults::Original] {
        match Options::parse(input, defaults) {
            Ok(options) => {
                assert!(options.frames_to_capture() > options.depth);
                assert!(!options.interval.is_zero() && options.cutoff >= 0.0 && options.slices > 0);
            }
            Err(fault) => assert!(!fault.is_empty()),
        }
    }
});
