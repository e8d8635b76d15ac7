//! Dumps of `Stock`, whose values, paths, waste, threads and class loaders are known.

use std::ffi::OsStr;
use std::path::Path;

use hprofrs_heap::{Detail, Literal, Node, Progress, Snapshot, Suspicion, WasteKind};
use hprofrs_test_support::{agent_arg, finish, hotspot, hotspots, hprofrs, hprofrs_json, workspace};
use serde_json::{Value, json};

use crate::real_jvms::Paused;
use crate::{analysed, number, row, rows};

fn field(snapshot: &Snapshot, node: Node, name: &str) -> Node {
    snapshot
        .fields(node)
        .into_iter()
        .find(|field| field.0 == name)
        .and_then(|field| field.1.object())
        .unwrap()
}

/// Each value reads as its own `toString` has it.
fn check_values(snapshot: &Snapshot, printed: &str) {
    let shown = field(snapshot, snapshot.class_objects("Stock").next().unwrap(), "SHOWN");
    let shown = snapshot.collection(shown, usize::MAX).unwrap().entries;
    assert_eq!(shown.len(), printed.lines().count() - 1);
    for (entry, theirs) in shown.iter().zip(printed.lines()) {
        let (class, ours) = (snapshot.class_name(entry.value.object().unwrap()), snapshot.brief(entry.value));
        // These go through their tables backwards, or from a random place.
        let has_own_order =
            ["Hashtable", "Properties", "WeakHashMap", "SetN", "MapN"].iter().any(|end| class.ends_with(end));
        let parts = |text: &str| {
            let mut parts: Vec<String> =
                text.replace('"', "").split([' ', ',', '[', ']', '{', '}']).map(str::to_owned).collect();
            parts.sort();
            parts
        };
        if has_own_order {
            assert_eq!(parts(&ours), parts(theirs), "{class}");
        } else {
            assert_eq!(ours.replace('"', ""), theirs, "{class}");
        }
    }
}

fn check_paths(snapshot: &Snapshot) {
    assert_eq!(snapshot.instances("Stock$Needle").count(), 18);
    for needle in snapshot.instances("Stock$Needle") {
        let Some(Literal::Text { text, .. }) = snapshot.literal(field(snapshot, needle, "path")) else {
            panic!()
        };
        let path = snapshot.path_words(needle, Detail::Values);
        assert!(path.len() == 3 && path[2].starts_with(&text), "{path:?} is not to {text}");
        let without_values = snapshot.path_words(needle, Detail::Places).concat();
        assert!(!without_values.contains(['"', '=']) && !without_values.contains("BLUE"), "{without_values}");
    }
}

fn check_waste(snapshot: &Snapshot) {
    let waste = snapshot.waste(Progress::default()).unwrap().unwrap();
    let ours = waste.rows.iter().filter_map(|row| {
        Some((row.held_by.strip_prefix("Stock$Wasteful.")?, row.kind, row.amount.objects, row.amount.bytes))
    });
    let string = snapshot
        .retained(field(snapshot, snapshot.instances("Stock$Wasteful").next().unwrap(), "name"))
        .bytes;
    assert_eq!(
        ours.collect::<Vec<_>>(),
        [
            ("roomy", WasteKind::OversizedCollections, 100, 100 * (4016 - 24)),
            ("copy", WasteKind::DuplicateArrays, 99, 99 * 1616),
            ("zeros", WasteKind::ZeroArrays, 100, 100 * 416),
            ("name", WasteKind::DuplicateStrings, 99, 99 * string),
            ("none", WasteKind::EmptyCollections, 100, 100 * (16 + 48)),
            ("box", WasteKind::BoxedNumbers, 100, 100 * 16),
        ]
    );
    assert!(waste.rows.iter().all(|row| !row.held_by.ends_with("<init_lock>")));
    assert_eq!((waste.duplicates[0].copies, waste.duplicates[0].bytes), (100, 99 * 1616));
}

fn check_threads_and_loaders(snapshot: &Snapshot) {
    let threads = snapshot.threads();
    let main = threads
        .iter()
        .find(|thread| snapshot.thread_name(thread.object.unwrap()).unwrap() == "main")
        .unwrap();
    assert_eq!(snapshot.thread_state(main.object.unwrap()), Some("RUNNABLE"));
    let held = main.locals.iter().find(|local| snapshot.bytes(local.object) == 400_016).unwrap();
    assert_eq!(
        snapshot.frames(main.stack).nth(held.depth.unwrap() as usize).unwrap().method,
        "Stock.waitWith"
    );
    assert!((400_016..500_000).contains(&main.retained_bytes), "{}", main.retained_bytes);

    let loaders = snapshot.loaders();
    let suspects =
        loaders.suspects.iter().map(|it| (snapshot.path_words(it.object, Detail::Values), it.suspicion));
    let mut suspects: Vec<_> = suspects.map(|(path, suspicion)| (path[..2].join(" "), suspicion)).collect();
    suspects.sort_by(|a, b| a.0.cmp(&b.0));
    let expected = [Suspicion::Closed, Suspicion::Stopped, Suspicion::Repeated, Suspicion::Repeated];
    let expected =
        (0..).zip(expected).map(|(index, why)| (format!("Stock.LOADED java.util.ArrayList[{index}]"), why));
    assert_eq!(suspects, expected.collect::<Vec<_>>());
    let repeated = loaders.repeated_classes.iter().map(|class| (&*class.name, class.loaders.len()));
    assert_eq!(repeated.collect::<Vec<_>>(), [("Stock$Ended", 2), ("Stock$Twice", 2)]);
}

