//! The agent loses its core inside a call about a thread, which ends meanwhile. HotSpot 8 then frees its record.
#![cfg(target_os = "linux")]

use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Running, hotspot};

#[test]
fn a_thread_may_end_while_the_agent_asks_about_it() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = Scene::default();
    let Some(library) = scene.jni_library(jdk, "stalls/stalls.c", &[]) else { return };
    for mode in ["cpu=wall,interval=1", "cpu=samples,sampler=jvmti,interval=1", "monitor=y,format=a,thread=y"]
    {
        let mut java = scene.java(jdk, "stalls", &format!("{mode},file=profile"), "Passing 1500");
        // What is freed is overwritten at once, so that its use shows.
        java.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165");
        let mut jvm = Running::start(java.env("LD_PRELOAD", &library));
        jvm.wait_for_output("ready");
        if mode.starts_with("monitor") {
            // Each MONITOR DUMP asks for the owner and the waiters of the monitor.
            jvm.repeat_until_end(Duration::from_millis(20), |jvm| {
                if !jvm.stdout().contains("passed") {
                    jvm.signal(libc::SIGQUIT);
                }
            });
        }
        jvm.wait().succeeded();
        scene.assert_whole("profile");
    }
}
