use hprofrs_model::{Fact, Gauge, Measure, Span};
use serde_json::{Value, json};

use crate::fixtures::*;

fn task(id: &str, seconds: u64, rows: &[(&str, u64)]) -> Builder {
    let attempt = format!("attempt_17_0001_{id}");
    let mut task = Builder::new(id).fact(Fact::Attempt, &attempt).section(Measure::Cpu, seconds * 1000, rows);
    task.run.gauges.push(Gauge {
        span: Span { start_ms: START_MS, end_ms: START_MS + seconds * 1000 },
        resident_bytes: Some(seconds << 20),
        gc_pause_us: Some(500_000),
        ..Gauge::default()
    });
    task.site("a.Row", "a.Task.main", 0, seconds * 1024)
}

/// Of five maps, one is busy in `skewed`, one waits, and one is killed early. The reducers are slower than all.
fn job() -> Folder {
    let folder = Folder::new();
    let usual = ("a.Task.main a.Mapper.map", 900);
    for (id, seconds, rows) in [
        ("m_000000_0", 10, vec![usual]),
        ("m_000001_0", 11, vec![usual]),
        ("m_000002_0", 40, vec![("a.Task.main a.Mapper.map", 930), ("a.Task.main a.Mapper.skewed", 3000)]),
        ("m_000003_0", 30, vec![usual]),
        ("r_000000_0", 60, vec![("a.Task.main a.Reducer.reduce", 500)]),
        ("r_000001_0", 62, vec![("a.Task.main a.Reducer.reduce", 500)]),
    ] {
        folder.save(&format!("job/{id}"), task(id, seconds, &rows));
    }
    folder.save("job/m_000002_1", task("m_000002_1", 1, &[("a.Task.main a.Mapper.map", 70)]).killed());
    folder
}

fn run<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["runs"].as_array().unwrap().iter().find(|run| run["id"] == id).unwrap()
}

#[test]
fn a_job_leads_with_its_tasks_stragglers_and_stages() {
    assert_says(
        &job().stdout("hprofrs report --all job"),
        &[
            "7 JVMs added up, 1 of them killed",
            "Tasks, slowest first elapsed CPU allocated peak memory GC task state",
            "40.00 s 39.30 s 40.00 KiB 40.00 MiB 1.2% attempt_17_0001_m_000002_0 straggler",
            "attempt_17_0001_m_000002_1 killed",
            "Straggler attempt_17_0001_m_000002_0: 40.00 s elapsed, against a median of 11.00 s",
            "30.00 s 0 ms a.Mapper.skewed",
            "Straggler attempt_17_0001_m_000003_0",
            "No method stands out",
            "By stage",
            "87.0%",
            "reduce a.Reducer.reduce (100.0%)",
            "CPU: methods by self time",
            "map: methods by self CPU time",
            "reduce: methods by self CPU time self samples time total method 100.0% 1,000 10.00 s 100.0% a.Reducer",
        ],
    );
}

fn worker(stage: u64, frame: &str) -> String {
    format!("Executor task launch worker for task #.# in stage {stage}.# (TID #)|{frame}")
}

#[test]
fn the_report_of_many_stages_is_short_and_lists_the_largest() {
    let folder = Folder::new();
    for id in ["1", "2"] {
        let mut executor = Builder::new(id).fact(Fact::Executor, id);
        for stage in 0..31 {
            let trace = worker(stage, &format!("a.Job.step{stage}:7"));
            executor = executor.second(&[(&trace, if stage == 27 { 70 } else { 1 })]);
            executor = executor.site("a.Row", &trace, 100, 1000);
        }
        folder.save(id, executor);
    }
    let text = folder.stdout("hprofrs report .");
    let leading = "By stage (top 10 of 31) CPU time share allocated bytes share live bytes share stage hottest \
                   method 1.40 s 70.0%";
    assert_says(&text, &["Tasks", leading, "stage 27 a.Job.step27", "methods by self time", "--all` adds"]);
    assert!(text.lines().count() <= 100 && !text.contains("stage 27:"), "{text}");
    for more in ["--all", "--group-by stage"] {
        assert_says(&folder.stdout(&format!("hprofrs report . {more}")), &["stage 27: methods by self"]);
    }
    assert_says(
        &folder.stdout("hprofrs report . --all"),
        &["top 20 of 31", "by total time", "hottest lines"],
    );
}

