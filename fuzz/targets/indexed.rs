//! Aggregated logs in IndexedFormat, whose every upload ends with the hash that starts the file.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    let parts = input.split_at_checked(32);
    hprofrs_fuzz::read_if(parts.is_some_and(|(hash, rest)| memchr::memmem::find(rest, hash).is_some()), input)
});
