//! The output of `yarn logs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    hprofrs_fuzz::read_if(memchr::memmem::find(input, b"LogType:").is_some(), input)
});
