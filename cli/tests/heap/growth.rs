//! `diff --by retained`

use std::fs;
use std::path::{Path, PathBuf};

use hprofrs_test_support::{Finished, Jdk, Running, agent_arg, finish, hotspot, hprofrs, openj9s};
use serde_json::{Value, json};

use crate::maker::{Maker, NO_TRACE, save};
use crate::{row, rows};

fn diff(options: &str, before: &Path, after: &Path) -> Finished {
    finish(
        hprofrs().args(["diff", "--by", "retained"]).args(options.split_whitespace()).args([before, after]),
    )
}

#[track_caller]
fn gate(options: &str, before: &Path, after: &Path, code: i32) -> Value {
    let finished = diff(&format!("--json {options}"), before, after).exited_with(code);
    serde_json::from_str::<Value>(&finished.stdout).unwrap()["diff"].take()
}

fn growth(row: &Value) -> f64 {
    row["after"].as_f64().unwrap() - row["before"].as_f64().unwrap()
}

/// The names of the rows that changed by more than so many bytes, the shortest paths first.
fn changed(diff: &Value, bytes: f64) -> Vec<&str> {
    let changed = rows(&diff["rows"]).iter().filter(|row| growth(row).abs() > bytes);
    let mut names: Vec<&str> = changed.map(|row| row["name"].as_str().unwrap()).collect();
    names.sort_by_key(|name| name.matches(" > ").count());
    names
}

/// A dump of `Growing`, by the JVM itself.
fn dump(jdk: &Jdk, folder: &Path, args: &[&str]) -> PathBuf {
    let file = folder.join(args.concat());
    let mut jvm = Running::start(jdk.java("heap-analysis").arg("Growing").args(args));
    jvm.wait_for_output("ready");
    let command = if jdk.is_openj9 {
        &["Dump.heap", "request=exclusive+compact+prepwalk"][..]
    } else {
        &["GC.heap_dump"]
    };
    finish(jdk.tool("jcmd").arg(jvm.pid().to_string()).args(command).arg(&file)).succeeded();
    file
}

#[test]
fn only_the_leak_grows_though_addresses_lambdas_hashes_and_locals_differ() {
    for jdk in [8, 25].into_iter().filter_map(hotspot).chain(openj9s()) {
        let folder = tempfile::tempdir().unwrap();
        let [before, after] =
            [&["500"][..], &["2000", "otherwise"]].map(|args| dump(jdk, folder.path(), args));
        let diff = gate("--fail-above 10", &before, &after, 1);
        let [server, sessions, entry, buffer] = match jdk.is_openj9 {
            true => [
                "Growing.<static>",
                "Growing$Server.<field>",
                "java.util.HashMap.<element>",
                "Growing$Session.<field>",
            ],
            false => [
                "Growing.SERVER",
                "Growing$Server.sessions",
                "java.util.HashMap[*]",
                "Growing$Session.buffer",
            ],
        };
        let member = format!("{server} > {sessions} > {entry}");
        let expected = [
            format!("{server}: Growing$Server"),
            format!("{server} > {sessions}: java.util.HashMap"),
            format!("{member}: Growing$Session"),
            format!("{member} > {buffer}: byte[]"),
        ];
        // Each of the other parts has a megabyte or more.
        assert_eq!(changed(&diff, 400_000.0), expected, "{jdk}");
        let session_bytes = 16.0 + if jdk.is_openj9 { 4008.0 } else { 4016.0 };
        for leak in
            [row(&diff["rows"], "name", &expected[2]), row(&diff["classes"], "name", "Growing$Session")]
        {
            assert_eq!(growth(leak), 1500.0 * session_bytes, "{jdk}");
            assert_eq!(leak["instances"], json!({"before": 500.0, "after": 2000.0}), "{jdk}");
        }
        assert_eq!(diff["rows"][2]["path"], json!([server, sessions, entry]), "{jdk}");
        assert!(growth(row(&diff["classes"], "name", "Growing$$Lambda")).abs() < 100.0, "{jdk}");
    }
}