#[test]
fn each_jdks_values_paths_waste_threads_and_loaders_are_read() {
    for jdk in hotspots(8) {
        println!("{jdk}");
        let jvm = Paused::start(jdk, &[], "Stock");
        let snapshot = analysed(&jvm.dump("heap.hprof", &[]));
        check_values(&snapshot, &jvm.jvm.stdout());
        check_paths(&snapshot);
        check_waste(&snapshot);
        check_threads_and_loaders(&snapshot);
    }
}

fn ask(file: &Path, question: &[&str]) -> Value {
    let words = [OsStr::new("heap"), file.as_os_str()].into_iter().chain(question.iter().map(OsStr::new));
    hprofrs_json(words)["heap"].take()
}

#[test]
fn the_command_answers_as_text_and_as_json() {
    let Some(jdk) = hotspot(17) else { return };
    let jvm = Paused::start(jdk, &[], "Stock");
    // Compressed, so that long arrays are known by their digests.
    let file = jvm.dump("heap.hprof.gz", &["-gz=1"]);
    let heap = ask(&file, &["--class", "Stock$Every", "--waste", "--threads", "--retained"]);
    let every = &heap["class"]["largest"][0];
    let retained = &every["retained_bytes"];
    let only = json!({"step": "Stock.EVERY", "repeated": false, "instances": 1, "retained_bytes": retained, "paths": []});
    assert_eq!((&heap["class"]["paths"], &every["path"]), (&json!([only]), &json!(["Stock.EVERY"])));
    let copies = row(&heap["waste"], "held_by", "Stock$Wasteful.copy");
    assert_eq!((&copies["kind"], &copies["bytes"]), (&json!("duplicate_arrays"), &json!(99 * 1616)));
    assert!(rows(&heap["waste"]).iter().all(|row| row["held_by"] != "Stock$Wasteful.unique"));
    let frame = row(&row(&heap["threads"], "name", "main")["frames"], "method", "Stock.waitWith");
    assert_eq!(frame["holds"][0]["retained_bytes"], 400_016);
    assert_eq!(row(&heap["class_loaders"], "reason", "closed")["path"][2], "Stock$Ended.<class>");
    assert_eq!(row(&heap["repeated_classes"], "name", "Stock$Twice")["copies"], 2);

    let id = every["id"].as_str().unwrap();
    let object = &ask(&file, &["--object", id])["object"];
    let value = |name| &row(&object["fields"], "name", name)["value"];
    let plain = ["z", "b", "c", "s", "i", "j", "f", "d", "none"].map(value);
    assert_eq!(json!(plain), json!([true, -3, "Ω", -4, -5, i64::MIN, 0.1, "NaN", null]));
    let objects = ["colour", "box", "text", "wide"].map(|name| &value(name)["value"]);
    assert_eq!(json!(objects), json!(["GREEN", 1234, "a\x1b[2J\"é", "Ω😀"]));
    assert_eq!((&value("tall")["length"], &value("tall")["value"]), (&json!(6000), &json!("ab".repeat(512))));
    assert_eq!(
        (&object["referrer_count"], &object["referrers"][0]["reference"]),
        (&json!(1), &json!("Stock.EVERY"))
    );
    assert_eq!(object["children"][0]["id"], value("tall")["id"]);

    let all = ["--object", id, "--class", "Stock$Needle", "--waste", "--threads", "--retained"];
    let text = finish(hprofrs().arg("heap").arg(&file).args(all)).succeeded().stdout;
    assert!(!text.contains('\x1b'), "{text}");
    for part in [
        r#""a\u{1b}[2J\"é""#,
        r#"java.util.HashMap["alice"]"#,
        "oversized collections",
        "at Stock.waitWith(Stock.java:",
        "was closed, but is still alive",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn waste_has_the_line_that_made_it() {
    let Some(jdk) = hotspot(21) else { return };
    let source =
        std::fs::read_to_string(workspace().join("jvm-tests/programs/heap-analysis/Stock.java")).unwrap();
    let line = source.lines().position(|line| line.contains("int[] zeros")).unwrap() + 1;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("all.hprof");
    let agent = agent_arg(&format!("heap=all,allocinterval=0,format=b,file={}", file.display()));
    finish(jdk.java("heap-analysis").args([&agent, "Stock"])).succeeded();
    let heap = ask(&file, &["--waste"]);
    let zeros = row(&heap["waste"], "held_by", "Stock$Wasteful.zeros");
    let site = &zeros["sites"][0];
    assert_eq!((&site["stack"][0], &site["lines"][0]), (&json!("Stock$Wasteful.<init>"), &json!(line)));
    assert_eq!([number(&site["bytes"]), number(&zeros["bytes"])], [100 * 416; 2]);
}
