//! A damaged dump gives what could be read, and where the damage is.

use std::convert::Infallible;

use hprofrs_heap::{Heap, Progress};
use hprofrs_reader::{Found, Scanner};
use hprofrs_test_support::{finish, hprofrs};
use serde_json::Value;

use crate::crafted::piped;
use crate::maker::{Maker, NO_TRACE, save, u4};
use crate::questions::ask_everything;
use crate::{class, histogram, owner, retained, rows};

const NODE_RECORD: usize = 1 + 8 + 4 + 8 + 4 + 8;

const TEXT: &str = "JAVA PROFILE 1.0.1, created Fri Dec 25 10:04:57 2026

--------

TRACE 300001:
\ta.B.fill(B.java:12)
HEAP DUMP BEGIN (3 objects, 72 bytes) Fri Dec 25 10:05:05 2026
ROOT 1 (kind=<system class>, name=a.B)
CLS 1 (name=a.B, trace=300000)
\tstatic FIRST\t10
OBJ 10 (sz=24, trace=300001, class=a.B@1)
\treferent\t11
OBJ 11 (sz=24, trace=300001, class=a.B@1)
\tnext\t\t12
OBJ 12 (sz=24, trace=300001, class=a.B@1)
HEAP DUMP END
";

/// Two segments of ten nodes each, and the offset of the first node in each.
fn two_segments() -> (Vec<u8>, [usize; 2]) {
    let mut maker = Maker::new();
    maker.class(1, "a.Node", 0, &["next"], &[("FIRST", 100)]);
    maker.segment();
    (100..110).for_each(|id| maker.instance(id, 1, &[id + 1]));
    let first = maker.segment();
    (110..120).for_each(|id| maker.instance(id, 1, &[if id == 119 { 0 } else { id + 1 }]));
    let second = maker.end_dump();
    (maker.file, [first, second])
}

#[track_caller]
fn assert_warns(report: &Value, part: &str) {
    let warnings = &report["warnings"];
    assert!(
        rows(warnings).iter().any(|warning| warning.as_str().unwrap().contains(part)),
        "no {part} in {warnings}"
    );
}

/// Files and streams take different ways through the code.
#[track_caller]
fn check(bytes: &[u8], nodes: usize, warning: &str) {
    let file = save(bytes);
    let file = file.path();
    for report in [histogram(file), retained(file), piped(file, &[]), piped(file, &["--retained"])] {
        assert_eq!(class(&report, "a.Node")["instances"], nodes);
        assert_warns(&report, warning);
    }
}

#[test]
fn a_cut_dump_gives_its_whole_objects() {
    let (bytes, [_, second]) = two_segments();
    let torn = second + 3 * NODE_RECORD;
    for into_record in [0, 5, NODE_RECORD - 1] {
        check(&bytes[..torn + into_record], 13, &format!("at byte {torn}: the heap dump is cut short"));
    }
    let report = retained(save(&bytes[..torn]).path());
    assert_eq!(owner(&report, "a.Node")["retained_bytes"], 13 * 16);
    assert_warns(&report, "lacks the target of 1 reference");
}

#[test]
fn a_dump_cut_between_segments_is_not_taken_for_whole() {
    let (bytes, [_, second]) = two_segments();
    check(&bytes[..second - 9], 10, &format!("at byte {}", second - 9));
}

#[test]
fn a_file_cut_before_its_dump_says_so() {
    let file = save(&two_segments().0[..60]);
    let stderr = finish(hprofrs().arg("heap").arg(file.path())).exited_with(2).stderr;
    assert!(stderr.contains("has no heap dump, and is damaged: at byte 52"), "{stderr}");
}

#[test]
fn reading_goes_on_at_the_segment_after_the_damage() {
    let (whole, [first, _]) = two_segments();
    let bad = first + 4 * NODE_RECORD;
    let mut bytes = whole.clone();
    bytes[bad] = 0x77;
    check(&bytes, 14, &format!("at byte {bad}: unknown heap record tag 0x77"));
    let mut problems = Vec::new();
    let verify = |found: Found<'_, '_>| hprofrs_heap::verify(found).map(|parsed| problems = parsed.problems);
    Scanner::default().scan(&[save(&bytes).path()], verify).unwrap();
    assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.offset)), [Some(bad as u64)]);

    let mut bytes = whole;
    bytes[bad + 21..][..4].copy_from_slice(&[0xFF; 4]);
    check(&bytes, 14, &format!("at byte {bad}: a heap record runs past the end of its segment"));
}

#[test]
fn lengths_of_gigabytes_in_a_small_file_are_only_a_cut() {
    let (mut bytes, [_, second]) = two_segments();
    let last = second + 9 * NODE_RECORD;
    bytes[second - 4..second].copy_from_slice(&u4(0xFFFF_FFF0));
    bytes[last + 21..][..4].copy_from_slice(&u4(0xF000_0000));
    check(&bytes, 19, &format!("at byte {last}: the heap dump is cut short"));
}

