//! Profiles as the Spark plugin writes them, with figures that are plain to see.

use hprofrs_model::notes::Note;
use hprofrs_model::{Fact, Measure, Trace, Values};
use serde_json::{Value, json};

use crate::fixtures::*;

const TASK: &str = "org.apache.spark.scheduler.Task.run";
const WRITER: &str = "org.apache.spark.shuffle.sort.UnsafeShuffleWriter.write";
const SORTER: &str = "org.apache.spark.sql.execution.UnsafeExternalRowSorter.insertRow";
const READER: &str = "org.apache.spark.storage.ShuffleBlockFetcherIterator.next";

fn generated(class: u32, method: &str) -> String {
    format!(
        "org.apache.spark.sql.catalyst.expressions.GeneratedClass$GeneratedIteratorForCodegenStage{class}.{method}"
    )
}

fn jvm(application: &str, executor: &str) -> Builder {
    let id = format!("{application}-{executor}");
    Builder::new(&id).fact(Fact::Application, application).fact(Fact::Executor, executor).second(&[])
}

fn driver(application: &str, notes: &[String]) -> Builder {
    let mut driver = jvm(application, "driver").second(&[("a.App.main java.lang.ClassLoader.loadClass", 30)]);
    for note in notes {
        match Note::parse(&format!("hprofrs:{note}")).unwrap() {
            Note::Query(query) => drop(driver.run.spark.queries.insert(query.id, query)),
            Note::Stage(stage) => drop(driver.run.spark.stages.insert(stage.id, stage)),
            other => panic!("{other:?}"),
        }
    }
    driver
}

/// `ids` are those of the query, the stage and maybe the task.
fn add(executor: &mut Builder, ids: &[u64], stack: &str, samples: u64) {
    let plain = executor.trace(&format!("{TASK} {stack}"));
    let ids = Vec::from_iter(ids.iter().map(u64::to_string));
    let labels = ["spark.query", "spark.stage", "spark.task"].into_iter().zip(ids.iter().map(String::as_str));
    let trace = Trace { labels: executor.symbols.intern_labels(labels), ..executor.symbols.trace(plain) };
    let trace = executor.symbols.intern_trace_of(trace);
    executor.slice(Measure::Cpu, Some(0)).rows.add(trace, Values::samples(samples));
}

/// A join with a subquery, both of which have a generated class 1, and a second query that has one too.
/// `first` is the id of the join, and `scan` the samples of the other query.
fn save_application(folder: &Folder, name: &str, first: u64, scan: u64) {
    let join = [
        "name:WholeStageCodegen depth:0 codegen:3 stages:2",
        "name:Project depth:1 codegen:3 stages:2",
        "name:SortMergeJoin detail:Inner depth:2 codegen:3 stages:2 rows:9",
        "name:WholeStageCodegen depth:3 codegen:1 stages:2",
        "name:Sort depth:4 codegen:1 stages:2",
        "name:Exchange depth:5 stages:0,2",
        "name:WholeStageCodegen depth:6 codegen:4 stages:0",
        "name:Filter depth:7 codegen:4 stages:0",
        "name:Subquery depth:8 stages:1",
        "name:WholeStageCodegen depth:9 codegen:1 stages:1",
        "name:Range depth:10 codegen:1 stages:1",
        "name:Range depth:8 codegen:4 stages:0",
        "name:WholeStageCodegen depth:3 codegen:2 stages:2",
        "name:Sort depth:4 codegen:2 stages:2",
        "name:ReusedExchange depth:5 stages:2",
    ];
    let other = first + 1;
    let notes = [
        format!("query=id:{first} ms:5000 description:join|{}", join.join("|")),
        format!(
            "query=id:{other} ms:9 site:count%20at%20App.java:{first}|name:WholeStageCodegen depth:0 codegen:1 stages:3\
             |name:Range depth:1 codegen:1 stages:3"
        ),
        format!(
            "stage=id:2 job:7 query:{first} tasks:8 median:200,150,0,1000,0,0\
             |task:17 partition:3 executor:1 effort:4000,3900,0,950000,0,0"
        ),
    ];
    folder.save(&format!("{name}/driver"), driver(name, &notes));
    let (mut executor, merge) = (jvm(name, "1"), generated(3, "processNext"));
    let sort = |class| format!("{merge} {}", generated(class, "processNext"));
    for (ids, stack, samples) in [
        (&[first, 0][..], WRITER.to_owned(), 1),
        (&[first, 0], format!("{WRITER} {}", generated(4, "processNext")), 2),
        (&[first, 1], generated(1, "processNext"), 4),
        (&[first, 2], format!("{merge} {}", generated(3, "smj_findNextJoinRows_0$")), 8),
        (&[first, 2], format!("{merge} {} a.App.format", generated(3, "project_doConsume_0$")), 16),
        (&[first, 2, 17], format!("{} {SORTER}", sort(1)), 320),
        (&[first, 2, 16], format!("{} {READER}", sort(2)), 64),
        (&[first, 2], READER.to_owned(), 3),
        (&[first, 2], "a.App.deserialize".to_owned(), 5),
        (&[other, 3], generated(1, "processNext"), scan),
    ] {
        add(&mut executor, ids, &stack, samples);
    }
    folder.save(&format!("{name}/executor"), executor);
}

fn application() -> Folder {
    let folder = Folder::new();
    save_application(&folder, "app", 0, 100);
    folder
}

