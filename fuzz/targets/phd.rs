//! OpenJ9's portable heap dumps.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    hprofrs_fuzz::read_if(input.starts_with(hprofrs_reader::PHD_MAGIC), input)
});
