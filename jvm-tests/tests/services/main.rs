//! What long-running services need: wall time, and profiles that start late, stop and rotate.

mod rotation;
mod schedule;
mod wall;
