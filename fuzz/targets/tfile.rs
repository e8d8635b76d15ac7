//! Aggregated logs in TFile.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    hprofrs_fuzz::read_if(input.starts_with(b"\xd1\x11\xd3\x68"), input)
});
