//! Indexes of aggregated logs that promise far more than their files hold.

use std::io::Write;

use crate::{Input, PROFILE};

const TFILE_MAGIC: [u8; 16] = 0xd111d368_91b5d7b6_39df4140_92bae150_u128.to_be_bytes();

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// In the widest form of TFile's integers.
fn number(value: usize) -> Vec<u8> {
    [&[0x87][..], &(value as u64).to_be_bytes()].concat()
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len()), bytes].concat()
}

fn utf(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

/// A TFile of one block with one profile, whose index lists that block so many times.
fn tfile(listings: usize, declared: usize) -> Vec<u8> {
    let log = [utf("profile.out"), utf(&PROFILE.len().to_string()), PROFILE.into()].concat();
    let block = zlib(&[counted(&utf("container_1_1_1_1")), counted(&log)].concat());
    let region = |start, bytes: &[u8]| [number(start), number(bytes.len()), number(0)].concat();
    let listed = region(TFILE_MAGIC.len(), &block).repeat(listings);
    let index = zlib(&[counted(b"gz"), number(declared), listed].concat());
    let index_start = TFILE_MAGIC.len() + block.len();
    let meta =
        [number(1), counted(b"data:BCFile.index"), counted(b"gz"), region(index_start, &index)].concat();
    let meta_start = ((index_start + index.len()) as u64).to_be_bytes();
    [&TFILE_MAGIC[..], &block, &index, &meta, &meta_start, &[0, 1, 0, 0], &TFILE_MAGIC].concat()
}

#[test]
fn a_tfile_whose_index_cannot_be_true_is_read_without_it() {
    Input::new(&tfile(1, 1)).assert_told("hprofrs check input", 0, "holds 100 CPU samples");
    for bytes in [tfile(10_000, 10_000), tfile(1, 1 << 60)] {
        let said = Input::new(&bytes).run("hprofrs check input").exited_with(1).stdout;
        assert!(
            said.matches("holds 100 CPU samples").count() == 1 && said.contains("without their index"),
            "{said}"
        );
    }
}

/// A serialized class whose objects are followed by any number of values.
fn java_class(fields: &[(u8, &str)]) -> Vec<u8> {
    let mut class = [&[0x72][..], &utf("A"), &[0; 8], &[3, 0, fields.len() as u8]].concat();
    for &(letter, name) in fields {
        class.extend([&[letter][..], &utf(name), if letter == b'L' { &[0x70] } else { &[] }].concat());
    }
    [class, vec![0x78, 0x70]].concat()
}

fn java_string(text: &str) -> Vec<u8> {
    [vec![0x74], utf(text)].concat()
}

/// An IndexedFormat file of one profile, with these values in its index.
fn indexed(values: &[u8]) -> Vec<u8> {
    let hash: Vec<u8> = (0..=u8::MAX).step_by(8).collect();
    let summary = [vec![0x73], java_class(&[(b'L', "compressName")]), java_string("none")].concat();
    let index = [&[0xac, 0xed, 0, 5][..], &summary, values, &[0x78]].concat();
    [&hash, PROFILE.as_bytes(), &index, &(index.len() as u32).to_be_bytes(), &hash].concat()
}

fn listing(name: usize) -> Vec<u8> {
    let fields =
        [(b'J', "startIndex"), (b'J', "fileCompressedSize"), (b'L', "containerId"), (b'L', "fileName")];
    let region = [32, PROFILE.len() as u64].map(u64::to_be_bytes).concat();
    let names = [java_string("container_1_1_1_1"), java_string(&name.to_string())].concat();
    [vec![0x73], java_class(&fields), region, names, vec![0x78]].concat()
}

#[test]
fn an_indexed_file_whose_index_cannot_be_true_is_refused() {
    Input::new(&indexed(&listing(0))).assert_told("hprofrs check input", 0, "holds 100 CPU samples");
    let overlapping: Vec<u8> = (0..1000).flat_map(listing).collect();
    Input::new(&indexed(&overlapping)).assert_told(
        "hprofrs check input",
        2,
        "lists more than the file holds",
    );
    let endless = java_string("").repeat(30_000_000);
    Input::new(&indexed(&endless)).assert_told("hprofrs check input", 2, "missing or garbled");
}
