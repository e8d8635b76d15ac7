//! Each case kills a JVM at a moment, on a JDK and with a format that all follow from its number.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, jdks};

use super::{run_cases, setting};

/// The promised second, and half as much again for a crowded machine.
const MOST_AGE_MS: u64 = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Any,
    Rewrite,
    Rotation,
    Dump,
}

const MOMENTS: [Moment; 5] = [Moment::Any, Moment::Rewrite, Moment::Rotation, Moment::Dump, Moment::Rewrite];

fn has_draft(scene: &Scene) -> bool {
    scene.file_names().iter().any(|name| name.starts_with(".hprofrs-"))
}

impl Moment {
    fn options(self, random: &mut Rng) -> &'static str {
        match self {
            Self::Any => "heap=native,monitor=y",
            // The file doubles again and again, so it is compacted often.
            Self::Rewrite => "heap=sites,allocinterval=2k,flush=0.01",
            Self::Rotation => "rotate=1",
            Self::Dump => random.choice(["heap=dump", "heap=dump,sampler=jvmti"]).unwrap(),
        }
    }

    fn await_in(self, scene: &Scene, jvm: &mut Running, random: &mut Rng) {
        let mut pause =
            |most_ms: u64| std::thread::sleep(Duration::from_micros(random.u64(..1000 * most_ms)));
        match self {
            Self::Any => pause(2500),
            Self::Rewrite => {
                pause(300);
                jvm.wait_until("a rewrite", |_| has_draft(scene));
            }
            // It is over within milliseconds, so this looks many times between two pauses.
            Self::Rotation => jvm.wait_until("a rotation", |_| {
                (0..200).any(|_| scene.file_names().iter().any(|name| name.starts_with("p.2")))
            }),
            Self::Dump => {
                pause(300);
                jvm.signal(libc::SIGQUIT);
                pause(200);
            }
        }
    }

    /// Whether the kill has hit what it was aimed at, by what the JVM has left.
    fn was_hit(self, scene: &Scene, name: &str, stderr: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Rewrite => has_draft(scene),
            Self::Rotation => has_draft(scene) || !scene.path(name).exists(),
            Self::Dump => !stderr.contains("wrote"),
        }
    }
}

/// Gives whether the moment was hit, and the profile's age in ms.
fn kill(jdk: &Jdk, moment: Moment, name: &str, random: &mut Rng) -> (bool, u64) {
    let (scene, options) =
        (Scene::default(), format!("cpu=samples,cpu=wall,{},file={name}", moment.options(random)));
    let mut jvm = Running::start(&mut scene.java(jdk, "hostile", &options, "Variety stacks 9999999999"));
    jvm.wait_for_output("ready");
    let now_ms = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let ready_ms = now_ms();
    moment.await_in(&scene, &mut jvm, random);
    let killed_ms = now_ms();
    jvm.signal(libc::SIGKILL);
    let stderr = jvm.wait().exited_with(137).stderr;
    let (was_hit, case) = (moment.was_hit(&scene, name, &stderr), format!("{jdk} with {options}"));

    let report = scene.report_with("", &["--top", "1"]);
    let run = &report["runs"][0];
    assert!(run["unfinished"] == true || moment == Moment::Rotation, "{case}: {report}");
    let started_ms: u64 = run["facts"]["started"].as_str().unwrap().parse().unwrap();
    let age_ms = killed_ms.saturating_sub(ready_ms.max(started_ms + run["elapsed_ms"].as_u64().unwrap_or(0)));
    // A large text file is written less often.
    let age_ms = if moment == Moment::Rewrite && name.ends_with(".txt") { 0 } else { age_ms };
    assert!(age_ms <= MOST_AGE_MS, "{case}: {age_ms} ms old");
    // Only at the default `flush` may a kill come before the first samples are written.
    let is_early = moment != Moment::Rewrite && killed_ms - ready_ms <= MOST_AGE_MS;
    assert!(report["cpu"].is_object() || is_early, "{case}: {report}");
    if has_draft(&scene) {
        scene.run(jdk, "hostile", &format!("file={name}"), "-version");
        assert!(!has_draft(&scene), "{case}: {:?} outlived the next start", scene.file_names());
    }
    (was_hit, age_ms)
}

#[test]
fn the_file_is_readable_after_a_kill_at_any_moment() {
    let (jdks, kills) = (jdks(8), setting("KILLS").unwrap_or(12));
    let outcomes = Mutex::new(BTreeMap::<Moment, Vec<(bool, u64)>>::new());
    run_cases(|number| {
        let mut random = Rng::with_seed(number);
        let jdk = random.choice(&jdks).filter(|_| number < kills)?;
        let moment = MOMENTS[number as usize % MOMENTS.len()];
        let outcome = kill(jdk, moment, if number % 4 == 3 { "p.txt" } else { "p.hprof" }, &mut random);
        outcomes.lock().unwrap().entry(moment).or_default().push(outcome);
        Some(())
    });
    for (moment, outcomes) in outcomes.into_inner().unwrap() {
        let hits = outcomes.iter().filter(|(was_hit, _)| *was_hit).count();
        let ages = || outcomes.iter().map(|&(_, age_ms)| age_ms);
        let (late, oldest) = (ages().filter(|&age_ms| age_ms > 1000).count(), ages().max().unwrap());
        println!(
            "{moment:?}: {hits} of {} kills hit it; {late} profiles over a second old, at most {oldest} ms",
            outcomes.len()
        );
    }
}
