//! `hprofrs heap`, on dumps of real JVMs, on other people's files, and on files made byte by byte.

mod crafted;
mod damaged;
mod growth;
mod independent;
#[cfg(target_os = "linux")]
mod index;
mod inside;
mod maker;
mod page;
mod portable;
mod public_files;
mod questions;
mod real_jvms;

use std::ffi::OsStr;
use std::path::Path;

use hprofrs_heap::{Heap, Options, Progress, Snapshot};
use hprofrs_reader::{Found, Scanner};
use hprofrs_test_support::hprofrs_json;
use serde_json::Value;

fn histogram(file: &Path) -> Value {
    hprofrs_json([OsStr::new("heap"), file.as_os_str()])
}

fn retained(file: &Path) -> Value {
    hprofrs_json([OsStr::new("heap"), file.as_os_str(), OsStr::new("--retained")])
}

/// For tests with more questions than the command could be started for.
fn analysed(file: &Path) -> Snapshot {
    let mut last = None;
    let load = |found: Found<'_, '_>| Heap::load(found, Progress::default()).map(|heap| last = Some(heap));
    Scanner::default().scan(&[file], load).unwrap();
    last.unwrap().analyse(&Options::default()).unwrap()
}

#[track_caller]
fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("no list: {list}"))
}

#[track_caller]
fn row<'a>(list: &'a Value, key: &str, wanted: &str) -> &'a Value {
    rows(list).iter().find(|row| row[key] == wanted).unwrap_or_else(|| panic!("no {wanted} in {list}"))
}

#[track_caller]
fn class<'a>(report: &'a Value, name: &str) -> &'a Value {
    row(&report["heap"]["classes"], "name", name)
}

#[track_caller]
fn owner<'a>(report: &'a Value, class: &str) -> &'a Value {
    row(&report["heap"]["owners"], "class", class)
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("no number: {value}"))
}
