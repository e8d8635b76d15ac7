//! Text hprof, heap dumps included.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    hprofrs_fuzz::read_if(input.get(18) != Some(&0), input)
});
