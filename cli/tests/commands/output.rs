use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use crate::fixtures::*;

fn large() -> Builder {
    let stacks: Vec<String> = (0..5000).map(|n| format!("a.App.main a.Generated{n}.run")).collect();
    Builder::new("large").second(&Vec::from_iter(stacks.iter().map(|stack| (stack.as_str(), 1))))
}

#[test]
fn an_input_is_never_written_over_by_any_name() {
    let folder = Folder::with(app());
    let before = fs::read(folder.path("app.hprof")).unwrap();
    folder.stdout("ln -s app.hprof soft && ln app.hprof hard");
    for arguments in [
        "app.hprof -o ./app.hprof",
        "app.hprof -o soft",
        "app.hprof -o hard",
        ". -o app.hprof",
        "- -o app.hprof <app.hprof",
    ] {
        for command in ["merge", "convert --to folded"] {
            assert_says(&folder.refusal(&format!("hprofrs {command} {arguments}")), &["will not write over"]);
        }
    }
    assert_eq!(fs::read(folder.path("app.hprof")).unwrap(), before);
    folder.stdout("for again in 1 2; do hprofrs convert . --to folded -o stacks || exit; done");
    folder.stdout("mkdir folded && cp stacks folded");
    assert_says(
        &folder.refusal("hprofrs convert folded --to pprof -o folded/stacks"),
        &["will not write over"],
    );
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_part_of_the_new() {
    let folder = Folder::with(large());
    fs::write(folder.path("out"), "old").unwrap();
    let message = folder.refusal("trap '' XFSZ; ulimit -f 20; hprofrs convert app.hprof --to text -o out");
    assert_says(&message, &["cannot write out", "too large"]);
    assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), "old");
    assert_eq!(folder.names_in("."), ["app.hprof", "out"]);
    assert_says(&folder.refusal("hprofrs merge app.hprof -o no/such"), &["there is no folder no"]);
    assert_says(&folder.refusal("hprofrs merge app.hprof -o ."), &["it is a folder"]);
}

#[test]
fn links_pipes_and_permissions_stay_as_they_are() {
    let folder = Folder::with(app());
    let convert = "hprofrs convert app.hprof --to folded";
    let expected = folder.stdout(convert);
    folder.stdout(&format!("touch real && chmod 640 real && ln -s real link && {convert} -o link"));
    assert!(folder.path("link").is_symlink());
    assert_eq!(fs::read_to_string(folder.path("real")).unwrap(), expected);
    assert_eq!(fs::metadata(folder.path("real")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(folder.stdout(&format!("mkfifo pipe; {convert} -o pipe & cat pipe; wait $!")), expected);
    assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn a_replaced_file_passes_on_no_setuid_bit() {
    let folder = Folder::with(app());
    folder.stdout("touch out && chmod 4755 out && hprofrs convert app.hprof --to folded -o out");
    assert_eq!(fs::metadata(folder.path("out")).unwrap().permissions().mode() & 0o7777, 0o755);
}

#[test]
fn another_users_link_in_a_shared_folder_is_not_followed() {
    let folder = Folder::with(app());
    folder.stdout("mkdir -m 1777 shared && echo old >real && ln -s ../real shared/out");
    let stranger = std::os::unix::fs::MetadataExt::uid(&fs::metadata(folder.path("real")).unwrap()) + 1;
    if std::os::unix::fs::lchown(folder.path("shared/out"), Some(stranger), None).is_err() {
        return hprofrs_test_support::skip_optional("giving a link to another user takes root");
    }
    let message = folder.refusal("hprofrs convert app.hprof --to folded -o shared/out");
    assert_says(&message, &["another user's link"]);
    assert_eq!(fs::read_to_string(folder.path("real")).unwrap(), "old\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(large());
    for command in ["report --top 5000", "report --json", "convert --to folded", "convert --to text"] {
        assert_eq!(folder.sh(&format!("hprofrs {command} app.hprof | head -c 1")).succeeded().stderr, "");
    }
}
