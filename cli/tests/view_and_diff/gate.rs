//! `diff --runs --fail-above`: which runs count, and the three verdicts.

use std::fs;

use hprofrs_model::{Fact, Run, Span};
use serde_json::{Value, json};

use crate::Folder;
use crate::diff::{figures, warns};

const GATE: &str = "diff --runs --fail-above 2 before after";
const START_MS: u64 = 1_700_000_000_000;

/// Makes it a run of our agent. An empty `ended` is that of a killed JVM.
fn record(run: &mut Run, id: &str, ended: &str, seconds: [u64; 2]) {
    let [start_ms, end_ms] = seconds.map(|seconds| START_MS + 1000 * seconds);
    run.id = Some(id.into());
    run.facts.extend([(Fact::Agent, "1".into()), (Fact::Started, start_ms.to_string())]);
    run.facts.extend((!ended.is_empty()).then(|| (Fact::Ended, ended.into())));
    run.sections.iter_mut().for_each(|section| section.head.span = Some(Span { start_ms, end_ms }));
}

impl Folder {
    fn repeat(&self, name: &str, samples: u64, ended: &str, seconds: u64) {
        self.profile_with(name, &[("a.B.main", samples)], |run| record(run, name, ended, [0, seconds]));
    }

    fn side(&self, side: &str, samples: &[u64], ended: &str, seconds: u64) {
        for (number, &samples) in samples.iter().enumerate() {
            self.repeat(&format!("{side}/{number}"), samples, ended, seconds);
        }
    }

    fn sides(before: &[u64], after: &[u64]) -> Self {
        let folder = Self::new();
        folder.side("before", before, "exit", 10);
        folder.side("after", after, "exit", 10);
        folder
    }
}

fn total(document: &Value) -> [f64; 2] {
    let (_, before, after) = figures(&document["diff"]["total"]);
    [before.round(), after.round()]
}

const STEADY: [u64; 5] = [200, 201, 199, 200, 200];

#[test]
fn an_outlier_neither_hides_a_regression_nor_makes_one() {
    for (before, after, code, means, outlier) in [
        (STEADY, [300, 303, 600, 297, 300], 1, [2000.0, 3000.0], "after/2"),
        (STEADY, [300, 303, 20, 297, 300], 1, [2000.0, 3000.0], "after/2"),
        ([600, 202, 198, 200, 200], [300, 303, 300, 297, 300], 1, [2000.0, 3000.0], "before/0"),
        (STEADY, [200, 201, 199, 200, 600], 0, [2000.0, 2000.0], "after/4"),
    ] {
        let document = Folder::sides(&before, &after).json(GATE, code);
        assert_eq!(total(&document), means);
        assert!(warns(&document, &format!("{outlier} is an outlier")), "{document}");
    }
}

#[test]
fn it_cannot_tell_through_noise_until_it_has_the_runs_that_it_asks_for() {
    let noisy = [1000, 1040, 960, 1020, 980];
    let folder = Folder::sides(&noisy, &noisy);
    let diff = &folder.json(GATE, 3)["diff"];
    assert_eq!((&diff["verdict"], &diff["failed"]), (&json!("cannot_tell"), &json!(false)));
    let more = diff["more_runs"].as_u64().unwrap() as usize;
    let text = folder.run(GATE).exited_with(3).stdout;
    assert!(text.contains("up to 4.6%") && text.contains(&format!("About {more} more runs")), "{text}");
    assert!(folder.run("diff --runs --fail-above 0 before after").exited_with(3).stdout.contains("too near"));

    let repeated = |runs: usize| Vec::from_iter(noisy.into_iter().cycle().take(runs));
    assert_eq!(
        Folder::sides(&repeated(5 + more), &repeated(5 + more)).json(GATE, 0)["diff"]["verdict"],
        "passed"
    );
    Folder::sides(&repeated(5 + more / 3), &repeated(5 + more / 3)).run(GATE).exited_with(3);
}

#[test]
fn unfinished_runs_are_left_out() {
    let folder = Folder::sides(&STEADY, &[]);
    folder.side("after", &[114; 5], "", 5);
    folder.refuses(GATE, "after/4 is left out: it is unfinished");
    // The killed runs do cover this window.
    folder.side("killed", &[100; 5], "", 5);
    folder.side("long", &[100; 5], "", 5);
    folder.run("diff --runs --fail-above 2 --until 5s long killed").succeeded();

    // By itself, a killed run shows no more than the least that its program costs.
    assert!(folder.run("diff --fail-above 50 before/0 after/0").exited_with(3).stdout.contains("its end"));
    folder.run("diff --fail-above 2 after/0 before/0").exited_with(3);
    folder.repeat("slow", 900, "", 5);
    folder.run("diff --fail-above 2 before/0 slow").exited_with(1);

    folder.side("after", &STEADY, "exit", 10);
    for (name, ended) in
        [("5", ""), ("6", "stopped"), ("0.old", ""), ("0.old.1", ""), ("1.displaced", "exit")]
    {
        folder.repeat(&format!("after/{name}"), 50, ended, 3);
    }
    folder.repeat("after/nested/p", 200, "exit", 10);
    folder.repeat("after/nested/p.old", 50, "", 3);
    let document = folder.json(GATE, 0);
    assert_eq!((&document["diff"]["runs"]["after"], total(&document)), (&json!(6), [2000.0; 2]));
    for name in ["5", "6", "0.old", "0.old.1", "1.displaced", "p.old"] {
        assert!(warns(&document, &format!("/{name} is left out")), "{name} in {document}");
    }
}

