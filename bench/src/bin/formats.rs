//! 500 MB of JFR to folded stacks beside jfr-converter, and the memory for a thousand recordings.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{Cost, is_wanted, measure, report};
use hprofrs_test_support::{Jdk, hotspot, hprofrs, tools_dir};

const BYTES: usize = 500_000_000;
const FILES: u64 = 1000;

fn main() {
    let (folder, jdk) = (tempfile::tempdir().expect("a temporary folder"), hotspot(21).expect("HotSpot 21"));
    let (folder, profiler) = (folder.path(), tools_dir().join("async-profiler-4.6"));
    let file = folder.join("javac.jfr");
    let record = |option: String| {
        measure(&mut Profiler::None.javac(jdk, folder, &option));
        fs::read(&file).expect("a recording")
    };
    if is_wanted("async") {
        let library = profiler.join("libasyncProfiler.so");
        let chunks = record(format!(
            "-agentpath:{}=start,event=ctimer,alloc,file={}",
            library.display(),
            file.display()
        ));
        fold("async-profiler", &chunks, jdk, &profiler, folder);
    }
    if is_wanted("jdk") || is_wanted("many") {
        // The converter would count the samples in native code as CPU time.
        let settings = "settings=profile,jdk.NativeMethodSample#enabled=false";
        let chunks = record(format!("-XX:StartFlightRecording={settings},filename={}", file.display()));
        if is_wanted("jdk") {
            fold("the JDK", &chunks, jdk, &profiler, folder);
        }
        if is_wanted("many") {
            many(&chunks, folder);
        }
    }
}

/// The chunks as if they had been recorded so many minutes later.
fn later(chunks: &[u8], minutes: u64) -> Vec<u8> {
    let (mut moved, mut start) = (chunks.to_vec(), 0);
    let word = |at: usize| u64::from_be_bytes(*chunks[at..].first_chunk().expect("a header"));
    while start < chunks.len() {
        moved[start + 32..][..8]
            .copy_from_slice(&(word(start + 32) + minutes * 60_000_000_000).to_be_bytes());
        start += word(start + 8) as usize;
    }
    moved
}

fn fold(recorder: &str, chunks: &[u8], jdk: &Jdk, profiler: &Path, folder: &Path) {
    let [input, output] = ["large.jfr", "large.folded"].map(|name| folder.join(name));
    let mut file = File::create(&input).expect("a new file");
    for minutes in 0..BYTES.div_ceil(chunks.len()) {
        file.write_all(&later(chunks, minutes as u64)).expect("room on the disk");
    }
    let samples = || -> u64 {
        let lines = BufReader::new(File::open(&output).expect("the output")).lines().map_while(Result::ok);
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum()
    };
    let ours = measure(hprofrs().args(["convert", "--to", "folded", "-o"]).args([&output, &input]));
    let counted = samples();
    let mut java = jdk.tool("java");
    let theirs = measure(
        java.arg("-jar")
            .arg(profiler.join("jfr-converter.jar"))
            .args(["-o", "collapsed"])
            .args([&input, &output]),
    );
    assert_eq!(counted, samples());

    let seconds = |cost: &Cost| format!("{:.2} s ({:.2} s of CPU)", cost.wall_seconds, cost.cpu_seconds);
    let times = theirs.wall_seconds / ours.wall_seconds;
    report(
        &format!("500 MB of JFR from {recorder} to folded stacks"),
        "5 times as fast as jfr-converter",
        &format!("{}, {times:.1} times", seconds(&ours)),
        &seconds(&theirs),
        times >= 5.0,
    );
    let [ours, theirs] = [ours, theirs].map(|cost| cost.peak_resident_mb);
    report(
        "its memory",
        "a fifth",
        &format!("{ours:.0} MB"),
        &format!("{theirs:.0} MB"),
        5.0 * ours <= theirs,
    );
}

fn many(chunks: &[u8], folder: &Path) {
    let files = folder.join("many");
    fs::create_dir(&files).expect("a new folder");
    let [fewer, all] = [0..FILES / 10, FILES / 10..FILES].map(|numbers| {
        numbers.for_each(|it| {
            fs::write(files.join(format!("{it}.jfr")), later(chunks, it)).expect("room on the disk")
        });
        measure(hprofrs().arg("report").arg(&files)).peak_resident_mb
    });
    report(
        &format!("memory of a report on {FILES} recordings"),
        "under twice that for a tenth of them",
        &format!("{all:.0} MB"),
        &format!("hprofrs on {} {fewer:.0} MB", FILES / 10),
        all < 2.0 * fewer,
    );
}
