//! JDK 8's own agent and ours count the same in the program's own classes.

use std::collections::BTreeMap;

use hprofrs_jvm_tests::{Scene, site_sum};
use hprofrs_test_support::{Jdk, finish, hotspot};

use crate::counts::assert_counted;

/// Leaves `ours.txt` and `original.txt`.
fn run_both(jdk: &Jdk, options: &str, only_ours: &str) -> Scene {
    let scene = Scene::default();
    scene.run(jdk, "calls", &format!("{options},{only_ours}file=ours.txt"), "Counted 200");
    let original = format!("-agentlib:hprof={options},file=original.txt");
    finish(jdk.java("calls").current_dir(scene.folder()).args([&original, "Counted", "200"])).succeeded();
    scene
}

#[test]
fn the_same_calls_from_the_same_callers() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = run_both(jdk, "cpu=old", "");
    let pairs = |file: &str| -> BTreeMap<String, u64> {
        let text = scene.text(file);
        assert!(text.starts_with("count callee caller time\n"), "{file}");
        let row = |line: &str| {
            let (count, rest) = line.split_once(' ')?;
            let (pair, time) = rest.rsplit_once(' ')?;
            time.parse::<u64>().ok()?;
            Some((pair.to_owned(), count.parse::<u64>().ok()?))
        };
        let rows: Vec<_> = text.lines().skip(1).map(|line| row(line).expect(line)).collect();
        assert!(rows.is_sorted_by(|a, b| a.1 >= b.1), "{file}");
        // The original also shows the classes behind lambdas, and it misses the methods of interfaces.
        let is_own = |pair: &str| {
            pair.starts_with("Counted") && !pair.to_lowercase().contains("lambda") && !pair.contains("$Shape")
        };
        rows.into_iter().filter(|(pair, _)| is_own(pair)).collect()
    };
    assert_eq!(pairs("ours.txt"), pairs("original.txt"));
    assert_counted(&scene.report("ours.txt"), 200, "ours");
}

#[test]
fn the_same_objects() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = run_both(jdk, "heap=sites,depth=5,cutoff=0", "allocinterval=0,");
    let [ours, original] = ["ours.txt", "original.txt"].map(|file| scene.report(file));
    for (class, objects) in [("Counted$Derived", 320.0), ("Counted$1", 400.0)] {
        let figures =
            |report| ["objects", "bytes"].map(|figure| site_sum(report, class, "Counted.round", figure));
        assert_eq!(figures(&ours), figures(&original), "{class}");
        assert_eq!(figures(&ours)[0], objects, "{class}");
    }
}
