//! Large dumps: their indexes, and their analysis in little memory.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use hprofrs_test_support::{finish, hprofrs};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::maker::{Maker, NO_TRACE};
use crate::{owner, rows};

const NAME_BYTES: &[u8] = b"a secret";

/// A folder with a cache, and a dump that is large enough for an index.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self::with_garbage(0)
    }

    fn with_garbage(objects: u64) -> Self {
        let mut maker = Maker::new();
        maker.class(1, "a.Node", 0, &["data"], &[("FIRST", 100), ("SECOND", 101)]);
        (1000..1000 + objects).for_each(|id| maker.instance(id, 1, &[100]));
        for (node, data) in [(100, 200), (101, 201)] {
            maker.bytes(data + 10, NO_TRACE, &vec![0; 17 << 20]);
            maker.instance(node, 1, &[data]);
            maker.bytes(data, NO_TRACE, NAME_BYTES);
        }
        maker.bytes(300, NO_TRACE, &vec![0; 1 << 20]);
        maker.end_dump();
        Self::with(&maker.file)
    }

    fn with(dump: &[u8]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::write(desk.path("dump"), dump).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The shell runs `before` first.
    fn ask(&self, before: &str, question: &str) -> Value {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{before}\n\"$0\" heap --json {question}")]).arg(hprofrs().get_program());
        let stdout =
            finish(shell.current_dir(&self.0).env("XDG_CACHE_HOME", self.path("cache"))).succeeded().stdout;
        serde_json::from_str(&stdout).unwrap()
    }

    fn indexes(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("cache/hprofrs/heap")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn an_index_is_private_answers_alike_and_ends_with_its_dump() {
    const QUESTION: &str = "dump --retained --waste --class a.Node --object 0xc8";
    let desk = Desk::new();
    let without = desk.ask("export HPROFRS_INDEX_MB=0", QUESTION);
    assert_eq!((desk.indexes().len(), &without["heap"]["object"]["preview"]), (0, &json!("\"a secret\"")));
    assert_eq!(without["heap"]["waste"][0]["kind"], "duplicate_arrays");
    assert_eq!(desk.ask("umask 0", QUESTION), without);
    let first = desk.indexes();
    let files = Vec::from_iter(fs::read_dir(&first[0]).unwrap().map(|entry| entry.unwrap().path()));
    for path in files.iter().chain(&first).chain([&desk.path("cache/hprofrs/heap")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert!(files.iter().all(|file| !fs::read(file).unwrap().windows(8).any(|bytes| bytes == NAME_BYTES)));
    assert_eq!(desk.ask("", QUESTION), without);
    assert_eq!(desk.indexes(), first);

    // One reference changes, far from both ends, and the file keeps its size and its time.
    let dump = File::options().write(true).open(desk.path("dump")).unwrap();
    let (modified, length) = dump.metadata().map(|it| (it.modified().unwrap(), it.len())).unwrap();
    let reference = length - 9 - (18 + (1 << 20)) - (18 + 8) - 8;
    dump.write_all_at(&300_u64.to_be_bytes(), reference).and_then(|()| dump.set_modified(modified)).unwrap();
    assert_eq!(owner(&desk.ask("", "dump --retained"), "a.Node")["retained_bytes"], 16 + 16 + (1 << 20));
    assert!(desk.indexes().len() == 1 && desk.indexes() != first);

    desk.ask("mv dump other", "other");
    assert_eq!(desk.indexes().len(), 0);
}

#[test]
fn a_compressed_dump_has_its_values_in_its_index() {
    let desk = Desk::new();
    let mut gzip = flate2::write::GzEncoder::new(
        File::create(desk.path("packed")).unwrap(),
        flate2::Compression::fast(),
    );
    gzip.write_all(&fs::read(desk.path("dump")).unwrap()).and_then(|()| gzip.try_finish()).unwrap();
    // The second could make no temporary copy.
    for before in ["", "export TMPDIR=missing"] {
        assert_eq!(desk.ask(before, "packed --object 201")["heap"]["object"]["preview"], "\"a secret\"");
    }
    // Without the dump, nobody can read them there.
    for file in fs::read_dir(&desk.indexes()[0]).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!fs::read(&file).unwrap().windows(8).any(|bytes| bytes == NAME_BYTES), "{file:?}");
    }
}

#[test]
fn indexes_keep_to_their_limit_and_broken_ones_go() {
    // Each takes over half a megabyte.
    let desk = Desk::with_garbage(16_000);
    let ask = |before: &str, dump: &str| {
        let report = desk.ask(&format!("{before}; export HPROFRS_INDEX_MB=1"), &format!("{dump} --retained"));
        let [index] = desk.indexes().try_into().unwrap();
        (report["heap"].clone(), index)
    };
    let (answer, older) = ask("cp dump other", "dump");
    let killed = "mkdir cache/hprofrs/heap/index-a; touch cache/hprofrs/heap/index-a/lock cache/hprofrs/heap/index-a/ids";
    let (_, newer) = ask(killed, "other");
    let (again, mended) = ask("truncate -s 8 cache/hprofrs/heap/*/ends", "other");
    assert!(older != newer && newer != mended && again == answer);
}

#[test]
fn without_a_place_for_files_the_analysis_is_done_in_memory() {
    let report = Desk::new().ask("touch cache; export TMPDIR=missing", "dump --retained");
    assert_eq!(owner(&report, "a.Node")["retained_bytes"], 16 + 24);
    assert!(report["warnings"][0].as_str().unwrap().contains("in memory"), "{}", report["warnings"]);
}

#[test]
fn a_long_list_is_analysed_in_less_memory_than_its_tree_takes() {
    const NODES: u64 = 1_200_000;
    let mut maker = Maker::new();
    maker.class(1, "a.Node", 0, &["next", "previous"], &[("FIRST", 100)]);
    maker.class(2, "a.Last", 0, &[], &[]);
    (100..100 + NODES).for_each(|id| maker.instance(id, 1, &[id + 1, if id == 100 { 0 } else { id - 1 }]));
    maker.instance(100 + NODES, 2, &[]);
    maker.end_dump();
    let desk = Desk::with(&maker.file);
    // Files that are mapped do not count towards this limit. One core keeps the threads' stacks out of it.
    let report = desk.ask(
        "ulimit -d 20000; taskset -cp $(taskset -cp $$ | grep -o '[0-9]*$') $$ >&2",
        "dump --retained --class a.Last",
    );
    assert_eq!(owner(&report, "a.Node")["retained_bytes"], NODES * 24 + 16);
    let path = rows(&report["heap"]["class"]["largest"][0]["path"]);
    assert_eq!((path.len(), &path[12]), (25, &json!(format!("<{} more>", NODES + 1 - 24))));
    let next = &report["heap"]["class"]["paths"][0]["paths"][0];
    assert_eq!(
        (&next["step"], &next["repeated"], &next["paths"]),
        (&json!("a.Node.next"), &json!(true), &json!([]))
    );
}
