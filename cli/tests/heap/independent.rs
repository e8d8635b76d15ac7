//! Retained sizes and paths in the heaps of real programs, against what VisualVM's heap library reads there.

use std::path::{Path, PathBuf};

use hprofrs_heap::{Link, Node};
use hprofrs_test_support::{Jdk, finish, hotspot, skip, tools_dir, workspace};

use crate::analysed;
use crate::real_jvms::Paused;

fn compare(jdk: &Jdk, library: &Path, dump: &Path) {
    let snapshot = analysed(dump);
    // The largest owners, the heaviest way down from each, and some objects of any size.
    let heaviest = |&node: &Node| snapshot.largest_children(Some(node), 1).pop();
    let large = snapshot
        .largest_owners(10)
        .into_iter()
        .flat_map(|owner| std::iter::successors(Some(owner), heaviest).take(5));
    let any = snapshot.beneath(None).step_by(snapshot.reachable().objects as usize / 50);
    let nodes: Vec<Node> = large.chain(any).collect();
    let chain = |node| Vec::from_iter(std::iter::successors(Some(node), |&node| snapshot.referrer(node)));
    let line = |&node: &Node| {
        Vec::from_iter(chain(node).iter().rev().map(|&it| snapshot.id(it).to_string())).join(" ")
    };
    let folder = tempfile::tempdir().unwrap();
    let [paths, domains] = ["paths", "domains"].map(|name| folder.path().join(name));
    std::fs::write(&paths, Vec::from_iter(nodes.iter().map(line)).join("\n")).unwrap();
    let mut links = String::new();
    for class in snapshot.instances("java.lang.Class") {
        for (_, to) in
            snapshot.references(class).filter(|it| matches!(it.0, Link::Internal("domain" | "signers")))
        {
            links += &format!("{} {}\n", snapshot.id(class), snapshot.id(to));
        }
    }
    std::fs::write(&domains, links).unwrap();

    let program = workspace().join("jvm-tests/programs/dump-readers/Retention.java");
    let mut java = jdk.tool("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"])
        .args([library, &program, dump, &paths, &domains]);
    let verdicts = finish(&mut java).succeeded().stdout;
    assert_eq!(verdicts.lines().count(), nodes.len());
    for (&node, verdict) in nodes.iter().zip(verdicts.lines()) {
        let (is_path, figures) = verdict.split_once(' ').unwrap();
        let figures: Vec<u64> = figures.split(' ').map(|figure| figure.parse().unwrap()).collect();
        let context = format!("{} {:#x}: {verdict}", snapshot.class_name(node), snapshot.id(node));
        // A static counts as a root for us, and so may win against a local variable that is one step nearer.
        let length = chain(node).len() as u64 - 1;
        assert!(is_path == "true" && (figures[0]..=figures[0] + 1).contains(&length), "{length}, {context}");
        // The sizes of instances are held against the JVM's own in another test.
        let arrays = snapshot.contents(node).into_iter().filter(|(class, _)| class.ends_with("[]"));
        assert_eq!(
            [snapshot.retained(node).objects, arrays.map(|(_, it)| it.bytes).sum()],
            figures[1..],
            "{context}"
        );
    }
}

/// `HPROFRS_TEST_DUMP` names another dump to check in its place.
#[test]
fn retained_sizes_and_paths_in_javac_and_h2_agree_with_visualvms_objects() {
    let Some(jdk) = hotspot(21) else { return };
    let [library, h2] = ["visualvm-heap.jar", "h2/h2.jar"].map(|jar| tools_dir().join(jar));
    if !library.exists() || !h2.exists() {
        return skip("VisualVM's heap library or H2 is not installed");
    }
    if let Some(dump) = std::env::var_os("HPROFRS_TEST_DUMP") {
        return compare(jdk, &library, &PathBuf::from(dump));
    }
    let source = workspace().join("jvm-tests/programs/heap-analysis/Owners.java");
    let [source, h2] =
        [("source", source), ("h2", h2)].map(|(name, path)| format!("-D{name}={}", path.display()));
    let jvm = Paused::start(jdk, &["-XX:TieredStopAtLevel=1", &source, &h2], "Tenants");
    compare(jdk, &library, &jvm.dump("heap.hprof", &[]));
}
