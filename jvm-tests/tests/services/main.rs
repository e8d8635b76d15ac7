//! What long-running services need: wall time, and profiles that start late, stop and rotate.

mod rotation;
mod schedule;
mod wall;

use hprofrs_test_support::Jdk;

/// For programs that mostly wait, which one after another would take long.
fn side_by_side(jdks: impl IntoIterator<Item = &'static Jdk>, test: impl Fn(&'static Jdk) + Sync) {
    std::thread::scope(|scope| {
        for jdk in jdks {
            let test = &test;
            std::thread::Builder::new().name(jdk.to_string()).spawn_scoped(scope, move || test(jdk)).unwrap();
        }
    });
}
