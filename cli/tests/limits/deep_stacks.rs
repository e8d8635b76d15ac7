//! A stack of a million frames, through every command.

use hprofrs_model::format::{heap_tag, tag};

use crate::Input;
use crate::maker::{Maker, u4};

const DEPTH: usize = 1_000_000;
const DEEP_TRACE: u32 = 9;

/// `a.B.main` calls `a.B.down`, which calls itself. Samples, a site, a lock, call times, and a dump's object and
/// thread all have that stack.
fn deep_profile() -> Input {
    let mut maker = Maker::new();
    maker.note("format=1");
    maker.class(8, "a/B", 0, &[], &[]);
    maker.trace(2, 8, "down", 5);
    maker.trace(3, 8, "main", 1);
    let frames = [2_u64.to_be_bytes().repeat(DEPTH - 1), 3_u64.to_be_bytes().to_vec()].concat();
    let trace = DEEP_TRACE.to_be_bytes();
    maker.record(tag::TRACE, &[&trace, &u4(0), &u4(DEPTH), &frames]);
    maker.note("section=clock:cpu interval_ns:10000000 start:1000 end:2000");
    maker.record(tag::CPU_SAMPLES, &[&u4(3), &u4(1), &u4(3), &trace]);
    maker.record(tag::ALLOC_SITES, &[&[0; 30], &u4(1), &[0], &u4(8), &trace, &u4(16).repeat(4)]);
    maker.note(&format!("lock=trace:{DEEP_TRACE} class:a.B count:1 blocked_ns:1000000"));
    maker.note(&format!("call=trace:{DEEP_TRACE} calls:1 self_ns:1000000"));
    maker.bytes(16, DEEP_TRACE, b"deep");
    maker.instance(24, 8, &[]);
    for (kind, object, detail) in
        [(heap_tag::ROOT_THREAD, 24_u64, trace), (heap_tag::ROOT_JAVA_FRAME, 16, u4(DEPTH - 1))]
    {
        maker.heap.extend([&[kind][..], &object.to_be_bytes(), &u4(1), &detail].concat());
    }
    maker.end_dump();
    maker.note("sequence=1");
    Input::new(&maker.file)
}

#[test]
fn reports_show_all_of_it() {
    let input = deep_profile();
    input.assert_told("hprofrs check input", 0, "input: whole");
    input.assert_told("hprofrs report input", 0, "a.B.down");
    input.assert_told("hprofrs report input --tree >out; grep -m1 -F '[999999]' out", 0, "a.B.down");
    input.assert_told(
        "hprofrs report input --tree --json >out; grep -m1 -o 'depth.: *999999' out",
        0,
        "999999",
    );
}

#[test]
fn pages_and_comparisons_are_written() {
    let input = deep_profile();
    input.assert_told("hprofrs view input -o page; tail -c 20 page", 0, "</html>");
    input.assert_told("hprofrs diff input input --json -o page; tail -c 20 page", 0, "</html>");
}

#[test]
fn conversions_keep_all_of_it() {
    let input = deep_profile();
    let folded = format!("a.B.main{} 3\n", ";a.B.down".repeat(DEPTH - 1));
    for write in ["convert input --to text", "convert input --to binary", "merge input"] {
        let line = format!("hprofrs {write} -o - | gzip -1 >out; hprofrs convert out --to folded");
        assert!(input.run(&line).succeeded().stdout == folded, "{write}");
    }
    input.assert_told("hprofrs convert input --to pprof | gzip -dc | grep -a -o -m1 a.B.main", 0, "a.B.main");
    input.assert_told("hprofrs convert input --to jfr -o out; head -c 3 out", 0, "FLR");
    input.run("hprofrs extract input -o folder; cmp input folder/*").succeeded();
}

#[test]
fn a_dump_names_its_outermost_frame() {
    let input = deep_profile();
    input.assert_told("hprofrs heap input --retained", 0, "<local variable in a.B.main, thread 1>");
    let report = input.json("hprofrs heap input --retained --json");
    assert_eq!(report["heap"]["owners"][0]["sites"][0]["stack"].as_array().unwrap().len(), DEPTH);
}
