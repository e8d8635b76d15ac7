//! The agent loses its core at bad moments, while freed memory is overwritten.

use std::process::Command;
use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, early_hotspot_8, hotspot};

/// `None`, as a skip, without a compiler.
pub fn impose(scene: &Scene, jdk: &Jdk, java: &mut Command) -> Option<()> {
    java.env("LD_PRELOAD", scene.jni_library(jdk, "stalls/stalls.c", &[])?);
    java.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165");
    Some(())
}

/// HotSpot 8 frees its record of such a thread, even in the middle of a call.
#[test]
fn a_thread_may_end_while_the_agent_asks_about_it() {
    let modes =
        ["cpu=wall,interval=1", "cpu=samples,sampler=jvmti,interval=1", "monitor=y,format=a,thread=y"];
    for (jdk, mode) in
        hotspot(8).into_iter().chain(early_hotspot_8()).flat_map(|jdk| modes.map(|mode| (jdk, mode)))
    {
        let scene = Scene::default();
        let mut java = scene.java(jdk, "stalls", &format!("{mode},file=profile"), "Passing 1500");
        let Some(()) = impose(&scene, jdk, &mut java) else { return };
        let mut jvm = Running::start(&mut java);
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
