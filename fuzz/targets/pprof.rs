//! pprof, without its gzip.

#![no_main]

use hprofrs_formats::import::Kind;

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    hprofrs_fuzz::read_if(Kind::of(input, true) == Some(Kind::Pprof), input)
});
