//! Dumps of `Owners` and `Plugin`, whose right answers are known.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hprofrs_heap::{Dump, Record, RootKind};
use hprofrs_model::names::java_class_name;
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, hprofrs, tool, workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::crafted::piped;
use crate::maker::save;
use crate::{class, histogram, number, owner, retained, row, rows};

const PROGRAMS: &str = "heap-analysis";

/// A JVM whose heap stands still.
pub struct Paused<'a> {
    jdk: &'a Jdk,
    pub jvm: Running,
    folder: TempDir,
}

impl<'a> Paused<'a> {
    pub fn start(jdk: &'a Jdk, flags: &[&str], program: &str) -> Self {
        let mut jvm = Running::start(jdk.java(PROGRAMS).arg("-Xmx512m").args(flags).arg(program));
        jvm.wait_for_output("ready");
        Self { jdk, jvm, folder: tempfile::tempdir().unwrap() }
    }

    fn jcmd(&self, words: &[&str]) -> String {
        finish(self.jdk.tool("jcmd").arg(self.jvm.pid().to_string()).args(words)).succeeded().stdout
    }

    pub fn dump(&self, name: &str, options: &[&str]) -> PathBuf {
        let file = self.folder.path().join(name);
        self.jcmd(&[&["GC.heap_dump"], options, &[file.to_str().unwrap()]].concat());
        file
    }

