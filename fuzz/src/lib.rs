//! What the targets for inputs share. A finding is a file that `hprofrs` can be given as it is.

#[path = "../../cli/tests/heap/questions.rs"]
mod questions;

use std::io::{self, Seek, Write};
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
use hprofrs_analysis::diff::{By, Comparer, Side, Verdict};
use hprofrs_analysis::{Aggregate, Collection, Detail, MethodNames, Selection, call_tree};
use hprofrs_heap::Heap;
use hprofrs_model::Profile;
use hprofrs_reader::{Contents, Found, Parsed, Scanner, Survey};
use libfuzzer_sys::Corpus;
use tempfile::NamedTempFile;

/// Reads the input, unless it has mutated into a format that is not the target's.
///
/// Its length picks one thing more to do with it, so that most of the time goes to the parser.
pub fn read_if(is_in_format: bool, input: &[u8]) -> Corpus {
    if !is_in_format {
        return Corpus::Reject;
    }
    let (profiles, survey) = scan(input, load);
    match input.len() % 8 {
        0 => same_from_a_stream(input, &profiles, &survey),
        1 => _ = scan(input, |found| found.copy_to(&mut io::sink()).unwrap()),
        2 => profiles.iter().for_each(|parsed| write(&parsed.profile)),
        3 => compare(&add_up(profiles)),
        4 => hprofrs_viewer::write_profile(&add_up(profiles), &Default::default(), &mut io::sink()).unwrap(),
        _ => {}
    }
    Corpus::Keep
}

fn scan<T>(input: &[u8], mut visit: impl FnMut(Found<'_, '_>) -> T) -> (Vec<T>, Survey) {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    let mut file = FILE.as_file();
    file.rewind().and_then(|()| file.write_all(input)).unwrap();
    file.set_len(input.len() as u64).unwrap();
    let mut results = Vec::new();
    let Ok(survey) = Scanner::default().scan(&[FILE.path()], |found| {
        results.push(visit(found));
        Ok::<(), std::convert::Infallible>(())
    });
    (results, survey)
}

fn load(found: Found<'_, '_>) -> Parsed {
    let heap = Heap::load(found, Default::default()).unwrap();
    if heap.parsed.contents.heap_dumps > 0 {
        questions::ask_everything(&heap);
    }
    heap.parsed
}

/// Under gzip nothing can be sought, as on a pipe, which takes other paths through the reader.
fn same_from_a_stream(input: &[u8], from_file: &[Parsed], survey: &Survey) {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).unwrap();
    let (from_stream, _) = scan(&gzip.finish().unwrap(), |found| hprofrs_heap::verify(found).unwrap());
    if survey.problems.is_empty() && from_file.iter().all(|parsed| parsed.problems.is_empty()) {
        assert_eq!(contents(from_file), contents(&from_stream));
    }
}

fn contents(profiles: &[Parsed]) -> Vec<Contents> {
    profiles.iter().map(|parsed| parsed.contents).collect()
}

/// Whatever was read can be written, and what we write is whole.
fn write(profile: &Profile) {
    hprofrs_writer::write_text(profile, io::sink()).unwrap();
    let mut binary = Vec::new();
    // A count can be too large for the format.
    if hprofrs_writer::write_binary(profile, &mut binary).is_ok() {
        let (again, _) = scan(&binary, |found| found.parse());
        assert_eq!(again.len(), 1);
        assert_eq!(again[0].problems, []);
    }
}

fn add_up(profiles: Vec<Parsed>) -> Aggregate {
    let mut collection = Collection::new(Selection::default(), Vec::new());
    if profiles.len() > 1 {
        collection.expect_several_runs();
    }
    profiles.into_iter().for_each(|parsed| collection.add(parsed.profile, "fuzz").unwrap());
    collection.aggregate(Detail::Timeline).unwrap()
}

fn compare(sum: &Aggregate) {
    for (_, measure) in sum.whole.iter() {
        let names = MethodNames::new(&sum.symbols);
        names.methods(measure.rows(), &sum.symbols);
        call_tree(measure.rows(), 0, &names, &sum.symbols);
    }
    let mut comparer = Comparer::new(By::Share);
    if [Side::Before, Side::After].into_iter().all(|side| comparer.add(side, sum).is_ok()) {
        let verdict = comparer.finish().map(|comparison| comparison.verdict(1.0));
        assert_ne!(verdict, Some(Verdict::Failed), "a profile is worse than itself");
    }
}