#[test]
fn a_job_counts_although_its_last_task_was_killed_unless_that_made_it_cheaper() {
    let folder = Folder::new();
    for (job, samples, ended) in [("whole", 3000, "exit"), ("usual", 3000, ""), ("cut", 500, "")] {
        for (task, samples, ended) in [("m", 3000, "exit"), ("r", samples, ended)] {
            folder.profile_with(&format!("{job}/{task}"), &[("a.B.main", samples)], |run| {
                record(run, task, ended, [0, 30]);
                run.facts.insert(Fact::Attempt, format!("attempt_1_0001_{task}_000000_0"));
            });
        }
    }
    assert!(warns(
        &folder.json("diff --fail-above 5 whole usual", 0),
        "1 of the JVMs in usual did not finish"
    ));
    folder.run("diff --fail-above 5 whole cut").exited_with(3);
}

#[test]
fn stopped_runs_are_compared_by_rate() {
    let folder = Folder::new();
    folder.side("before", &[500; 5], "stopped", 10);
    folder.side("after", &[1000; 5], "stopped", 20);
    let document = folder.json(GATE, 0);
    assert_eq!((&document["diff"]["scaled_to_ms"], total(&document)), (&json!(10_000.0), [5000.0; 2]));
    assert!(warns(&document, "compared by rate"));
    assert!(folder.run(GATE).succeeded().stdout.contains("not a batch job"));
    assert!(folder.run("diff before/0 after/0").succeeded().stdout.contains("as a rate per 10.00 s"));
    folder.side("after", &[300; 5], "stopped", 5);
    assert_eq!(total(&folder.json(GATE, 1)), [5000.0, 6000.0]);

    // A program that has become too slow for its time limit is as busy as ever.
    folder.side("before", &[800; 5], "exit", 8);
    folder.side("after", &[800; 5], "stopped", 8);
    assert!(warns(&folder.json(GATE, 3), "was stopped"));
}

#[test]
fn rotated_files_copies_and_merges_count_once() {
    let folder = Folder::sides(&STEADY, &[]);
    for pid in 0..5 {
        for (period, samples, ended) in [(0, 150, "rotated"), (1, 50, "exit")] {
            let name = format!("after/{period}-{pid}");
            folder.profile_with(&name, &[("a.B.main", samples)], |run| {
                record(run, &name, ended, [5 * period, 5 * period + 5]);
                let series = START_MS.to_string();
                run.facts.extend([
                    (Fact::Series, series),
                    (Fact::Host, "h".into()),
                    (Fact::Pid, pid.to_string()),
                ]);
            });
        }
    }
    folder.run("merge before -o all").succeeded();
    fs::rename(folder.path("all"), folder.path("before/!all")).unwrap();
    fs::copy(folder.path("before/0"), folder.path("before/copy")).unwrap();
    let document = folder.json(GATE, 0);
    assert_eq!(
        (&document["diff"]["runs"], total(&document)),
        (&json!({"before": 5, "after": 5}), [2000.0; 2])
    );

    // Without its first period or its last, a JVM's total is no longer that of its program.
    fs::remove_file(folder.path("after/0-0")).unwrap();
    fs::remove_file(folder.path("after/1-1")).unwrap();
    let document = folder.json(GATE, 0);
    assert_eq!((&document["diff"]["runs"]["after"], total(&document)), (&json!(3), [2000.0; 2]));
}

#[test]
fn a_repeat_that_lacks_the_frame_counts_as_nothing() {
    let folder = Folder::sides(&[500; 5], &[500; 5]);
    let gate = format!("{GATE} --frame rare");
    folder.refuses(&gate, "matches --frame");
    for name in ["after/0", "after/1", "after/2", "after/3", "after/4", "before/0", "before/1"] {
        folder.profile(name, &[("a.B.main", 400), ("a.B.main;a.B.rare", 100)]);
        if name == "after/4" {
            assert!(folder.run(&gate).exited_with(1).stdout.contains("the baseline has nothing"));
        }
    }
    let document = folder.json(&gate, 3);
    assert_eq!((&document["diff"]["runs"]["before"], total(&document)), (&json!(5), [400.0, 1000.0]));
}
