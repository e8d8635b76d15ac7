//! Keeps out of a JVM that writes a class data archive, wherever we would stop it or spoil the archive.

use std::env;

use hprofrs_launcher::{Archive, ArchiveKind, jvm_options};

use hprofrs_options::Options;

pub fn of_this_jvm() -> Option<Archive> {
    Archive::asked_by(&jvm_options(&env::current_exe().ok()?, env::args_os().skip(1)))
}

/// Why we must stay out of a JVM that has loaded us. With the probes of `cpu=times` in their classes, JDK 11 to 25
/// fail or crash as they write the archive.
pub fn objection(options: &Options, is_attaching: bool) -> Option<String> {
    let archive = of_this_jvm()?;
    match archive.kind {
        ArchiveKind::Static => archive.against_agents(),
        // A JVM that heeds those options would have refused us.
        ArchiveKind::Dynamic if !is_attaching => None,
        _ if options.call_times.is_some() => Some(archive.against_rewriting("timing calls")),
        // The cache would lack the JDK's locks, and all that depends on them.
        ArchiveKind::Training if options.monitor => Some(archive.against_rewriting("monitor=y")),
        _ => None,
    }
}
