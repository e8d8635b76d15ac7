//! The text format, however it was written and saved.

use std::io::Write;

use hprofrs_model::{Measure, Profile, Section, Values};
use hprofrs_reader::HeapPart;

use crate::support::*;

pub const PROFILE: &str = include_str!("profile.txt");
const HEADER: &str = "JAVA PROFILE 1.0.1, created Mon Jan 05 09:30:00 2015\n--------\n";
const TILL: &str = "[main] shop.Till.add:12 shop.Main.main:5";

#[track_caller]
pub fn assert_is_the_profile(profile: &Profile) {
    let worker = "[wörker] java.lang.Object.hashCode:native shop.Café.<init>";
    assert_eq!(samples(profile), table([(TILL, 65), (worker, 30)]));
    let arrays = format!("long[] at {TILL}");
    assert_eq!(
        sites(profile),
        table([(&arrays, [6000, 10, 12000, 20]), ("shop.Item at ", [2000, 100, 2000, 100])])
    );
    let run = &profile.runs[0];
    assert_eq!(
        (run.sections[0].rows.unlisted.weight, run.sites().unwrap().head.unlisted.live_bytes),
        (5, 2000)
    );
    assert_eq!(rows(profile, Measure::Calls)[0].1, Values::new(151_000_000, 7));
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_profile_reads_the_same_however_it_was_saved() {
    let crlf = PROFILE.replace('\n', "\r\n");
    let (front, back) = PROFILE.as_bytes().split_at(500);
    let saved: [Vec<u8>; _] = [
        PROFILE.into(),
        crlf.clone().into(),
        format!("\u{feff}{PROFILE}").into(),
        utf16(&crlf, u16::to_le_bytes),
        utf16(PROFILE, u16::to_be_bytes),
        PROFILE.replace(".00%", ",00%").replace(".50%", ",50%").into(),
        PROFILE.replace('\t', "    ").replace('\n', "  \n\n").into(),
        PROFILE.replace('\t', "").into(),
        PROFILE.replace('\t', " ").replace(' ', "\u{a0}").replacen('\u{a0}', " ", 2).into(),
        PROFILE.trim_end().into(),
        format!(
            "Picked up JAVA_TOOL_OPTIONS\nTRACE 09:30:00 starting\n{PROFILE}Dumping CPU usage ... done.\n"
        )
        .into(),
        [gzip(front), gzip(back)].concat(),
        [bzip2(front), bzip2(back)].concat(),
        gzip(&bzip2(&utf16(PROFILE, u16::to_le_bytes))),
    ];
    for bytes in saved {
        assert_is_the_profile(&parse_whole(&bytes));
    }
}

#[test]
fn appended_files_are_separate_profiles() {
    let (profiles, _) =
        parse_all(&[PROFILE.as_bytes(), &crate::binary::small_profile(), PROFILE.as_bytes()].concat());
    assert_eq!(
        profiles.iter().map(|parsed| parsed.contents.cpu_samples.unwrap()).collect::<Vec<_>>(),
        [100, 9, 100]
    );
    assert!(profiles.iter().all(|parsed| parsed.problems.is_empty()));
}

#[test]
fn names_may_hold_anything() {
    let body = b"THREAD START (obj=1, id = 7, name=\"a \"b\"\nc \xed\xa0\xbd\xed\xb8\x80\", group=\"main\")
TRACE 1: (thread=7)
\tK\xff.adds (twice)(My (old) File.kt:3)
\t<native>.inflate.part.0(<Unknown Source>:Unknown line)
CPU SAMPLES BEGIN (total = 1)
1 100.00% 100.00% 1 1 K.adds (twice)
CPU SAMPLES END
";
    let profile = parse_whole(&[HEADER.as_bytes(), body].concat());
    assert_eq!(
        samples(&profile),
        table([("[a \"b\"\nc 😀] K\u{fffd}.adds (twice):3 <native>.inflate.part.0", 1)])
    );
}

#[test]
fn later_dumps_add_samples_and_replace_sites() {
    let later =
        "SITES BEGIN (ordered by live bytes)\n1 100.00% 100.00% 600 1 18000 30 300001 long[]\nSITES END
CPU SAMPLES BEGIN (total = 4)\n1 100.00% 100.00% 4 300002 shop.Till.add\nCPU SAMPLES END\n";
    let profile = parse_whole(format!("{PROFILE}{later}").as_bytes());
    assert_eq!(profile.runs[0].sections_of(Measure::Cpu).map(Section::total).collect::<Vec<_>>(), [100, 4]);
    assert_eq!(samples(&profile)[TILL], 69);
    assert_eq!(sites(&profile).into_values().collect::<Vec<_>>(), [[600, 1, 18000, 30], [0, 0, 2000, 100]]);
}

#[test]
fn the_early_dialect_has_signatures_true_lock_times_and_trace_0() {
    let body = "TRACE 4:\n\ta.B.run(<Unknown>:Unknown line)
SITES BEGIN (ordered by live bytes)\n1 50.00% 50.00% 8 1 -2147483648 2 4 [[C\n2 50.00% 100.00% 8 1 8 1 0 [B\n3 0.00% 100.00% 0 0 8 1 0 [B\nSITES END
MONITOR TIME BEGIN (total = 80 ms)\n1 25.00% 25.00% 3 4 a.Gate (Java)\nMONITOR TIME END\n";
    let parsed = parse(format!("{HEADER}{body}").as_bytes());
    let expected = [
        ("char[][] at a.B.run", [8, 1, 1 << 31, 2]),
        ("byte[] at <unknown>.<unknown>", [8, 1, 8, 1]),
        ("byte[] #2 at <unknown>.<unknown>", [0, 0, 8, 1]),
    ];
    assert_eq!(sites(&parsed.profile), table(expected));
    assert_eq!(rows(&parsed.profile, Measure::Locks)[0].1.weight, 20_000_000);
    assert!(parsed.problems.len() == 2 && !parsed.problems.iter().any(|problem| problem.is_damage()));
}

#[test]
fn self_times_of_call_pairs_leave_out_callees() {
    let pairs = "count callee caller time\n8 a.B.leaf(I)V a.B.middle()V 30\n2 a.B.middle()V a.B.main()V 40
1 a.B.main()V <unknown caller> 100\ncount callee caller time\n2 a.B.leaf(I)V a.B.middle()V 0\n";
    let profile = parse(pairs.as_bytes()).profile;
    let calls = rows(&profile, Measure::Calls).into_iter();
    let calls =
        calls.map(|(site, time)| (stack(&profile, site.trace), (time.count, time.weight / 1_000_000)));
    let expected =
        [("a.B.leaf a.B.middle", (10, 30)), ("a.B.middle a.B.main", (2, 10)), ("a.B.main", (1, 60))];
    assert_eq!(table(expected), calls.collect());
}

#[test]
fn heap_dump_lines_are_handed_over_with_their_offsets() {
    let text = format!(
        "{HEADER}HEAP DUMP BEGIN (1 objects, 8 bytes)\r\nOBJ 5 (sz=8)\r\n\tnext\t6\r\nHEAP DUMP END\r\n"
    );
    let mut count = 0;
    scan(text.as_bytes(), |found| {
        found.parse_with_heap(&mut |part| {
            let HeapPart::Line { offset, bytes } = part else { panic!("text has only lines") };
            assert_eq!(text[offset as usize..].lines().next().unwrap().as_bytes(), bytes);
            count += 1;
        })
    });
    assert_eq!(count, 4);
}

#[test]
fn damage_is_named_and_placed() {
    let row = PROFILE.find("   2 30.00%").unwrap();
    let cut = parse(&PROFILE.as_bytes()[..row + 30]);
    assert_eq!(samples(&cut.profile), table([(TILL, 50)]));
    assert!(cut.problems[0].message.contains("cut short in the CPU SAMPLES section"));

    let garbled = PROFILE.replace("30 300003", "3O 300003");
    assert_told(garbled.as_bytes(), &format!("at byte {row}: skipped a line"));
    assert_told(PROFILE.replace("SITES END\n", "").as_bytes(), "the SITES section has no end");
    assert_told(
        PROFILE.replace("30 300003", "30 300009").as_bytes(),
        "trace 300009 is used but never defined",
    );
    assert_told(
        &PROFILE.as_bytes()[PROFILE.find("TRACE 300001").unwrap() - 5..],
        "start of the profile is missing",
    );
    let packed = gzip(PROFILE.as_bytes());
    assert_told(&packed[..packed.len() - 30], "the gzip data is cut short");
    assert_told(&[&packed[..packed.len() - 8], &[0; 8]].concat(), "the gzip data is damaged");
    survives_mutation(PROFILE.as_bytes(), 1);
}

#[test]
fn foreign_files_are_named() {
    for (bytes, words) in [
        (&b"heap profile: 1: 2 [3: 4] @ heap/8\n"[..], "go tool pprof -proto"),
        (&gzip(b"// Version: JRE 21"), "classic heap dump"),
        (b"PK\x03\x04", "zip"),
        (b"2026-01-05\nFull thread dump OpenJDK", "a thread dump"),
        (b"main;run 12\nand\nso on\n", "folded stacks"),
        (b"<!DOCTYPE html>\n<pre>\nJAVA PROFILE 1.0.1, created", "a web page"),
        (PROFILE.replace('\n', "\r").as_bytes(), "lone carriage return"),
        (b"", "empty"),
        (b"hello\n", "neither an hprof file"),
    ] {
        assert_told(bytes, words);
    }
}
