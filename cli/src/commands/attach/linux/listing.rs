//! The list of JVMs. It comes from `/proc` alone, so none of them notices.

use anyhow::{Context, Result};
use rustix::process::geteuid;

use super::jvm::{Jvm, Kind, user_name};
use crate::terminal::{self, Table, units};

pub fn list() -> Result<()> {
    let entries = std::fs::read_dir("/proc").context("cannot list /proc")?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let us = geteuid();
    let mut jvms: Vec<Jvm> = pids.filter_map(|pid| Jvm::inspect(pid).ok().flatten()).collect();
    jvms.retain(|jvm| us.is_root() || jvm.user == us.as_raw());
    jvms.sort_by_key(|jvm| jvm.process.pid);
    if jvms.is_empty() {
        terminal::note(if us.is_root() { "no JVM is running" } else { "no JVM of yours is running" });
        return Ok(());
    }
    let mut table = Table::new(&[">pid", "user", "JVM", ">running", "program", "note"]);
    for jvm in &jvms {
        let kind = if jvm.kind == Kind::OpenJ9 { "OpenJ9" } else { "HotSpot" };
        let age = jvm.process.age().map(|age| units::millis(age.as_millis() as f64)).unwrap_or_default();
        table.row([
            &jvm.process.pid.to_string(),
            &user_name(jvm.user),
            kind,
            &age,
            jvm.program(),
            &note(jvm),
        ]);
    }
    terminal::print(|out| table.write("Running JVMs", out))
}

fn note(jvm: &Jvm) -> String {
    let notes = [
        (jvm.inner_pid != jvm.process.pid as u32).then(|| format!("pid {} in its container", jvm.inner_pid)),
        jvm.process.is_stopped().then(|| "stopped".to_owned()),
        jvm.flag_against_attach().map(|_| "attach disabled".to_owned()),
        jvm.refuses_dynamic_agents().then(|| "dynamic agents disabled".to_owned()),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
