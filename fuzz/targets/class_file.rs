//! Class files, as the agent rewrites them.

#![no_main]

use hprofrs_bytecode::{ClassFile, Probes, is_chained_constructor_call, rewrite};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // This one takes a method's code alone.
    is_chained_constructor_call(&input[input.len() / 2..], 1);
    let Ok(class) = ClassFile::parse(input) else { return };
    assert!(class.to_bytes() == input, "a class does not come back as it was");
    for probes in [Probes::Allocations, Probes::Calls(&mut |_| Some(40_000))] {
        if let Ok(rewritten) = rewrite(input, "a/Helper", probes) {
            rewritten.bytes.iter().for_each(|bytes| _ = ClassFile::parse(bytes).unwrap());
        }
    }
});
