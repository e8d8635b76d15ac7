//! What long-running services need: the Java API, labels, wall time, time slices, and profiles that start late, stop and rotate.

mod findings;
mod jar;
mod labels;
mod leaks;
mod memory;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod native_memory;
mod rotation;
mod schedule;
mod slices;
mod wall;
