//! Whole dumps with something that is hard to get from a JVM.

use std::fs::File;
use std::path::Path;

use hprofrs_model::format::{BasicType, tag};
use hprofrs_test_support::{finish, hprofrs};
use serde_json::{Value, json};

use crate::maker::{Maker, NO_TRACE, save, u4};
use crate::{class, histogram, number, owner, retained, rows};

/// Standard input is read as a stream.
pub fn piped(file: &Path, options: &[&str]) -> Value {
    let output =
        hprofrs().args(["heap", "-", "--json"]).args(options).stdin(File::open(file).unwrap()).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Two arrays of 100 `byte[984]` each, of 1,000 bytes. Trace 7 is on three in one and on one in the other.
fn sampled(sites_note: &str, live_bytes: usize) -> Value {
    let mut maker = Maker::new();
    maker.note("format=1");
    maker.note("run=1");
    maker.class(1, "a.B", 0, &[], &[("BIG", 10), ("SMALL", 11)]);
    maker.class(2, "byte[][]", 0, &[], &[]);
    maker.class(3, "byte[]", 0, &[], &[]);
    maker.trace(7, 1, "fill", 12);
    maker.trace(8, 1, "other", 30);
    for (array, first) in [(10, 100), (11, 200)] {
        maker.objects(array, 2, &Vec::from_iter(first..first + 100));
    }
    for id in 100..300 {
        let trace = match id {
            100..103 | 200 => 7,
            103 => 8,
            _ => NO_TRACE,
        };
        maker.bytes(id, trace, &[0; 984]);
    }
    maker.end_dump();
    maker.note(sites_note);
    let row =
        [&[BasicType::Byte as u8][..], &u4(3), &u4(7), &u4(live_bytes), &u4(1), &u4(live_bytes), &u4(1)]
            .concat();
    maker.record(tag::ALLOC_SITES, &[&[0; 2 + 4 + 4 + 4 + 8 + 8], &u4(1), &row]);
    maker.note("sequence=1");
    retained(save(&maker.file).path())
}

fn site_bytes(owner: &Value) -> Value {
    let sites =
        rows(&owner["sites"]).iter().map(|site| json!([site["stack"][0], site["lines"][0], site["bytes"]]));
    json!([owner["path"][0], sites.collect::<Value>(), owner["bytes_without_site"]])
}

#[test]
fn a_sampled_object_weighs_its_share_of_its_sites_live_bytes() {
    let report = sampled("sites=live:reachable estimated:y", 120_000);
    let owners = rows(&report["heap"]["owners"]);
    assert_eq!(owners[0]["retained_bytes"], 100_416);
    assert_eq!(
        site_bytes(&owners[0]),
        json!(["a.B.BIG", [["a.B.fill", 12, 90_000], ["a.B.other", 30, 1000]], 9416])
    );
    assert_eq!(site_bytes(&owners[1]), json!(["a.B.SMALL", [["a.B.fill", 12, 30_000]], 70_416]));
    assert_eq!(owners[0]["sites"][0]["estimated"], true);
}

#[test]
fn sites_never_add_up_to_more_than_their_owner() {
    let report = sampled("sites=live:reachable estimated:y", 800_000);
    assert_eq!(
        site_bytes(&report["heap"]["owners"][1]),
        json!(["a.B.SMALL", [["a.B.fill", 12, 100_416]], 0])
    );
}

#[test]
fn an_exact_table_scales_nothing() {
    let report = sampled("sites=live:uncollected", 120_000);
    assert_eq!(
        site_bytes(&report["heap"]["owners"][1]),
        json!(["a.B.SMALL", [["a.B.fill", 12, 1000]], 99_416])
    );
}

/// A large segment is split among the cores at places that must be guessed.
#[test]
fn arrays_that_look_like_objects_do_not_mislead_the_parallel_scan() {
    let mut decoy = Maker::new();
    (0..200_000).for_each(|id| decoy.instance(id, 1, &[0]));
    let mut maker = Maker::new();
    maker.class(1, "a.Node", 0, &["next"], &[("FIRST", 1000)]);
    for id in 1000..601_000 {
        maker.instance(id, 1, &[id + 1]);
        match id {
            200_000 => maker.bytes(10, NO_TRACE, &decoy.heap),
            400_000 => maker.bytes(11, NO_TRACE, &vec![0; 9 << 20]),
            _ => {}
        }
    }
    maker.end_dump();
    let file = save(&maker.file);
    let report = histogram(file.path());
    assert_eq!(class(&report, "a.Node")["instances"], 600_000);
    assert_eq!(class(&report, "byte[]")["instances"], 2);
    assert_eq!(report, piped(file.path(), &[]));
    assert_eq!(owner(&retained(file.path()), "a.Node")["retained_bytes"], 600_000 * 16);
}

#[test]
fn of_several_dumps_the_last_is_shown() {
    let mut maker = Maker::new();
    for count in [5, 3] {
        maker.class(1, "a.Node", 0, &[], &[]);
        maker.segment();
        (0..count).for_each(|id| maker.instance(100 + id, 1, &[]));
        maker.end_dump();
    }
    let file = save(&maker.file);
    for report in [histogram(file.path()), piped(file.path(), &[]), piped(file.path(), &["--retained"])] {
        assert_eq!(class(&report, "a.Node")["instances"], 3);
        assert!(report["warnings"][0].as_str().unwrap().starts_with("of 2 heap dumps, this is the last"));
    }
}

#[test]
fn a_long_path_is_shortened_in_the_middle() {
    let mut maker = Maker::new();
    maker.class(1, "a.Node", 0, &["next"], &[]);
    // Two chains of 100 lead to one array.
    for first in [1000, 2000] {
        maker.root(first);
        (first..first + 100)
            .for_each(|id| maker.instance(id, 1, &[if id == first + 99 { 10 } else { id + 1 }]));
    }
    maker.bytes(10, NO_TRACE, &[0; 5000]);
    maker.end_dump();
    let report = retained(save(&maker.file).path());
    let end = ["a.Node.next"; 12];
    assert_eq!(
        owner(&report, "byte[]")["path"],
        json!([&["<other root>"][..], &end, &["<76 more>"], &end].concat())
    );
}

#[test]
fn androids_own_records_are_understood() {
    let mut maker = Maker::new();
    maker.class(1, "java.lang.Object", 0, &["shadow$_klass_", "shadow$_monitor_"], &[]);
    maker.class(2, "a.View", 1, &["pixels"], &[]);
    let id = |id: u64| id.to_be_bytes();
    maker.heap.extend([&[0xFE][..], &u4(65), &id(1), &[0x8E], &id(10), &[0; 8], &[0x90], &id(12)].concat());
    maker.instance(10, 2, &[11, 2, 0]);
    maker.instance(12, 2, &[0, 2, 0]);
    // An array without its elements, of more than 4 GiB.
    maker.heap.extend([&[0xC3][..], &id(11), &u4(0), &u4(1 << 30), &[BasicType::Long as u8]].concat());
    maker.end_dump();
    let report = retained(save(&maker.file).path());
    assert_eq!(number(&class(&report, "a.View")["bytes"]), 2 * 16);
    assert_eq!(owner(&report, "a.View")["retained_bytes"], 16 + 16 + (8_u64 << 30));
    assert_eq!(owner(&report, "a.View")["path"], json!(["<held monitor>"]));
}

#[test]
fn a_layout_that_the_addresses_leave_open_is_called_assumed() {
    let mut maker = Maker::new();
    maker.class(8, "a.Empty", 0, &[], &[]);
    (0..100).for_each(|index| maker.instance(0x1000 + 8 * index, 8, &[]));
    maker.end_dump();
    let report = histogram(save(&maker.file).path());
    // Nothing here has a reference.
    assert_eq!(class(&report, "a.Empty")["bytes"], 800);
    assert_eq!(report["heap"]["layout"]["assumed"], true);
}

#[test]
fn names_stay_text_on_a_terminal() {
    let mut maker = Maker::new();
    maker.class(1, "a.\x1b[2JB", 0, &[], &[("x\n\x07y", 10)]);
    maker.instance(10, 1, &[]);
    maker.end_dump();
    let file = save(&maker.file);
    let text = finish(hprofrs().args(["heap", "--retained"]).arg(file.path())).succeeded().stdout;
    assert!(text.contains(r"a.\u{1b}[2JB.x\n\u{7}y") && !text.contains(['\x1b', '\x07']), "{text}");
}

#[test]
fn a_missing_temporary_folder_is_named_as_the_cause() {
    let mut maker = Maker::new();
    maker.bytes(10, NO_TRACE, &[0; 8]);
    maker.end_dump();
    let (file, folder) = (save(&maker.file), tempfile::tempdir().unwrap());
    let mut command = hprofrs();
    command.args(["heap", "-", "--retained"]).env("TMPDIR", folder.path().join("missing"));
    let output = command.stdin(file.reopen().unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("set TMPDIR"));
}

/// 6,000 `a.Entry` of 16 bytes in one static array, 2,000 in another, and one more that has 100,016 bytes beneath it.
fn entries() -> tempfile::NamedTempFile {
    let mut maker = Maker::new();
    maker.class(1, "a.Entry", 0, &["data"], &[("MANY", 10), ("FEW", 11), ("LARGE", 9000)]);
    maker.class(2, "a.Entry[]", 0, &[], &[]);
    maker.class(3, "b.EntrySet", 0, &[], &[]);
    maker.objects(10, 2, &Vec::from_iter(1000..7000));
    maker.objects(11, 2, &Vec::from_iter(7000..9000));
    (1000..9002).for_each(|id| maker.instance(id, 1, &[if id == 9000 { 12 } else { 0 }]));
    maker.bytes(12, NO_TRACE, &[0; 100_000]);
    maker.end_dump();
    save(&maker.file)
}

#[test]
fn the_paths_to_many_instances_merge_and_add_up() {
    let class = &piped(entries().path(), &["--class", "a.Entry", "--top", "1"])["heap"]["class"];
    assert_eq!((&class["instances"], &class["reachable_instances"]), (&json!(8002), &json!(8001)));
    assert_eq!((rows(&class["largest"]).len(), &class["largest"][0]["id"]), (1, &json!("0x2328")));
    assert_eq!(class["paths_estimated"], true);
    let paths = rows(&class["paths"]);
    assert_eq!((&paths[0]["step"], &paths[0]["retained_bytes"]), (&json!("a.Entry.LARGE"), &json!(100_032)));
    // One path stands for three instances.
    for (path, instances) in paths[1..].iter().zip([6000, 2000]) {
        assert!(number(&path["instances"]).abs_diff(instances) < 3, "{path}");
        assert_eq!(path["paths"][0]["step"], "a.Entry[*]");
    }
    assert_eq!(paths.iter().map(|path| number(&path["retained_bytes"])).sum::<u64>(), 8000 * 16 + 100_032);
}

#[test]
fn an_unknown_class_or_id_gets_the_nearest() {
    let file = entries();
    for (question, told) in [
        (["--class", "entry"], "no class entry; the nearest are a.Entry, "),
        (["--class", "b/EntyrSet"], "the nearest are b.EntrySet, "),
        (["--object", "0x20"], "no object 0x20; nearest to it: 0xc (byte[]) and 0x3e8 (a.Entry)"),
        (["--object", "0xffffffffffffffff"], "nearest to it: 0x2329 (a.Entry)"),
        (["--object", "Entry"], "an id is a number"),
    ] {
        let stderr = finish(hprofrs().arg("heap").arg(file.path()).args(question)).exited_with(2).stderr;
        assert!(stderr.contains(told), "{stderr}");
    }
}