fn samples_by_label(query: &Value) -> Vec<(&str, u64)> {
    let lines =
        query["plans"][0]["operators"].as_array().unwrap().iter().chain(query["rest"].as_array().unwrap());
    let samples =
        lines.map(|line| (line["label"].as_str().unwrap(), line["cpu_ms"].as_f64().unwrap() as u64 / 10));
    samples.filter(|line| line.1 > 0).collect()
}

#[test]
fn each_stack_goes_to_its_operator_also_after_a_merge() {
    let folder = application();
    folder.stdout("hprofrs merge app -o merged.hprof; hprofrs merge app -o merged.txt");
    for input in ["app", "merged.hprof", "merged.txt", "app --task 'executor 1'"] {
        let queries = &folder.report(input)["spark"]["queries"];
        assert_eq!(names(queries), ["join", "query 1: count at App.java:0"]);
        let expected = [
            ("#2 Project", 16),
            ("#3 SortMergeJoin", 8),
            ("#4 Sort", 320),
            ("#5 Exchange", 1),
            ("#6 Filter + Range", 2),
            ("#9 Range", 4),
            ("#12 ReusedExchange", 64),
            ("(no operator)", 5),
            ("#5 Exchange or #12 ReusedExchange", 3),
        ];
        assert_eq!(samples_by_label(&queries[0]), expected, "{input}");
        assert_eq!(samples_by_label(&queries[1]), [("#1 Range", 100)]);
    }
    let plan = ["Queries", "4.23 s 80.9% 5.00 s join", "Plan of join", "#1 Project + SortMergeJoin (fused)"];
    let rest =
        ["80 ms 1.9% 9 2 * #3 SortMergeJoin Inner", "Outside tasks: 5.4% of", "300 ms 5.4% loading classes"];
    assert_says(&folder.stdout("hprofrs report app"), &[&plan[..], &rest].concat());
}

#[test]
fn labels_and_groups_know_jobs_queries_and_operators() {
    let folder = application();
    for (labels, samples) in [
        ("spark.job:7", 416),
        ("spark.query_name:join --label 'spark.operator:*Range'", 6),
        ("spark.task:17", 320),
        ("spark.stage:3 --frame processNext", 100),
    ] {
        let report = folder.report(&format!("app --label {labels}"));
        assert_eq!(
            (&report["cpu"]["samples"], &report["spark"]["in_tasks"]["cpu_ms"]),
            (&json!(samples), &json!(10.0 * samples as f64))
        );
    }
    let groups = |by: &str| folder.report(&format!("app --group-by {by}"))["groups"].clone();
    assert_eq!(names(&groups("query")), ["join", "query 1: count at App.java:0", "(no query)"]);
    assert_eq!(
        names(&groups("operator"))[..2],
        ["#4 Sort in join", "#1 Range in query 1: count at App.java:0"]
    );
    assert_eq!(names(&groups("stage")), ["stage 0", "stage 1", "stage 2", "stage 3", "(no stage)"]);

    save_application(&folder, "app/other", 0, 1);
    assert_eq!(names(&groups("query"))[..2], ["app join", "app/other join"]);
}

#[test]
fn skew_names_the_task_and_what_it_did() {
    let report = application().report("app");
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{}", report["findings"]) };
    let said = [
        "Skew in stage 2 of \"join\": task 17 (partition 3, executor 1) took 4.00 s, against a median of 200 ms in 8 tasks",
        "it read 950,000 records, against 1,000; it spent 100% in #4 Sort",
        "UnsafeExternalRowSorter.insertRow",
    ];
    assert_says(finding["text"].as_str().unwrap(), &said);
    assert_eq!(
        (&finding["kind"], &finding["stack"][0], &finding["tasks"]),
        (&json!("skew"), &json!(SORTER), &json!(["executor 1"]))
    );
}

#[test]
fn two_runs_are_compared_by_query_although_ids_and_lines_have_shifted() {
    let folder = application();
    save_application(&folder, "later", 5, 900);
    let diff: Value = serde_json::from_str(&folder.stdout("hprofrs diff app later --json")).unwrap();
    let rows = diff["diff"]["groups"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(rows.map(|row| json!([
            row["name"],
            row["before"],
            row["after"],
            row["significant"]
        ]))),
        json!([
            ["join", 4230.0, 4230.0, false],
            ["count at App.java (1)", 1000.0, 9000.0, true],
            ["(outside tasks)", 300.0, 300.0, false]
        ])
    );
}

#[test]
fn cheap_stages_share_their_stacks_and_keep_their_figures() {
    let (folder, mut executor) = (Folder::new(), jvm("app", "1"));
    (0..1200).for_each(|stage| add(&mut executor, &[stage, stage], "a.App.work", stage + 1));
    folder.save("executor", executor);
    let report = folder.report("executor --top 2000");
    let (groups, stages) =
        (report["groups"].as_array().unwrap(), report["spark"]["stages"].as_array().unwrap());
    assert_eq!((groups.len(), stages.len(), &stages[7]["cpu_ms"]), (1001, 1200, &json!(80.0)));
    let others = groups.iter().find(|group| group["name"] == "(others)").unwrap();
    assert_eq!(others["cpu"]["samples"], 200 * 201 / 2);
    assert_says(report["warnings"][0].as_str().unwrap(), &["of 1200 stages only the 1000 dearest"]);
    assert_eq!(method(&folder.report("executor --label spark.stage:7")["cpu"], "a.App.work"), (8, 8));
}
