//! zip, tar, xz and zstd.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    let is_packed = matches!(input, [b'P', b'K', ..] | [0xfd, b'7', ..] | [0x28, 0xb5, ..]);
    hprofrs_fuzz::read_if(is_packed || input.get(257..262) == Some(b"ustar"), input)
});
