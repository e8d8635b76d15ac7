//! The output file under Windows' rules.

use std::os::unix::fs::PermissionsExt;

use hprofrs_test_support::{finish, hprofrs};

use crate::wine::{Server, Wine, on_drive};

/// Waits until the file has most of that many orders to work. It must be readable all along.
#[track_caller]
fn wait_for_work(wine: &Wine, server: &mut Server, name: &str, orders: f64) {
    server
        .running
        .wait_until("the work on disk", |_| wine.scene.stacks(name).under("Serve.work") > 30.0 * orders);
}

#[test]
fn a_killed_jvm_leaves_its_profile_which_the_next_one_keeps() {
    let Some(wine) = Wine::new() else { return };
    for name in ["p.hprof", "p.txt"] {
        let options = format!("cpu=samples,file={name}");
        let mut server = Server::start(&mut wine.java(&options, "windows", "Serve"));
        server.order("work");
        wait_for_work(&wine, &mut server, name, 1.0);
        let live = finish(&mut wine.hprofrs(&["report", name])).succeeded();
        assert!(live.stdout.contains("Serve.work") && live.stdout.contains("unfinished"), "{live:?}");
        // The code is the one that Windows programs see. Wine passes no reliable one on to Linux.
        assert_eq!(wine.press("kill", &server.pids[..1]).value("code"), 9.0);
        server.running.wait_for_end();
        assert_eq!(wine.scene.report(name)["runs"][0]["unfinished"], true);

        wine.run(&options, "windows", "Serve");
        wine.scene.assert_whole(name);
        assert!(wine.scene.stacks(&format!("{name}.old")).under("Serve.work") > 30.0);
    }
}

#[test]
fn a_second_jvm_takes_another_name() {
    let Some(wine) = Wine::new() else { return };
    let mut first = Server::start(&mut wine.java("file=p.hprof", "windows", "Serve"));
    first.order("work");
    let second = wine.run("file=p.hprof", "windows", "Serve");
    assert!(second.stderr.contains("is writing"), "{second:?}");
    first.running.wait().succeeded();
    let names = wine.scene.file_names();
    assert_eq!(names.len(), 2, "{names:?}");
    names.iter().for_each(|name| wine.scene.assert_whole(name));
    assert!(wine.scene.stacks("p.hprof").under("Serve.work") > 30.0);
}

#[test]
fn a_reader_that_never_lets_go_costs_nothing() {
    let Some(wine) = Wine::new() else { return };
    for (name, mode) in [("p.hprof", "heap=dump"), ("p.txt", "thread=y")] {
        let mut server =
            Server::start(&mut wine.java(&format!("cpu=samples,{mode},file={name}"), "windows", "Serve"));
        server.order(&format!("open {name}"));
        server.order("work");
        // The text file is rewritten in place, so a look may come in the middle.
        server.running.wait_until("the work on disk", |_| {
            let mut report = hprofrs();
            finish(report.arg("report").arg(wine.scene.path(name))).stdout.contains("Serve.work")
        });
        server.order("work");
        let ran = server.running.wait().succeeded();
        assert!(!ran.stderr.contains("cannot"), "{ran:?}");
        wine.scene.assert_whole(name);
        assert!(wine.scene.stacks(name).under("Serve.work") > 60.0);
    }
    finish(hprofrs().arg("heap").arg(wine.scene.path("p.hprof"))).succeeded();
    assert_eq!(wine.scene.file_names(), ["p.hprof", "p.txt"]);
}

#[test]
fn rotation_keeps_the_file_that_a_reader_has_open() {
    let Some(wine) = Wine::new() else { return };
    let mut server =
        Server::start(&mut wine.java("cpu=samples,rotate=1s,keep=1000,file=p.hprof", "windows", "Serve"));
    server.order("open p.hprof");
    (0..5).for_each(|_| server.order("work"));
    server.running.wait_until("two finished files", |_| wine.scene.file_names().len() > 3);
    server.running.wait().succeeded();
    let samples = wine.scene.stacks(".").under("Serve.work");
    assert!(samples > 175.0, "{samples} in {:?}", wine.scene.file_names());
}

#[test]
fn ctrl_break_dumps_and_the_program_goes_on() {
    let Some(wine) = Wine::new() else { return };
    let mut server =
        Server::start(&mut wine.java("cpu=samples,heap=dump,doe=n,file=p.hprof", "windows", "Serve"));
    server.order("work");
    wine.press("break", &server.pids[..1]);
    let dump = wine.scene.path("p.hprof.1.hprof");
    server.running.wait_until("the dump", |_| dump.metadata().is_ok_and(|found| found.len() > 0));
    server.order("work");
    server.running.wait().succeeded();
    finish(hprofrs().arg("heap").arg(dump)).succeeded();
    let samples = wine.scene.stacks("p.hprof.1.hprof").under("Serve.work");
    assert!((30.0..60.0).contains(&samples), "{samples}");
}

/// Wine turns a file's access rules into its mode.
#[test]
fn heap_dumps_are_private_and_what_a_kill_left_is_removed() {
    let Some(wine) = Wine::new() else { return };
    std::fs::create_dir(wine.scene.path(".hprofrs-a.dumping")).unwrap();
    for left in [".hprofrs-a.dumping/heap.hprof", ".hprofrs-b.tmp"] {
        std::fs::write(wine.scene.path(left), "").unwrap();
    }
    let is_private = |name| wine.scene.path(name).metadata().unwrap().permissions().mode() & 0o007 == 0;
    for (name, mode) in
        [("dump.hprof", "heap=dump"), ("dump.txt", "heap=dump"), ("plain.hprof", "cpu=samples")]
    {
        wine.run(&format!("{mode},file={name}"), "windows", "Serve");
        assert_eq!(is_private(name), mode == "heap=dump", "{name}");
    }
    assert_eq!(wine.scene.file_names(), ["dump.hprof", "dump.txt", "plain.hprof"]);

    finish(&mut wine.hprofrs(&["extract", "dump.hprof", "-o", "."])).succeeded();
    finish(&mut wine.hprofrs(&["merge", "plain.hprof", "-o", "merged.hprof"])).succeeded();
    assert_eq!(["profile-1.hprof", "merged.hprof"].map(is_private), [true, false]);
    assert_eq!(wine.scene.file_names().len(), 5);
}

#[test]
fn a_path_may_have_a_drive_spaces_and_any_letters() {
    let Some(wine) = Wine::new() else { return };
    // The system's code page has the letters of the first name, and lacks those of the second.
    for folder in ["my café", "профиль 日本 \u{1F600}"] {
        std::fs::create_dir(wine.scene.path(folder)).unwrap();
        let file = on_drive(&wine.scene.path(&format!("{folder}/é-@pid@.hprof")));
        let server =
            Server::start(&mut wine.java(&format!("file={file},label=place:{folder}"), "windows", "Serve"));
        let name = format!("{folder}/é-{}.hprof", server.pids[0]);
        server.running.wait().succeeded();
        wine.scene.assert_whole(&name);
        assert_eq!(wine.scene.report(&name)["runs"][0]["labels"]["place"], folder);
    }
}

#[test]
fn devices_are_written_to_and_not_replaced() {
    let Some(wine) = Wine::new() else { return };
    wine.run("file=NUL", "windows", "Serve");
    let ran = wine.run("file=/dev/stdout,format=a", "windows", "Serve");
    assert!(ran.stdout.contains("pids") && ran.stdout.contains("JAVA PROFILE"), "{ran:?}");
    assert!(wine.scene.file_names().is_empty(), "{:?}", wine.scene.file_names());
}
