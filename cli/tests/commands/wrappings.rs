//! Inputs as zstd, xz, zip and tar themselves pack them.

use hprofrs_test_support::tool;

use crate::fixtures::*;

const CONTAINER: &str = "container_1420000000000_0001_01_000002";

/// `job` holds 100 samples in a container's folder, 7 beside it, and a file that is no profile.
fn job() -> Option<Folder> {
    ["bzip2", "zstd", "xz", "zip", "tar"].into_iter().try_for_each(|name| tool(name).map(drop))?;
    let folder = Folder::new();
    folder.save(&format!("job/{CONTAINER}/{}.hprof", "long".repeat(40)), app());
    folder.save("job/other.hprof", Builder::new("other").second(&[("a.B.run", 7)]));
    folder.stdout("seq 100000 >job/z-numbers");
    Some(folder)
}

#[test]
fn every_wrapping_is_taken_off_a_file_and_a_pipe() {
    let Some(folder) = job() else { return };
    for pack in [
        "tar c job",
        "tar c --format=pax job | zstd",
        "tar c job | xz -0 --check=sha256",
        "tar c job | split -b 300k --filter zstd",
        "tar c job | split -b 300k --filter 'xz -0'",
        r"printf 'P*M\x18\2\0\0\0hi'; tar c job | zstd",
        "tar c job | split -b 300k --filter 'gzip -1; echo'",
        "tar c job | split -b 300k --filter 'bzip2 -1'; echo",
        "tar c job | xz -0; echo",
        "tar c job | zstd; head -c 500 /dev/zero",
        "zip -qr - job",
        "zip -qr0 - job | gzip -1",
        "zip -qrZ bzip2 - job -x job/z-numbers",
        "tar cz job | zip -q",
    ] {
        folder.stdout(&format!("({pack}) >packed"));
        for line in ["hprofrs report --json packed", "cat packed | hprofrs report --json -"] {
            let finished = folder.sh(line).succeeded();
            let report: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
            assert_eq!((report["cpu"]["samples"].as_u64(), &*finished.stderr), (Some(107), ""), "{pack}");
            assert!(finished.stdout.contains(&format!("\"{CONTAINER}\"")), "{pack}");
        }
    }
}

#[test]
fn a_damaged_wrapping_gives_what_is_whole_and_says_why() {
    let Some(folder) = job() else { return };
    let tar = "tar c --sort=name job";
    for (pack, words) in [
        (format!("{tar} | head -c -100000"), "tar archive cannot be read on: it is cut short"),
        (format!("{tar} | zstd | head -c -100"), "the zstd data is cut short"),
        (format!("{tar} | xz -0 | head -c -100"), "the xz data is cut short"),
        (format!("{tar} | zstd | head -c -4; printf 0000"), "checksum does not match"),
        ("zip -qr0 - job | sed s/^99999$/99998/".into(), "Invalid checksum"),
    ] {
        folder.stdout(&format!("({pack}) >packed"));
        assert_says(&folder.sh("hprofrs check packed").exited_with(1).stdout, &["damaged", words]);
        assert_eq!(folder.report("packed")["cpu"]["samples"], 107, "{pack}");
    }
}

#[test]
fn an_archive_that_cannot_be_used_is_refused_with_the_cause() {
    let Some(folder) = job() else { return };
    for (pack, words) in [
        ("zip -qr - job | head -c -100", "without the directory at its end"),
        ("zip -q -P word - job/other.hprof", "packed/job/other.hprof: it is encrypted"),
        ("touch job/A.class; zip -qr - job", "a jar of Java classes"),
        ("tar c job/z-numbers", "no profile in this tar archive of 1 file"),
        ("cat job/other.hprof | zstd --long=28", "past the limit of 128 MiB"),
        ("xz --lzma2=preset=0,dict=256MiB <job/other.hprof", "past the limit of 128 MiB"),
        ("head -c 300M /dev/zero | zstd -1", "refused: it unpacks to over 500 times its size"),
    ] {
        folder.stdout(&format!("({pack}) >packed"));
        assert_says(&folder.refusal("hprofrs report packed"), &[words]);
    }
}
