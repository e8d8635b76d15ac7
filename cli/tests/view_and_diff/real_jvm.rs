//! The program fixes its own CPU time, so a crowded machine moves only the JVM's start-up, by far less than the limit.

use hprofrs_test_support::{agent_arg, finish, hotspot, openj9s};

use crate::Folder;

#[test]
fn a_planted_regression_fails_and_an_unchanged_program_passes() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    for (name, millis, mebibytes) in [("base", "400", "64"), ("same", "400", "64"), ("worse", "1600", "128")]
    {
        let options = format!(
            "cpu=samples,heap=sites,allocinterval=32k,interval=5,file={}",
            folder.path(name).display()
        );
        finish(jdk.java("diff").arg(agent_arg(&options)).args(["Regression", millis, mebibytes])).succeeded();
    }
    for (by, culprit) in [
        ("time", "Regression.varying"),
        ("share", "Regression.varying"),
        ("bytes", "byte[] in Regression.allocate"),
    ] {
        // A share can grow by 33 points here, and the others by 100%.
        let gate = format!(
            "diff --by {by} --frame Regression.main --fail-above {}",
            if by == "share" { 8 } else { 20 }
        );
        folder.run(&format!("{gate} base same")).succeeded();
        let diff = &folder.json(&format!("{gate} base worse"), 1)["diff"];
        assert_eq!(
            (diff["rows"][0]["name"].as_str(), diff["rows"][0]["failed"].as_bool()),
            (Some(culprit), Some(true))
        );
    }
    folder.run("view worse").succeeded();
    assert!(folder.has_page("worse.html"));
}

#[test]
fn run_and_diff_catch_a_planted_slowdown_on_openj9() {
    for jdk in openj9s() {
        let (folder, java) = (Folder::new(), jdk.java("diff"));
        for (name, millis) in [("base", "400"), ("same", "400"), ("worse", "1600")] {
            let mut run = folder.command(&format!("run -o {name} --"));
            finish(run.arg(java.get_program()).args(java.get_args()).args(["Regression", millis, "0"]))
                .succeeded();
        }
        let gate = "diff --frame Regression.main --fail-above 20 base";
        folder.run(&format!("{gate} same")).succeeded();
        assert_eq!(folder.json(&format!("{gate} worse"), 1)["diff"]["rows"][0]["name"], "Regression.varying");
    }
}