#[test]
fn growth_comes_with_the_line_that_allocated_it() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = ["0", "2000"].map(|sessions| {
        let file = folder.path().join(sessions);
        let agent = agent_arg(&format!("heap=all,allocinterval=64k,file={}", file.display()));
        finish(jdk.java("heap-analysis").args([&agent, "Growing", sessions])).succeeded();
        file
    });
    let page = folder.path().join("page.html");
    let text = diff(&format!("-o {}", page.display()), &before, &after).succeeded().stdout;
    let after_buffer = text.split_once(".buffer: byte[]\n").unwrap_or_else(|| panic!("{text}")).1;
    assert!(after_buffer.trim_start().starts_with("at Growing$Session.<init>(Growing.java:"), "{text}");
    assert!(fs::File::open(page).is_ok_and(hprofrs_viewer::is_page));
}

/// Two statics, each with a list of nodes that have 1,024 bytes with their payloads.
fn lists(lengths: [u64; 2]) -> Vec<u8> {
    let mut maker = Maker::new();
    maker.class(1, "a.B", 0, &[], &[("FIRST", 1000), ("SECOND", 5000)]);
    maker.class(2, "a.Node", 0, &["next", "payload"], &[]);
    for (first, length) in [1000, 5000].into_iter().zip(lengths) {
        for id in (first..).step_by(2).take(length as usize) {
            maker.instance(id, 2, &[if id == first + 2 * (length - 1) { 0 } else { id + 2 }, id + 1]);
            maker.bytes(id + 1, NO_TRACE, &[0; 984]);
        }
    }
    maker.end_dump();
    maker.file
}

#[test]
fn a_path_fails_the_gate_even_where_another_shrinks_as_much() {
    let (before, after) = (save(&lists([100, 100])), save(&lists([130, 70])));
    let diff = gate("--fail-above 14", before.path(), after.path(), 1);
    assert_eq!((growth(&diff["total"]), &diff["total"]["failed"]), (0.0, &json!(false)));
    let first = &diff["rows"][0];
    assert_eq!(
        (&first["name"], growth(first), &first["failed"]),
        (&json!("a.B.FIRST: a.Node"), 30.0 * 1024.0, &json!(true))
    );
    assert_eq!(changed(&diff, 0.0).len(), 4, "a list is one step, however long");
    gate("--fail-above 16", before.path(), after.path(), 0);
    gate("--fail-above 0", before.path(), before.path(), 0);
}

#[test]
fn a_damaged_dump_neither_passes_nor_fails_another() {
    let whole = lists([100, 100]);
    let (cut, whole) = (save(&whole[..whole.len() / 2]), save(&whole));
    for (before, after, side) in [(&whole, &cut, "candidate"), (&cut, &whole, "baseline")] {
        let text = diff("--fail-above 5", before.path(), after.path()).exited_with(3).stdout;
        assert!(text.contains(&format!("Cannot tell: the {side} is damaged")), "{text}");
    }
}

#[test]
fn repeats_have_a_margin() {
    let folder = tempfile::tempdir().unwrap();
    let side = |name: &str, lengths: [u64; 4]| {
        let side = folder.path().join(name);
        fs::create_dir(&side).unwrap();
        lengths
            .iter()
            .for_each(|&length| fs::write(side.join(length.to_string()), lists([length, 100])).unwrap());
        fs::write(side.join("cut"), &lists([900, 100])[..5000]).unwrap();
        side
    };
    let before = side("before", [98, 99, 101, 102]);
    let same = gate("--runs --fail-above 10", &before, &side("same", [97, 100, 102, 103]), 0);
    assert_eq!(
        (&same["runs"], &same["total"]["significant"]),
        (&json!({"before": 4, "after": 4}), &json!(false))
    );
    gate("--runs --fail-above 10", &before, &side("grown", [148, 149, 151, 152]), 1);
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let (dump, portable, profile) =
        (save(&lists([1, 1])), save(&crate::portable::sample(6).0), save(&Maker::new().file));
    for (options, other, reason) in [
        ("", &portable, "has no field names"),
        ("", &profile, "no heap dump"),
        ("--thread main", &dump, "--thread main is for profiles"),
    ] {
        let refused = diff(options, dump.path(), other.path()).exited_with(2);
        assert!(refused.stderr.contains(reason), "{refused:?}");
    }
}
