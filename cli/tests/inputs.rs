//! `check` and `extract`, and inputs as every reading command takes them.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use hprofrs_test_support::{Finished, finish};
use tempfile::TempDir;

const PROFILE: &str = include_str!("../../reader/tests/reading/profile.txt");
const CONTAINER: &str = "container_1420000000000_0001_01_000002";

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hprofrs"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        finish(&mut self.command(arguments))
    }

    fn samples(&self, inputs: &str) -> u64 {
        let report = self.run(&format!("report --json {inputs}")).succeeded().stdout;
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["cpu"]["samples"].as_u64().unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(name)).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

fn log(container: &str, name: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "Container: {container} on node_8041\nLogType:{name}\nLogLength:{length}\nLogContents:\n{body}\nEnd of LogType:{name}\n\n"
    )
}

/// The profile as our agent would write it.
fn of_run(id: &str, sequence: u32, ended: &str) -> String {
    let notes =
        format!("hprofrs:format=1\nhprofrs:run={id}\nhprofrs:agent=1\n{ended}hprofrs:sequence={sequence}\n");
    PROFILE.replace("--------", &format!("{notes}--------"))
}

#[test]
fn check_tells_whole_from_damaged_and_unreadable() {
    let cut = &PROFILE[..PROFILE.find("   2 30.00%").unwrap()];
    let killed = of_run("a", 1, "");
    let folder = Folder::with(&[("whole", PROFILE), ("cut", cut), ("killed", &killed), ("perf", "PERFILE2")]);
    let whole = folder.run("check whole").succeeded().stdout;
    let holds = "100 CPU samples, allocation sites and call times";
    assert_eq!(whole, format!("whole: whole; text, {} bytes, holds {holds}\n", PROFILE.len()));
    assert!(folder.run("check killed").succeeded().stdout.contains("note: the JVM was killed"));

    let damaged = folder.run("check whole cut").exited_with(1).stdout;
    assert!(
        damaged.contains("cut: damaged") && damaged.contains(&format!("at byte {}: ", cut.len())),
        "{damaged}"
    );
    assert!(folder.run("check whole missing").exited_with(1).stderr.contains("missing: cannot open it"));
    assert!(folder.run("check perf").exited_with(2).stderr.contains("a Linux perf recording"));
}

#[test]
fn standard_input_is_read_like_a_file() {
    let folder = Folder::with(&[("logs", &log(CONTAINER, "profile.out", PROFILE))]);
    let logs = File::open(folder.0.path().join("logs")).unwrap();
    let extracted = folder.command("extract - -o out").stdin(logs).output().unwrap();
    let file = format!("out/{CONTAINER}.txt");
    assert_eq!(folder.read(&file), PROFILE);
    let said = String::from_utf8(extracted.stdout).unwrap();
    assert!(said.starts_with(&format!("{file}: 100 CPU samples")), "{said}");
    assert!(said.contains(&format!("  hprofrs view {file}\n")) && said.contains("--to jfr"), "{said}");
}

#[test]
fn nothing_in_a_log_leads_out_of_the_folder_or_into_the_terminal() {
    let cut = &PROFILE[..PROFILE.len() - 30];
    let logs = log("../escaped", "profile.out", PROFILE)
        + &log("container_1/../../escaped", "../../escaped", PROFILE)
        + &log(CONTAINER, "/\u{1b}[2Jescaped", cut);
    let folder = Folder::with(&[("logs", &logs)]);
    let extracted = folder.run("extract logs -o out").succeeded();
    assert_eq!(folder.list(""), ["logs", "out"]);
    assert_eq!(folder.list("out"), [&format!("{CONTAINER}.txt"), "profile-1.txt", "profile-2.txt"]);
    for said in [extracted.stderr, folder.run("check logs").stdout] {
        assert!(said.contains(r"\u{1b}[2J") && !said.contains('\u{1b}'), "{said}");
    }
}

#[test]
fn copies_count_once_and_the_latest_whole_one_wins() {
    let (earlier, later, torn) = (of_run("a", 1, ""), of_run("a", 2, ""), of_run("a", 3, ""));
    let other = "container_1420000000000_0001_01_000003";
    let logs = [
        log(CONTAINER, "profile.out", &earlier),
        log(CONTAINER, "profile.out.tmp", &torn[..torn.len() - 300]),
        log(CONTAINER, "profile.out", &later),
        log(CONTAINER, "child.txt", &of_run("b", 1, "")),
        log(other, "profile.out", PROFILE).repeat(2),
    ];
    let folder = Folder::with(&[("logs", &logs.concat()), (&format!("node/{other}/profile.out"), PROFILE)]);
    assert_eq!(folder.run("extract logs node -o out").succeeded().stderr, "");
    assert_eq!(
        folder.list("out"),
        [format!("{CONTAINER}.2.txt"), format!("{CONTAINER}.txt"), format!("{other}.txt")]
    );
    assert_eq!(folder.read(&format!("out/{CONTAINER}.txt")), later);
    assert_eq!(folder.samples("logs node"), 300);
}

#[test]
fn the_file_of_an_earlier_heap_dump_is_no_copy() {
    let logs = log(CONTAINER, "profile.out", &of_run("a", 9, "hprofrs:ended=exit\n"))
        + &log(CONTAINER, "profile.out.1.hprof", &of_run("a", 4, "hprofrs:ended=oom\n"));
    let folder = Folder::with(&[("logs", &logs)]);
    folder.run("extract logs -o out").succeeded();
    assert_eq!(folder.list("out").len(), 2);
}

#[test]
fn extracting_again_replaces_nothing_and_adds_nothing() {
    let taken = format!("logs/out/{CONTAINER}.txt");
    let folder =
        Folder::with(&[("logs/job", &log(CONTAINER, "profile.out", &of_run("a", 1, ""))), (&taken, "mine")]);
    for _ in 0..2 {
        folder.run("extract logs -o logs/out").succeeded();
        assert_eq!(folder.list("logs/out"), [format!("{CONTAINER}.2.txt"), format!("{CONTAINER}.txt")]);
    }
    assert_eq!(folder.read(&taken), "mine");
}

#[test]
fn no_profile_is_an_error_with_its_cure() {
    let folder = Folder::with(&[("logs", &log(CONTAINER, "stdout", "hello")), ("notes/a.md", "hello")]);
    for command in ["extract logs -o out", "report logs", "check logs"] {
        let said = folder.run(command).exited_with(2).stderr;
        assert!(said.contains("1 container") && said.contains("-Dmapreduce.task.profile=true"), "{said}");
    }
    assert!(!Path::exists(&folder.0.path().join("out")));
    assert!(folder.run("report notes").exited_with(2).stderr.contains("no profile in this folder of 1 file"));
    assert!(
        folder.run("extract logs -o logs").exited_with(2).stderr.contains("cannot write to the folder logs")
    );
}
