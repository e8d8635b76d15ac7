//! What long-running services need: the Java API, labels, wall time, time slices, and profiles that start late, stop and rotate.

mod findings;
mod jar;
mod labels;
mod leaks;
mod memory;
#[cfg(target_os = "linux")]
mod native_memory;
mod rotation;
mod schedule;
mod slices;
mod wall;
