use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Running, jdks};

use super::{run_cases, setting};

/// The file doubles again and again, so it is compacted often. Every third kill waits for a rewrite to begin.
#[test]
fn the_file_is_readable_after_a_kill_at_any_moment() {
    let (jdks, kills) = (jdks(11), setting("KILLS").unwrap_or(12));
    let during_rewrite = AtomicU64::new(0);
    run_cases(|number| {
        if number >= kills {
            return None;
        }
        let mut random = fastrand::Rng::with_seed(number);
        let (scene, jdk) = (Scene::default(), jdks[random.usize(..jdks.len())]);
        let name = ["p.hprof", "p.hprof", "p.hprof", "p.txt"][number as usize % 4];
        let options = format!("cpu=samples,cpu=wall,heap=sites,allocinterval=2k,flush=0.01,file={name}");
        let mut running =
            Running::start(&mut scene.java(jdk, "hostile", &options, "Variety stacks 9999999999"));
        running.wait_for_output("ready");
        std::thread::sleep(Duration::from_micros(random.u64(..300_000)));
        let is_rewriting = || scene.file_names().iter().any(|name| name.starts_with(".hprofrs-"));
        if number % 3 == 0 {
            running.wait_until("a rewrite", |_| is_rewriting());
        }
        running.signal(libc::SIGKILL);
        running.wait().exited_with(137);
        during_rewrite.fetch_add(is_rewriting().into(), Relaxed);
        let report = scene.report_with(name, &["--top", "1"]);
        assert_eq!(report["runs"][0]["unfinished"], true, "kill {number}: {report}");
        assert!(report["cpu"].is_object(), "kill {number}: {report}");
        if is_rewriting() {
            scene.run(jdk, "hostile", &format!("file={name}"), "-version");
            assert!(!is_rewriting(), "kill {number}: {:?} outlived the next start", scene.file_names());
        }
        Some(())
    });
    println!("{kills} kills, {} of them during a rewrite", during_rewrite.into_inner());
}