/// Older JVMs write a segment's length last.
#[test]
fn a_segment_whose_length_was_never_written_is_read_to_the_end() {
    let (mut bytes, [_, second]) = two_segments();
    bytes[second - 4..second].fill(0);
    let torn = second + 6 * NODE_RECORD;
    check(&bytes[..torn + 3], 16, &format!("at byte {torn}: the heap dump is cut short"));
}

/// The original agent writes its classes last.
#[test]
fn objects_whose_class_record_was_cut_off_keep_their_name() {
    let mut maker = Maker::new();
    (100..110).for_each(|id| maker.instance(id, 1, &[0]));
    maker.class(1, "a.Node", 0, &["next"], &[]);
    let start = maker.end_dump();
    check(&maker.file[..start + 10 * NODE_RECORD + 4], 10, "does not describe the class of 10 objects");
}

#[test]
fn classes_that_extend_each_other_end() {
    let mut maker = Maker::new();
    maker.class(1, "a.Node", 2, &["next"], &[("FIRST", 100)]);
    maker.class(2, "a.Other", 1, &["more"], &[]);
    maker.instance(100, 1, &[0, 0]);
    maker.end_dump();
    assert_eq!(owner(&retained(save(&maker.file).path()), "a.Node")["retained_bytes"], 24);
}

#[test]
fn a_text_dump_survives_garbled_lines_and_a_cut() {
    // Only a `Reference` has a weak field of that name.
    for whole in [TEXT.to_owned(), format!("\u{feff}{}", TEXT.replace('\n', "\r\n"))] {
        let report = retained(save(whole.as_bytes()).path());
        assert_eq!(owner(&report, "a.B")["sites"][0]["bytes"], 72);
        assert_eq!(rows(&report["warnings"]).len(), 0);
    }

    let garbled = TEXT.replace("OBJ 11 (sz=24", "OBJ 11 (sz=?4");
    let report = retained(save(garbled.as_bytes()).path());
    assert_eq!(
        (&class(&report, "a.B")["instances"], &report["heap"]["reachable_bytes"]),
        (&2.into(), &24.into())
    );
    assert_warns(&report, &format!("at byte {}: the line is no entry", TEXT.find("OBJ 11").unwrap()));

    let report = histogram(save(&TEXT.as_bytes()[..TEXT.find("OBJ 12").unwrap() + 12]).path());
    assert_eq!(class(&report, "a.B")["instances"], 2);
    assert_warns(&report, "cut short");
}

#[test]
fn a_text_dump_shows_references_and_refuses_what_needs_values() {
    let file = save(TEXT.as_bytes());
    let object = &piped(file.path(), &["--object", "11"])["heap"]["object"];
    assert_eq!(
        (&object["fields"][0]["name"], &object["fields"][0]["value"]["id"]),
        (&"next".into(), &"0x12".into())
    );
    for (question, told) in [("--waste", "only a binary hprof dump has"), ("--threads", "does not say")] {
        assert!(
            finish(hprofrs().arg("heap").arg(file.path()).arg(question)).exited_with(2).stderr.contains(told)
        );
    }
}

#[test]
fn random_damage_never_panics_and_leaves_consistent_figures() {
    let mut maker = Maker::new();
    maker.class(1, "java.lang.ref.Reference", 0, &["referent"], &[]);
    maker.class(2, "a.Node", 1, &["next"], &[("FIRST", 100)]);
    maker.class(3, "[La/Node;", 0, &[], &[]);
    maker.trace(7, 2, "fill", 12);
    (100..110).for_each(|id| maker.instance(id, 2, &[id + 1, 111]));
    maker.segment();
    maker.objects(110, 3, &[100, 0, 105, 112]);
    maker.bytes(111, NO_TRACE, &[1; 20]);
    maker.bytes(112, 7, &[2; 9]);
    maker.root(110);
    maker.end_dump();

    let mut with_owners = 0;
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = if seed % 4 == 0 { TEXT.as_bytes().to_vec() } else { maker.file.clone() };
        for _ in 0..random.usize(1..5) {
            let at = random.usize(bytes.len() / 4..bytes.len());
            bytes[at] = [0, 1, 2, 100, 0xFF, b'9', random.u8(..)][random.usize(..7)];
        }
        let file = save(&bytes);
        let Ok(_) = Scanner::default().scan(&[file.path()], |found| {
            with_owners += usize::from(ask_everything(&Heap::load(found, Progress::default()).unwrap()) > 0);
            Ok::<(), Infallible>(())
        });
    }
    assert!(with_owners > 500, "only {with_owners} files reached the dominator tree");
}
