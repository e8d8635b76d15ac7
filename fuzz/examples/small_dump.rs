//! Prints a binary heap dump for the seed corpus. That of any real JVM is a thousand times too large to mutate.

#[allow(dead_code)]
#[path = "../../cli/tests/heap/maker.rs"]
mod maker;

use std::io::{self, Write};

use hprofrs_model::format::heap_tag;
use maker::{Maker, NO_TRACE, u4};

fn main() -> io::Result<()> {
    let mut dump = Maker::new();
    dump.class(8, "java/lang/Class", 0, &["classData"], &[]);
    dump.class(16, "java/lang/Thread", 0, &["name"], &[]);
    dump.class(24, "java/lang/String", 0, &["value", "coder"], &[]);
    dump.class(32, "java/lang/ref/Reference", 0, &["referent"], &[]);
    dump.class(40, "a/B", 32, &["next"], &[("ALL", 800)]);
    dump.class(48, "[La/B;", 0, &[], &[]);
    let constants = [("ARRAY_BYTE_BASE_OFFSET", 16), ("ARRAY_OBJECT_INDEX_SCALE", 4)];
    dump.class(56, "sun/misc/Unsafe", 0, &[], &constants);
    dump.trace(2, 40, "fill", 7);
    dump.segment();
    dump.objects(800, 48, &[808, 0, 816]);
    dump.instance(808, 40, &[816, 824]);
    dump.instance(816, 40, &[824, 808]);
    dump.bytes(824, 2, b"held");
    dump.instance(832, 16, &[840]);
    dump.instance(840, 24, &[848, 0]);
    dump.bytes(848, NO_TRACE, b"main");
    dump.bytes(856, 2, b"local");
    dump.root(816);
    for (kind, object, detail) in [(heap_tag::ROOT_THREAD, 832_u64, 2), (heap_tag::ROOT_JAVA_FRAME, 856, 0)] {
        dump.heap.extend([&[kind][..], &object.to_be_bytes(), &u4(1), &u4(detail)].concat());
    }
    dump.end_dump();
    io::stdout().write_all(&dump.file)
}
