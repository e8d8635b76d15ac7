//! OpenJ9's portable heap dumps, made byte by byte and by the JVM.

use std::convert::Infallible;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use hprofrs_heap::{Heap, Progress};
use hprofrs_reader::{PHD_MAGIC, Scanner};
use hprofrs_test_support::{Running, finish, hprofrs, openj9s};
use serde_json::{Value, json};

use crate::crafted::piped;
use crate::maker::save;
use crate::questions::ask_everything;
use crate::{class, histogram, number, owner, retained, rows};

const UNKNOWN_ROOT: &str = "<unknown root, such as a local variable>";

struct Phd {
    bytes: Vec<u8>,
    version: u8,
    address: i64,
}

impl Phd {
    /// Version 5 is that of a 32-bit J9 2.4, where every record has a hash.
    fn new(version: u8) -> Self {
        let flags = if version == 5 { 6 } else { 5 };
        let header = [0, 0, 0, version, 0, 0, 0, flags, 1, 4, 0, 2, b'J', b'9', 2, 2];
        Self { bytes: [PHD_MAGIC, &header].concat(), version, address: 0 }
    }

    fn put(&mut self, number: i64, width: usize) {
        self.bytes.extend(&number.to_be_bytes()[8 - width..]);
    }

    fn start(&mut self, tags: &[u8], address: i64, width: usize) {
        self.bytes.extend(tags);
        self.put((address - self.address) / 4, width);
        self.address = address;
    }

    fn word(&mut self, address: i64) {
        self.put(address, if self.version == 5 { 4 } else { 8 });
    }

    fn hash(&mut self, is_flagged: bool) {
        self.put(0x7777, if self.version == 5 { 2 } else { 4 * usize::from(is_flagged) });
    }

    fn targets(&mut self, targets: &[i64]) {
        targets.iter().for_each(|target| self.put((target - self.address) / 4, 2));
    }

    fn size(&mut self, bytes: i64) {
        self.put(bytes / 4, if self.version == 5 { 0 } else { 4 });
    }

    fn long(&mut self, address: i64, class: i64, targets: &[i64]) {
        self.start(&[4, 0x92], address, 4);
        self.word(class);
        self.hash(true);
        self.put(targets.len() as i64, 4);
        self.targets(targets);
    }

    fn medium(&mut self, address: i64, class: i64, targets: &[i64]) {
        self.start(&[0x45 | (targets.len() as u8) << 3], address, 2);
        self.word(class);
        self.hash(false);
        self.targets(targets);
    }

    fn short(&mut self, address: i64, cache_slot: u8, targets: &[i64]) {
        self.start(&[0x81 | cache_slot << 5 | (targets.len() as u8) << 3], address, 1);
        self.hash(false);
        self.targets(targets);
    }

    /// Like all arrays here it has a header of 16 bytes.
    fn ints(&mut self, address: i64, length: i64) {
        self.start(&[0x20 | 6 << 2 | 1], address, 2);
        self.put(length, 2);
        self.hash(false);
        self.size(16 + 4 * length);
    }

    fn objects(&mut self, address: i64, element: i64, length: i64, targets: &[i64]) {
        self.start(&[8, 0x50], address, 2);
        self.word(element);
        self.hash(false);
        self.put(targets.len() as i64, 4);
        self.targets(targets);
        self.put(length, 4);
        self.size(16 + 4 * length);
    }

    fn class(&mut self, address: i64, name: &str, superclass: i64, bytes: i64, targets: &[i64]) {
        self.start(&[6, 0x58], address, 2);
        self.put(bytes, 4);
        self.hash(true);
        self.word(superclass);
        self.put(name.len() as i64, 2);
        self.bytes.extend(name.as_bytes());
        self.put(targets.len() as i64, 4);
        self.targets(targets);
    }
}

