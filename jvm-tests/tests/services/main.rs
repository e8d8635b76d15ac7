//! What long-running services need: wall time, time slices, and profiles that start late, stop and rotate.

mod leaks;
mod memory;
mod rotation;
mod schedule;
mod slices;
mod wall;
