//! What tests and benchmarks share: the built product, JDKs, outside tools and child processes.

mod cache;
mod jar;
mod jdk;
mod process;
mod product;
mod skips;
mod tools;

pub use jar::{add_to_jar, jar};
pub use jdk::{Jdk, early_hotspot_8, hotspot, hotspots, jdks, openj9s};
pub use process::{Finished, Running, finish, printed_value};
pub use product::{agent, agent_arg, hprofrs, hprofrs_json, workspace};
pub use skips::{skip, skip_optional};
pub use tools::{reference_data, tool, tools_dir};