/// A static holds three nodes and 4,016 bytes of ints. Nothing holds a ring of two with 2,016. A soft reference has
/// 1,016, and the entry of a thread-local that is gone has 416. Also gives the offset of the classes.
pub fn sample(version: u8) -> (Vec<u8>, usize) {
    let [object, node, ring, reference, soft, entry] = [80, 160, 240, 320, 400, 480];
    let mut phd = Phd::new(version);
    phd.long(1000, node, &[1024]);
    phd.short(1024, 0, &[1048]);
    phd.short(1048, 0, &[1072]);
    phd.objects(1072, node, 10, &[1000, 2000]);
    phd.ints(2000, 1000);
    phd.medium(7000, ring, &[7016]);
    phd.short(7016, 1, &[7000, 7032]);
    phd.ints(7032, 500);
    phd.medium(10_000, soft, &[10_016]);
    phd.ints(10_016, 250);
    phd.medium(12_000, entry, &[12_016]);
    phd.ints(12_016, 100);
    let classes = phd.bytes.len();
    phd.class(object, "java/lang/Object", 0, 12, &[]);
    phd.class(node, "a/Node", object, 20, &[1000, 10_000, 12_000]);
    phd.class(ring, "a/Ring", object, 12, &[]);
    phd.class(reference, "java/lang/ref/Reference", object, 16, &[]);
    phd.class(soft, "java/lang/ref/SoftReference", reference, 16, &[]);
    phd.class(entry, "java/lang/ThreadLocal$ThreadLocalMap$Entry", reference, 16, &[]);
    phd.bytes.push(3);
    (phd.bytes, classes)
}

#[track_caller]
fn assert_warns(report: &Value, text: &str) {
    assert!(report["warnings"].to_string().contains(text), "{}", report["warnings"]);
}

#[test]
fn both_versions_give_sizes_owners_and_what_they_lack() {
    for version in [5, 6] {
        let file = save(&sample(version).0);
        let report = retained(file.path());
        for (name, instances, bytes) in [
            ("a.Node", 3, 72),
            ("a.Node[]", 1, 56),
            ("a.Ring", 2, 32),
            ("int[]", 4, 4016 + 2016 + 1016 + 416),
        ] {
            for report in [&report, &histogram(file.path())] {
                let row = class(report, name);
                assert_eq!([number(&row["instances"]), number(&row["bytes"])], [instances, bytes], "{name}");
            }
        }
        for (name, bytes, path) in [
            ("a.Node", 72 + 56 + 4016, "a.Node.<static>"),
            ("a.Ring", 32 + 2016, UNKNOWN_ROOT),
            ("java.lang.ThreadLocal$ThreadLocalMap$Entry", 16 + 416, "a.Node.<static>"),
            ("java.lang.ref.SoftReference", 16, "a.Node.<static>"),
        ] {
            let owner = owner(&report, name);
            assert_eq!((number(&owner["retained_bytes"]), &owner["path"]), (bytes, &json!([path])), "{name}");
        }
        assert_eq!(number(&report["heap"]["bytes"]) - number(&report["heap"]["reachable_bytes"]), 1016);
        assert_eq!(report["heap"]["layout"]["assumed"] == true, version == 5);
        assert_eq!(rows(&report["warnings"]).len(), 1);
        assert_warns(&report, "no roots, field names, values");
    }
}

#[test]
fn it_is_found_under_gzip_and_in_yarn_logs() {
    let plain = sample(6).0;
    let expected = retained(save(&plain).path())["heap"].take();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&plain).unwrap();
    let container = "container_1700000000000_0042_01_000002";
    let head = format!(
        "Container: {container} on node_8041\nLogType:a.phd\nLogLength:{}\nLogContents:\n",
        plain.len()
    );
    let logs = save(&[head.as_bytes(), &plain, b"\nEnd of LogType:a.phd\n"].concat());
    for file in [&save(&gzip.finish().unwrap()), &logs] {
        assert_eq!(retained(file.path())["heap"], expected);
        assert_eq!(piped(file.path(), &["--retained"])["heap"], expected);
        assert_eq!(piped(file.path(), &[])["heap"]["bytes"], expected["bytes"]);
    }
    let folder = tempfile::tempdir().unwrap();
    finish(hprofrs().arg("extract").arg(logs.path()).arg("-o").arg(folder.path())).succeeded();
    assert_eq!(std::fs::read(folder.path().join(format!("{container}.phd"))).unwrap(), plain);
}

