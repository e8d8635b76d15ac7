//! 500 MB of JFR to folded stacks beside jfr-converter, and the memory for a thousand recordings.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{contest, is_wanted, measure, row};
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
    let mut counted = None;
    let run = |&is_ours: &bool| {
        let cost = match is_ours {
            true => measure(hprofrs().args(["convert", "--to", "folded", "-o"]).args([&output, &input])),
            false => measure(
                (jdk.tool("java").arg("-jar").arg(profiler.join("jfr-converter.jar")))
                    .args(["-o", "collapsed"])
                    .args([&input, &output]),
            ),
        };
        let samples = samples();
        assert_eq!(samples, *counted.get_or_insert(samples));
        cost
    };
    contest(&[true, false], run, |rounds| {
        let [wall, cpu] = [rounds.of(|cost| cost.wall_seconds), rounds.of(|cost| cost.cpu_seconds)];
        let seconds =
            |rival: usize| format!("{:.2} s ({:.2} s of CPU)", wall[rival].centre(), cpu[rival].centre());
        let [ours, theirs] = rounds.of(|cost| cost.peak_resident_mb);
        let (times, share) = (wall[1].over(&wall[0]), ours.over(&theirs));
        [
            row(
                format!("500 MB of JFR from {recorder} to folded stacks"),
                "5 times as fast as jfr-converter",
                format!("{}, {}", seconds(0), times.show(1, " times")),
                format!("jfr-converter {}", seconds(1)),
                times.at_least(5.0),
            ),
            row(
                "its peak memory",
                "a fifth of jfr-converter's",
                format!("{:.0} MB, {}", ours.centre(), share.show(2, " times")),
                format!("jfr-converter {:.0} MB", theirs.centre()),
                share.at_most(0.2),
            ),
        ]
    });
}

fn many(chunks: &[u8], folder: &Path) {
    let all = folder.join("many");
    let tenth = all.join("tenth");
    fs::create_dir_all(&tenth).expect("a new folder");
    for number in 0..FILES {
        let folder = if number < FILES / 10 { &tenth } else { &all };
        fs::write(folder.join(format!("{number}.jfr")), later(chunks, number)).expect("room on the disk");
    }
    contest(
        &[&all, &tenth],
        |files| measure(hprofrs().arg("report").arg(files)),
        |rounds| {
            let [all, fewer] = rounds.of(|cost| cost.peak_resident_mb);
            let growth = all.over(&fewer);
            [row(
                format!("peak memory of a report on {FILES} recordings"),
                "under twice that for a tenth of them",
                format!("{:.0} MB, {}", all.centre(), growth.show(2, " times")),
                format!("hprofrs on {} recordings {:.0} MB", FILES / 10, fewer.centre()),
                growth.under(2.0),
            )]
        },
    );
}