#[test]
fn stragglers_are_judged_against_their_own_kind_and_beyond_sampling_error() {
    let report = job().report("job");
    assert_eq!((&report["group_by"], names(&report["groups"])), (&json!("stage"), vec!["map", "reduce"]));
    assert_eq!(names(&run(&report, "m_000002_0")["straggler"]["methods"]), ["a.Mapper.skewed"]);
    assert_eq!(run(&report, "m_000003_0")["straggler"]["methods"], json!([]));
    for id in ["m_000000_0", "m_000001_0", "m_000002_1", "r_000000_0", "r_000001_0"] {
        assert_eq!(run(&report, id)["straggler"], json!(null), "{id}");
    }
    assert_eq!(run(&report, "m_000000_0")["gc_share"], 0.05);
}

#[test]
fn a_merged_job_reads_like_its_parts_and_keeps_its_tasks() {
    let folder = job();
    for merged in ["all.hprof", "all.txt"] {
        folder.stdout(&format!("hprofrs merge job -o {merged}"));
        assert_eq!(folder.report(merged), folder.report("job"));
        assert_eq!(folder.report(&format!("{merged} job --task reduce"))["cpu"]["samples"], 1000);
        assert_eq!(folder.report(&format!("{merged} --task m_000002"))["cpu"]["samples"], 4000);
    }
}

#[test]
fn merged_runs_are_named_for_their_files() {
    let folder = Folder::with(app());
    folder.save("other.hprof", Builder::new("other").second(&[("a.B.main", 7)]));
    folder.stdout("hprofrs merge app.hprof other.hprof -o all.hprof");
    assert_eq!(names(&folder.report("all.hprof")["runs"]), ["app.hprof", "other.hprof"]);
    assert_eq!(folder.report("all.hprof --task other")["cpu"]["samples"], 7);
}

#[test]
fn spark_stages_are_told_apart_and_executors_compared_by_their_work() {
    let folder = Folder::new();
    for (id, joining) in [("1", 100), ("2", 110), ("3", 900)] {
        let (parse, join) = (worker(2, "a.Job.parse"), worker(10, "a.Job.join"));
        let rows = [(parse.as_str(), 200), (join.as_str(), joining), ("<jvm>.GC", 10)];
        folder.save(id, Builder::new(id).fact(Fact::Executor, id).section(Measure::Cpu, 20_000, &rows));
    }
    let report = folder.report(".");
    assert_eq!(names(&report["groups"]), ["stage 2", "stage 10", "(no stage)"]);
    assert_eq!(names(&report["groups"][1]["cpu"]["methods"]), ["a.Job.join"]);
    let straggler = &run(&report, "3")["straggler"];
    assert_eq!((&straggler["by"], names(&straggler["methods"])), (&json!("cpu"), vec!["a.Job.join"]));
    assert_eq!(folder.report(". --task 'executor 2'")["cpu"]["samples"], 320);
}

#[test]
fn lambdas_add_up_across_jvms_but_keep_their_names_in_one() {
    let folder = Folder::new();
    let rows = [("a.B$$Lambda$1.0x00a8.run", 3), ("a.B$$Lambda$2.0x00b0.run", 4)];
    folder.save("one", Builder::new("one").second(&rows));
    folder.save("two", Builder::new("two").second(&[("a.B$$Lambda$9.0x7f10.run", 5)]));
    assert_eq!(folder.stdout("hprofrs convert one two --to folded"), "a.B$$Lambda.run 12\n");
    assert_eq!(folder.stdout("hprofrs convert two --to folded"), "a.B$$Lambda$9.0x7f10.run 5\n");
}

