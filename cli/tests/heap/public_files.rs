//! Dumps that other people made, and those of the original agent.

use hprofrs_test_support::{finish, hprofrs, reference_data};
use serde_json::json;

use crate::{analysed, class, histogram, number, retained, rows};

#[test]
fn every_dialect_gives_its_strings() {
    for (name, strings) in [
        ("dump-sites-2003.hprof.txt.gz", 2885),
        ("hotspot-id8.hprof.gz", 1516),
        ("hotspot-segments.hprof.bz2", 7193),
        ("android.hprof.gz", 11584),
    ] {
        let Some(file) = reference_data(&format!("public-hprof/{name}")) else { continue };
        for report in [histogram(&file), retained(&file)] {
            assert_eq!(class(&report, "java.lang.String")["instances"], strings, "{name}");
            let names = rows(&report["heap"]["classes"]).iter().map(|row| row["name"].as_str().unwrap());
            let odd: Vec<&str> =
                names.filter(|name| name.starts_with(['[', '<']) || name.contains('/')).collect();
            assert_eq!(odd, [""; 0], "{name}");
        }
    }
}

#[test]
fn the_early_dialect_names_arrays_by_their_elements() {
    let Some(file) = reference_data("public-hprof/dump-sites-2003.hprof.txt.gz") else { return };
    let report = retained(&file);
    assert_eq!(report["heap"]["instances"], 13881);
    assert_eq!(class(&report, "char[]")["instances"], 3052);
    assert_eq!(class(&report, "char[][]")["instances"], 102);
    let first = &report["heap"]["owners"][0];
    assert_eq!(first["path"], json!(["java.lang.ClassLoader.bootstrapClassPath"]));
    assert_eq!(first["sites"][0]["stack"][0], "java.util.jar.JarFile.getBytes");
}

#[test]
fn text_and_binary_dumps_of_the_original_agent_agree() {
    for name in [
        "heap-all.txt.gz",
        "heap-dump.txt.gz",
        "heap-all-102-noarrays.hprof.gz",
        "heap-dump-101-noarrays.hprof.gz",
    ] {
        let Some(file) = reference_data(&format!("legacy-samples/{name}")) else { continue };
        let report = retained(&file);
        let nodes = class(&report, "Demo$Node");
        assert_eq!(
            ["instances", "bytes", "retained_bytes"].map(|key| number(&nodes[key])),
            [100, 5600, 5600],
            "{name}"
        );
    }
}

#[test]
fn a_profile_without_a_dump_says_what_it_holds() {
    let Some(file) = reference_data("legacy-samples/heap-sites.hprof") else { return };
    let stderr = finish(hprofrs().arg("heap").arg(file)).exited_with(2).stderr;
    assert!(
        stderr.contains("holds allocation sites, but no heap dump") && stderr.contains("heap=dump"),
        "{stderr}"
    );
}

/// The addresses and sizes of the maps are from the tests of Eclipse MAT, whose files these are.
#[test]
fn portable_dumps_of_ibms_jdks_have_the_maps_that_mat_finds() {
    const ON_6: &[(u64, u64)] = &[(0xcb_1d88, 454), (0xcf_7808, 26), (0xcb_1808, 71), (0xcb_4578, 19)];
    const ON_7: &[(u64, u64)] = &[(0x16b_7470, 54), (0x16b_96e8, 36), (0x16b_6468, 72), (0x16b_f3a0, 19)];
    for (name, maps) in [
        ("20100112.141124.11580.0002", ON_6),
        ("20130429.083110.14261.0001", ON_7),
        ("20160404.083909.9480.0002", &[]),
    ] {
        let Some(file) = reference_data(&format!("public-phd/heapdump.{name}.phd")) else { continue };
        finish(hprofrs().arg("check").arg(&file)).succeeded();
        let snapshot = analysed(&file);
        for &(id, size) in maps {
            let contents = snapshot.contents(snapshot.find(id).unwrap());
            let entries =
                contents.iter().filter(|(class, _)| class.starts_with("java.") && class.ends_with("Entry"));
            assert_eq!(entries.map(|(_, amount)| amount.objects).sum::<u64>(), size, "{id:#x}: {contents:?}");
        }
    }
}