    /// The JVM's own instances and bytes by class.
    fn own_histogram(&self) -> HashMap<String, (u64, u64)> {
        let parse = |line: &str| {
            let [_, instances, bytes, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((java_class_name(name).into_owned(), (instances.parse().ok()?, bytes.parse().ok()?)))
        };
        self.jcmd(&["GC.class_histogram"]).lines().filter_map(parse).collect()
    }

    fn check_sizes(&self, report: &Value, context: &str) {
        let truth = self.own_histogram();
        for name in ["Cache", "Entry", "Entry[]", "Link", "Base", "Mixed", "Wide", "Wide[]", "Wide[][]"] {
            let name = format!("Owners${name}");
            let ours = class(report, &name);
            assert_eq!(
                (number(&ours["instances"]), number(&ours["bytes"])),
                truth[&name],
                "{name}, {context}"
            );
        }
        // The JDK's classes are a wider test of field layout. A few have fields that no dump shows.
        let agreement = rows(&report["heap"]["classes"]).iter().filter_map(|ours| {
            let name = ours["name"].as_str().filter(|name| !name.ends_with("[]"))?;
            let (instances, bytes) = truth.get(name)?;
            Some((number(&ours["bytes"]) / number(&ours["instances"]) != bytes / instances).then_some(name))
        });
        let wrong: Vec<&str> = agreement.flatten().collect();
        let has_hidden_fields = |name: &&str| {
            [
                "Thread",
                "Loader",
                "Handler",
                "Keeper",
                "InternalError",
                "lang.Class",
                "lang.Module",
                "lang.invoke.",
            ]
            .iter()
            .any(|part| name.contains(part))
        };
        assert!(wrong.iter().all(has_hidden_fields), "{wrong:?}, {context}");
    }
}

/// A redactor zeroes the constants that state the layout. The addresses show it all the same.
#[track_caller]
fn check_sizes_without_constants(file: &Path, whole: &Value) {
    let mut bytes = std::fs::read(file).unwrap();
    let dump = Dump::open(file).unwrap();
    let mut constants = Vec::new();
    dump.scan(|record| {
        let Record::Class(class) = record else { return };
        let statics =
            class.statics.iter().filter(|(name, _)| dump.string(*name) == "ARRAY_OBJECT_INDEX_SCALE");
        constants.extend(statics.map(|&(name, value)| {
            [&name.to_be_bytes()[..], &[value.kind as u8], &(value.bits as u32).to_be_bytes()].concat()
        }));
    })
    .unwrap();
    assert!(!constants.is_empty());
    for constant in constants {
        let at = bytes.windows(constant.len()).position(|window| window == constant).unwrap();
        bytes[at + 9..][..4].fill(0);
    }
    let redacted = save(&bytes);
    for report in [histogram(redacted.path()), piped(redacted.path(), &[])] {
        for key in ["layout", "bytes"] {
            assert_eq!(report["heap"][key], whole["heap"][key]);
        }
    }
}

/// What holds in any dump of `Owners` with the usual layout.
#[track_caller]
fn check_owners(report: &Value, context: &str) {
    let cache = &report["heap"]["owners"][0];
    let entries = 5000 * (16 + 2016);
    assert_eq!(
        (&cache["class"], &cache["path"]),
        (&json!("Owners$Cache"), &json!(["Owners.cache"])),
        "{context}"
    );
    assert_eq!(cache["retained_bytes"], 16 + 20_016 + entries, "{context}");
    let suspect = &report["heap"]["suspects"][0];
    assert_eq!((&suspect["largest"]["id"], &suspect["owners"]), (&cache["id"], &json!(1)), "{context}");
    assert_eq!(cache["core"]["path"], json!(["Owners.cache", "Owners$Cache.entries"]), "{context}");
    assert_eq!(cache["classes"][0], json!({"name": "byte[]", "instances": 5000, "bytes": 5000 * 2016}));
    assert_eq!(class(report, "Owners$Entry")["retained_bytes"], entries, "{context}");

    // Each link retains all that follow, but counts once.
    assert_eq!(class(report, "Owners$Link")["retained_bytes"], 50_000 * 16, "{context}");
    // What two objects share belongs to neither.
    assert_eq!(class(report, "Owners$Sharer")["retained_bytes"], 2 * 16, "{context}");
    assert_eq!(owner(report, "int[]")["retained_bytes"], 3_000_016, "{context}");
    assert_eq!(owner(report, "int[]")["path"][1], "Owners$Sharer.shared", "{context}");
    // A weak reference takes nothing from the strong one, and a soft one alone retains nothing.
    assert_eq!(owner(report, "Owners$Weakly")["retained_bytes"], 16 + 2_000_016, "{context}");
    assert_eq!(class(report, "Owners$Softly")["retained_bytes"], 0, "{context}");
    assert!(number(&report["heap"]["bytes"]) - number(&report["heap"]["reachable_bytes"]) > 6_000_000);
    assert_eq!(owner(report, "Owners$Local")["retained_bytes"], 16 + 4_000_016, "{context}");
    assert_eq!(report["warnings"], json!([]), "{context}");
}

#[test]
fn dumps_of_each_jdk_give_the_known_owners_and_the_jvms_own_sizes() {
    for jdk in hotspots(8) {
        let jvm = Paused::start(jdk, &[], "Owners");
        let file = jvm.dump("plain.hprof", &[]);
        let report = retained(&file);
        check_owners(&report, &jdk.to_string());
        jvm.check_sizes(&report, &jdk.to_string());
        check_sizes_without_constants(&file, &report);
        let local = json!(["<local variable in Owners$Keeper.run, thread \"keeper Ω\">"]);
        assert_eq!(owner(&report, "Owners$Local")["path"], local, "{jdk}");
        let cache = owner(&report, "Owners$Cache");
        assert_eq!((&cache["sites"], &cache["bytes_without_site"]), (&json!([]), &cache["retained_bytes"]));
        assert_eq!(
            class(&histogram(&file), "Owners$Link"),
            &json!({"name": "Owners$Link", "instances": 50_000, "bytes": 800_000})
        );

        if jdk.version >= 17 {
            // One gzip member per megabyte.
            let file = jvm.dump("packed", &["-gz=1"]);
            assert!(std::fs::read(&file).unwrap().starts_with(b"\x1f\x8b"));
            check_owners(&retained(&file), &format!("{jdk}, gzip"));
            assert_eq!(class(&histogram(&file), "Owners$Entry")["instances"], 5000, "{jdk}");
        }
    }
}

#[test]
fn sizes_follow_the_jvms_options() {
    for (version, flags) in [
        (8, &["-XX:-UseCompressedOops"][..]),
        (11, &["-XX:ObjectAlignmentInBytes=16"]),
        (17, &["-XX:+UseZGC"]),
        (21, &["-XX:-UseCompressedClassPointers", "-XX:+UseParallelGC"]),
        (25, &["-XX:-UseCompressedClassPointers", "-XX:+UseShenandoahGC", "-Xshare:off"]),
        (25, &["-XX:+UseCompactObjectHeaders"]),
    ] {
        let Some(jdk) = hotspot(version) else { continue };
        let jvm = Paused::start(jdk, flags, "Owners");
        let file = jvm.dump("heap.hprof", &[]);
        let report = retained(&file);
        jvm.check_sizes(&report, &format!("{jdk} {flags:?}"));
        check_sizes_without_constants(&file, &report);
        assert_eq!(report["heap"]["layout"]["assumed"], false);
        assert_eq!(report["heap"]["owners"][0]["path"], json!(["Owners.cache"]), "{jdk}");
    }
}

#[test]
fn the_original_agents_dumps_name_the_line_of_the_leak() {
    let Some(jdk) = hotspot(8) else { return };
    let source = workspace().join("jvm-tests/programs").join(PROGRAMS).join("Owners.java");
    let source = std::fs::read_to_string(source).unwrap();
    let line = source.lines().position(|line| line.ends_with("// the leak")).unwrap() + 1;
    let folder = tempfile::tempdir().unwrap();
    for format in ["a", "b"] {
        let file = folder.path().join(format);
        let agent = format!("-agentlib:hprof=heap=all,format={format},file={}", file.display());
        finish(jdk.java(PROGRAMS).args(["-Xmx512m", &agent, "Owners"])).succeeded();
        let report = retained(&file);
        check_owners(&report, format);
        let cache = owner(&report, "Owners$Cache");
        let expected = json!({
            "class": "byte[]", "stack": ["Owners.fill", "Owners.main"], "bytes": 5000 * 2016, "estimated": false,
            "lines": [line, cache["sites"][0]["lines"][1]],
        });
        assert_eq!((&cache["sites"][0], &cache["bytes_without_site"]), (&expected, &json!(0)));
        // This agent's threads and frames for locals are wrong, so none is named.
        assert_eq!(owner(&report, "Owners$Local")["path"], json!(["<local variable>"]));

        let text = finish(hprofrs().arg("heap").arg(&file).arg("--retained")).succeeded().stdout;
        let first = text.split("Owner 1: ").nth(1).and_then(|rest| rest.split("Owner 2: ").next()).unwrap();
        for part in
            ["Owners$Cache retains 9.71 MiB", &format!("at Owners.fill(Owners.java:{line})"), "no known site"]
        {
            assert!(first.contains(part), "no {part} in {first}");
        }
    }
}

#[test]
fn an_instance_retains_its_class_and_loader() {
    let Some(jdk) = hotspot(21) else { return };
    let jvm = Paused::start(jdk, &[], "Plugin");
    let report = retained(&jvm.dump("heap.hprof", &[]));
    let module = &report["heap"]["owners"][0];
    assert_eq!(
        module["core"]["path"],
        json!(["Plugin.leaked", "Plugin$Module.<class>", "Plugin$Module.TABLE"])
    );
    assert_eq!(module["core"]["retained_bytes"], 8_000_016);
    assert_eq!(row(&module["classes"], "name", "java.net.URLClassLoader")["instances"], 1);
}

#[test]
fn instance_counts_agree_with_hprof_slurp() {
    let (Some(jdk), Some(slurp)) = (hotspot(17), tool("hprof-slurp")) else { return };
    let jvm = Paused::start(jdk, &[], "Owners");
    let (file, output) = (jvm.dump("heap.hprof", &[]), jvm.folder.path().join("slurp.json"));
    let options = ["--top", "100", "--json", "--output"].map(OsStr::new);
    finish(std::process::Command::new(slurp).args(options).arg(&output).arg(&file)).succeeded();
    let theirs: Value = serde_json::from_slice(&std::fs::read(output).unwrap()).unwrap();
    let theirs = rows(&theirs["heap"]["top_allocated_classes"]);
    assert_eq!(theirs.len(), 100);
    let ours = histogram(&file);
    // We also count the class objects themselves, as the JVM does.
    for row in theirs.iter().filter(|row| row["class_name"] != "java.lang.Class") {
        assert_eq!(
            class(&ours, row["class_name"].as_str().unwrap())["instances"],
            row["instance_count"],
            "{row}"
        );
    }
}

#[test]
fn the_scanner_gives_fields_statics_elements_and_roots() {
    let Some(jdk) = hotspot(11) else { return };
    let jvm = Paused::start(jdk, &[], "Owners");
    let dump = Dump::open(jvm.dump("heap.hprof", &[])).unwrap();
    let (mut fields, mut magic, mut keeper) = (HashMap::new(), None, 0);
    let (mut arrays, mut threads) = (HashMap::new(), Vec::new());
    dump.scan(|record| match record {
        Record::Instance(instance) => match dump.class_name(instance.class) {
            "Owners$Wide" => {
                fields.extend(
                    dump.fields(&instance).map(|f| (format!("{}.{}", f.class, f.name), f.value.bits)),
                );
            }
            "Owners$Keeper" => keeper = instance.id,
            _ => {}
        },
        Record::Class(class) if dump.class_name(class.id) == "Owners" => {
            magic = class
                .statics
                .iter()
                .find(|(name, _)| dump.string(*name) == "MAGIC")
                .map(|(_, value)| value.bits);
        }
        Record::Array(array) if array.length == 3 && dump.array_class_name(&array) == "int[]" => {
            arrays.insert(array.id, array.values().map(|value| value.bits).collect::<Vec<_>>());
        }
        Record::Root(root) if matches!(root.kind, RootKind::Thread { .. }) => threads.push(root.object),
        _ => {}
    })
    .unwrap();
    assert_eq!(fields.len(), 8);
    assert_eq!(fields["Owners$Base.b"], 0xFE);
    assert_eq!(fields["Owners$Mixed.j"], 0x0102_0304_0506_0708);
    assert_eq!(fields["Owners$Wide.d"], 2.25_f64.to_bits());
    assert_eq!(arrays[&fields["Owners$Wide.grid"]], [1, 2, 3]);
    assert_eq!(magic, Some(42));
    assert!(threads.contains(&keeper));
}
