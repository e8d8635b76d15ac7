//! What the agent's output holds after several dumps.

use std::path::Path;

use hprofrs_model::*;
use hprofrs_writer::{CallLayout, Format, OutputFile, OutputSettings};

use crate::support::*;

/// Dump N has two slices, each with 20 N hot samples of CPU time, 300 N of wall time and 50 N ms of calls.
fn dumped(path: &Path, format: Format, dumps: u64) -> (OutputFile, Profile) {
    let calls = Some(CallLayout::Table);
    let settings =
        OutputSettings { format, force: true, keep: 2, slices: 1, cutoff: 0.1, calls, utc_offset_seconds: 0 };
    let mut profile = Profile { runs: vec![Run::default()], ..Profile::default() };
    let [hot, rare] = ["hot", "rare"].map(|name| {
        let frame = profile.symbols.intern_bare_frame("a.B", name);
        profile.symbols.intern_trace(&[frame], None)
    });
    let (mut output, _) = OutputFile::create(path, settings, &mut profile).unwrap();
    for dump in 1..=dumps {
        for _ in 0..2 {
            let run = &mut profile.runs[0];
            for (clock, count) in [(Measure::Cpu, 20 * dump), (Measure::Wall, 300 * dump)] {
                let rows = [(hot, Values::samples(count)), (rare, Values::samples(1))].into_iter().collect();
                run.sections.push(Section { rows, ..Section::new(SectionHead::new(clock)) });
            }
            let rows = [(hot, Values::new(50_000_000 * dump, 1)), (rare, Values::new(1_000_000, 1))]
                .into_iter()
                .collect();
            run.sections.push(Section { rows, ..Section::new(SectionHead::new(Measure::Calls)) });
            output.secure(&mut profile).unwrap();
        }
        output.dump(&mut profile).unwrap();
    }
    (output, profile)
}

fn call_totals(text: &str) -> Vec<u64> {
    let tables = text.split("CPU TIME (ms) BEGIN (total = ").skip(1);
    tables.map(|rest| rest.split_once(')').unwrap().0.parse().unwrap()).collect()
}

#[test]
fn each_dump_closes_both_clocks_and_the_notes_keep_the_whole_times() {
    for format in [Format::Binary, Format::Text] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        dumped(&path, format, 2);
        let bytes = std::fs::read(&path).unwrap();
        let parsed = parse(&bytes);
        let run = &parsed.profile.runs[0];
        let of = |clock| {
            Vec::from_iter(
                run.sections_of(clock).map(|section| (section.total(), section.rows.unlisted.weight)),
            )
        };
        assert_eq!([of(Measure::Cpu), of(Measure::Wall)], [[(42, 2), (82, 2)], [(602, 2), (1202, 2)]]);
        assert_eq!(run.whole(Measure::Calls).total(), 304_000_000);
        assert!(parsed.problems.is_empty(), "{:?}", parsed.problems);
        if format == Format::Text {
            let text = String::from_utf8(bytes).unwrap();
            assert_eq!((call_totals(&text), text.contains(" a.B.rare\n")), (vec![102, 202], false));
        }
    }
}

#[test]
fn the_older_dumps_become_one_when_memory_is_short_and_no_count_is_lost() {
    for format in [Format::Binary, Format::Text] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let (mut output, mut profile) = dumped(&path, format, 8);
        let mut written = |output: &mut OutputFile, halvings| {
            (0..halvings).for_each(|_| _ = output.halve_slices(&mut profile));
            output.secure(&mut profile).unwrap();
            let bytes = std::fs::read(&path).unwrap();
            let parsed = parse(&bytes);
            let run = &parsed.profile.runs[0];
            assert!(parsed.problems.is_empty(), "{:?}", parsed.problems);
            assert_eq!(run.whole(Measure::Calls).total(), 3_616_000_000);
            let samples = Vec::from_iter(run.sections_of(Measure::Cpu).map(Section::total));
            (samples, call_totals(&String::from_utf8_lossy(&bytes)))
        };
        let listed = output.listed_bytes();
        let (samples, calls) = written(&mut output, 1);
        assert_eq!(output.listed_bytes() < listed, format == Format::Text);
        assert_eq!(samples, [408, 202, 242, 282, 322], "{format:?}");
        assert!(format == Format::Binary || calls == [1008, 502, 602, 702, 802], "{calls:?}");
        assert_eq!(written(&mut output, 10).0, [1134, 322], "{format:?}");
        assert!(!output.halve_slices(&mut profile));
    }
}

#[test]
fn dumps_that_were_never_written_are_joined_too() {
    let folder = tempfile::tempdir().unwrap();
    let (mut output, mut profile) = dumped(&folder.path().join("out"), Format::Text, 1);
    // As a full disk leaves them.
    let closed = profile.runs[0].sections.clone();
    (0..20).for_each(|_| profile.runs[0].sections.extend_from_slice(&closed));
    while output.halve_slices(&mut profile) {}
    let samples = profile.runs[0].sections_of(Measure::Cpu).map(Section::total);
    assert_eq!(Vec::from_iter(samples), [42, 20 * 42]);
}

#[test]
fn a_level_that_was_inherited_stays_apart_when_dumps_are_joined() {
    let closed = |measure| Section::new(SectionHead { ends_dump: true, ..SectionHead::new(measure) });
    for (measure, sections) in [(Measure::Live, 3), (Measure::Allocated, 2)] {
        let mut run = Run { sections: vec![closed(measure); 5], ..Run::default() };
        run.forget_dumps(measure, 4);
        run.coarsen(1);
        run.sections.push(Section::new(SectionHead::new(measure)));
        assert_eq!((run.dump_count(), run.dumped_sections().len()), (sections, sections));
    }
}