#[test]
fn a_dump_that_has_lost_its_classes_still_has_its_objects() {
    let (whole, classes) = sample(6);
    finish(hprofrs().arg("check").arg(save(&whole).path())).succeeded();
    let garbled = [&whole[..classes], &[0x1f], &whole[classes..]].concat();
    for (bytes, fault) in
        [(&whole[..classes + 5], "the heap dump is cut short"), (&garbled, "unknown heap record")]
    {
        let file = save(bytes);
        let report = retained(file.path());
        assert_eq!(owner(&report, "<class 0xa0>")["retained_bytes"], 72 + 56 + 4016);
        assert_warns(&report, &format!("at byte {classes}: {fault}"));
        assert_warns(&report, "the classes of 8 objects are missing");
        finish(hprofrs().arg("check").arg(file.path())).exited_with(1);
    }
    let later = finish(hprofrs().arg("heap").arg(save(&sample(7).0).path())).exited_with(2);
    assert!(later.stderr.contains("version 7"), "{}", later.stderr);
}

#[test]
fn random_damage_never_panics_and_leaves_consistent_figures() {
    let mut with_owners = 0;
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = sample(5 + seed as u8 % 2).0;
        for _ in 0..random.usize(1..6) {
            let at = random.usize(PHD_MAGIC.len()..bytes.len());
            match random.u8(..8) {
                0 => bytes.insert(at, random.u8(..)),
                1 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xFF),
                _ => bytes[at] = [0, 6, 0x80, 0xFF, random.u8(..)][random.usize(..5)],
            }
        }
        let file = save(&bytes);
        let Ok(_) = Scanner::default().scan(&[file.path()], |found| {
            with_owners += usize::from(ask_everything(&Heap::load(found, Progress::default()).unwrap()) > 0);
            Ok::<(), Infallible>(())
        });
    }
    assert!(with_owners > 200, "only {with_owners} files reached the dominator tree");
}

#[test]
fn a_dump_of_openj9_has_the_owners_of_its_program() {
    for jdk in openj9s() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("owners.phd");
        let dump =
            format!("-Xdump:heap:events=vmstop,request=exclusive+compact+prepwalk,file={}", file.display());
        let mut jvm = Running::start(jdk.java("heap-analysis").arg(dump).arg("Owners"));
        jvm.wait_for_output("ready");
        jvm.wait().succeeded();
        let report = retained(&file);
        // With compressed references an array's header has 8 bytes, and no object has under 16.
        for (name, bytes, path) in [
            ("Owners$Cache", 16 + (8 + 4 * 5000) + 5000 * (16 + 2008), json!(["Owners.<static>"])),
            ("Owners$Local", 16 + 4_000_008, json!([UNKNOWN_ROOT])),
            ("int[]", 3_000_008, json!(["Owners.<static>", "Owners$Sharer.<field>"])),
            ("Owners$Weakly", 16 + 2_000_008, json!(["Owners.<static>"])),
            ("Owners$Link", 16 * 50_000, json!(["Owners.<static>"])),
        ] {
            let owner = owner(&report, name);
            assert_eq!((number(&owner["retained_bytes"]), &owner["path"]), (bytes, &path), "{name}, {jdk}");
        }
        assert_eq!(class(&report, "Owners$Softly")["retained_bytes"], 0, "{jdk}");
        assert_eq!(class(&report, "Owners$Wide[][]")["instances"], 1, "{jdk}");
    }
}
