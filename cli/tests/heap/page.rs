//! What `view` puts in the page of a dump. The viewer's own tests use it in a browser.

use std::fs::{self, File};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;
use hprofrs_test_support::{Running, finish, hotspot, hprofrs};
use serde_json::{Value, json};

use crate::maker::{Maker, NO_TRACE, save};
use crate::{number, row, rows};

fn data_in(page: &str) -> Value {
    let packed = page.split_once(r#"data-part="heap">"#).unwrap().1.split_once('<').unwrap().0;
    serde_json::from_reader(std::io::BufReader::new(ZlibDecoder::new(
        &*BASE64_STANDARD.decode(packed).unwrap(),
    )))
    .unwrap()
}

fn page_of(dump: &Path) -> String {
    finish(hprofrs().args(["view", "-o", "-"]).arg(dump)).succeeded().stdout
}

/// No group has less than its own bytes and those of the groups beneath it. Gives how many have more.
fn incomplete_branches(data: &Value) -> usize {
    let branches = rows(&data["branches"]);
    let mut rest: Vec<u64> =
        branches.iter().map(|it| number(&it["bytes"]) - number(&it["ownBytes"])).collect();
    branches[1..]
        .iter()
        .for_each(|branch| rest[number(&branch["above"]) as usize] -= number(&branch["bytes"]));
    rest.iter().filter(|&&bytes| bytes > 0).count()
}

#[test]
fn values_are_in_the_page_only_on_request() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (dump, page) = (folder.path().join("dump"), folder.path().join("page.html"));
    let mut jvm = Running::start(jdk.java("heap-analysis").args(["Growing", "500"]));
    jvm.wait_for_output("ready");
    finish(jdk.tool("jcmd").arg(jvm.pid().to_string()).arg("GC.heap_dump").arg(&dump)).succeeded();

    let data = data_in(&page_of(&dump));
    let text = data.to_string();
    let java_home = jdk.home.canonicalize().unwrap();
    for value in ["hunter2", "session1", "Reference Handler", java_home.to_str().unwrap()] {
        assert!(!text.contains(value), "{value}");
    }
    assert!(incomplete_branches(&data) <= 1, "only the owners are too many to list");
    let tickets = row(&data["suspects"], "class", "Growing$Ticket");
    assert_eq!([&tickets["count"], &tickets["bytes"]], [1000, 1000 * (16 + 2016)]);

    finish(hprofrs().args(["view", "--values", "-o"]).args([&page, &dump])).succeeded();
    let data = data_in(&fs::read_to_string(&page).unwrap());
    row(&data["branches"], "via", r#"java.util.HashMap["<img src=x onerror=alert(1)>hunter2"]"#);
    row(&data["threads"], "name", "serving hunter2");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(page).unwrap()) & 0o777, 0o600);
}

#[test]
fn a_heap_of_many_long_and_random_names_stays_under_ten_megabytes() {
    const CLASSES: u64 = 25_000;
    let (mut maker, mut random) = (Maker::new(), fastrand::Rng::with_seed(1));
    for class in 1..=CLASSES {
        let name: String =
            (0..if class == 1 { 60_000 } else { 280 }).map(|_| random.alphanumeric()).collect();
        maker.class(class, &name, 0, &["next"], &[]);
        let id = 100_000 + class;
        maker.instance(id, class, &[if class % 100 == 0 { 0 } else { id + 1 }]);
        if class % 100 == 1 {
            maker.root(id);
        }
    }
    maker.end_dump();
    let page = page_of(save(&maker.file).path());
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    let data = data_in(&page);
    assert!(
        (1000..CLASSES as usize).contains(&rows(&data["classes"]).len())
            && number(&data["classCount"]) > CLASSES
    );
    assert!(incomplete_branches(&data) > 0);
}

#[test]
fn any_dump_has_a_page_even_from_a_pipe_or_cut_short() {
    let mut maker = Maker::new();
    maker.class(1, "a.B", 0, &[], &[("BIG", 10)]);
    maker.bytes(10, NO_TRACE, &[1; 2 << 20]);
    maker.bytes(11, NO_TRACE, &[1; 100]);
    maker.end_dump();
    let cut = save(&maker.file[..maker.file.len() - 50]);
    let piped =
        hprofrs().args(["view", "-", "-o", "-"]).stdin(File::open(cut.path()).unwrap()).output().unwrap();
    for page in [page_of(cut.path()), String::from_utf8(piped.stdout).unwrap()] {
        let data = data_in(&page);
        assert_eq!(data["suspects"][0]["path"], json!(["a.B.BIG"]));
        assert!(data["warnings"].to_string().contains("cut short"), "{}", data["warnings"]);
    }
    let data = data_in(&page_of(save(&crate::portable::sample(6).0).path()));
    assert_eq!((&data["waste"], incomplete_branches(&data)), (&Value::Null, 0));

    let profile = save(&Maker::new().file);
    for (args, reason) in [
        ([cut.path(), profile.path()], "takes that one input"),
        ([Path::new("--values"), profile.path()], "--values is for a heap dump"),
    ] {
        let refused = finish(hprofrs().args(["view", "-o", "-"]).args(args)).exited_with(2);
        assert!(refused.stderr.contains(reason), "{refused:?}");
    }
}