#[test]
fn two_applications_in_one_folder_keep_their_stages_and_executors_apart() {
    let folder = Folder::new();
    for (application, method, samples) in
        [("app-7-0001", "a.Job.parse", 100), ("app-7-0002", "b.Job.join", 900)]
    {
        for id in ["0", "1"] {
            let name = format!("{application}-{id}.hprof");
            let executor =
                Builder::new(&name).fact(Fact::Executor, id).second(&[(&worker(0, method), samples)]);
            // The files of earlier agents tell their application only by their names.
            let is_recorded = id == "0";
            let executor = if is_recorded { executor.fact(Fact::Application, application) } else { executor };
            folder.save(&format!("mapreduce/{name}"), executor);
        }
    }
    folder.stdout("hprofrs merge mapreduce -o all");
    for input in ["mapreduce", "all"] {
        let report = folder.report(input);
        assert_eq!(names(&report["groups"]), ["app-7-0001 stage 0", "app-7-0002 stage 0"]);
        assert_eq!(names(&report["runs"])[..2], ["app-7-0001 executor 0", "app-7-0001 executor 1"]);
        assert!(report["runs"].as_array().unwrap().iter().all(|run| run["straggler"].is_null()));
        let groups = &folder.report(&format!("{input} --group-by application"))["groups"];
        assert_eq!(
            (names(groups), &groups[1]["cpu"]["samples"]),
            (vec!["app-7-0002", "app-7-0001"], &json!(200))
        );
        assert_eq!(
            names(&folder.report(&format!("{input} --task 0002 --group-by stage"))["groups"]),
            ["stage 0"]
        );
    }
    for (task, samples) in [
        ("^app-7-0001-1.hprof$", 100),
        ("mapreduce/app-7-0002-0", 900),
        ("app-7-0002 executor 1", 900),
        ("executor 1", 1000),
    ] {
        assert_eq!(folder.report(&format!("mapreduce --task '{task}'"))["cpu"]["samples"], samples, "{task}");
    }
}

#[test]
fn a_role_is_not_looked_for_in_the_name_of_a_file() {
    let folder = job();
    folder.stdout("hprofrs merge job -o mapreduce.hprof");
    assert_eq!(folder.report("mapreduce.hprof --task reduce")["cpu"]["samples"], 1000);
}

#[test]
fn local_applications_are_told_apart_and_unknown_ones_bring_a_warning() {
    let folder = Folder::new();
    for id in ["a", "b"] {
        let run = Builder::new(id).second(&[(&worker(0, "a.Job.parse"), 10)]);
        folder.save(&format!("executors/{id}"), run.clone().fact(Fact::Executor, "1"));
        folder.save(id, run);
    }
    assert_eq!(names(&folder.report("a b")["groups"]), ["a stage 0", "b stage 0"]);
    assert_says(&folder.report("executors")["warnings"].to_string(), &["executor 1 comes twice"]);
}

#[test]
fn yarn_tells_which_containers_run_and_a_pipe_tells_nothing() {
    let folder = Folder::new();
    let mut logs = Vec::new();
    for (number, notice) in [(2, ".This log file belongs to a running container"), (3, ".")] {
        folder.save("one", Builder::new(&number.to_string()).second(&[("a.B.main", 1)]).killed());
        let body = std::fs::read(folder.path("one")).unwrap();
        let head = format!(
            "Container: container_1_0001_01_00000{number} on n:1\nLogAggregationType: LOCAL\nLogType:p\n\
             LogLength:{}\nLogContents:\n",
            body.len()
        );
        logs.extend(
            [head.as_bytes(), &body, format!("End of LogType:p{notice}\n***\n\n").as_bytes()].concat(),
        );
    }
    std::fs::write(folder.path("logs"), logs).unwrap();
    folder.stdout("hprofrs merge logs -o merged");
    for input in ["logs", "- < <(cat logs)", "merged"] {
        let runs = &folder.report(input)["runs"];
        assert_eq!([&runs[0]["state"], &runs[1]["state"]], ["running", "killed"], "{input}");
    }
    assert_eq!(folder.report("<(cat one)")["runs"][0]["state"], "killed_or_running");
}

#[test]
fn a_finished_profile_whose_end_is_cut_off_is_not_called_killed() {
    let folder = Folder::new();
    folder.save("whole", Builder::new("1").second(&[("a.B.main", 1)]).second(&[("a.B.main", 2)]));
    let body = std::fs::read(folder.path("whole")).unwrap();
    let head = format!(
        "Container: container_1_0001_01_000002 on n:1\nLogType:p\nLogLength:{}\nLogContents:\n",
        body.len()
    );
    let end = body.windows(5).position(|bytes| bytes == b"ended").unwrap();
    let start = [head.as_bytes(), &body[..end]].concat();
    std::fs::write(folder.path("sized"), [&start[..], b"\nEnd of LogType:p\n"].concat()).unwrap();
    std::fs::write(folder.path("headed"), start).unwrap();
    folder
        .stdout(&format!("head -c {end} whole | gzip | head -c -8 > cut.gz; hprofrs merge sized -o merged"));
    for input in ["sized", "- < <(cat sized)", "headed", "cut.gz", "merged"] {
        assert_eq!(folder.report(input)["runs"][0]["state"], "cut_off", "{input}");
    }
    assert_says(&folder.stdout("hprofrs report sized"), &["the rest of its profile is cut off"]);
}
