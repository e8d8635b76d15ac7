//! Keeps out of a JVM that writes a class data archive, wherever we would stop it or spoil the archive.

use std::env;

use hprofrs_launcher::{Archive, ArchiveKind, jvm_options};

use hprofrs_options::Options;

fn of_this_jvm() -> Option<Archive> {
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

/// Takes the agent of `hprofrs run` out of the environment, if the JVM would not start with it.
///
/// # Safety
/// The process has no other thread.
#[cfg(unix)]
pub unsafe fn withdraw_if_barred() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use hprofrs_launcher::{CARRIERS, without_words};

    let is_runs = |word: &str| {
        word.starts_with("-agentpath:") && word.contains("/libhprofrs.so=") && word.contains(",owner=")
    };
    let Some(objection) = of_this_jvm().and_then(Archive::against_agents) else { return };
    for name in CARRIERS {
        let value = env::var_os(name).unwrap_or_default();
        let rest = without_words(value.as_bytes(), is_runs);
        if rest == without_words(value.as_bytes(), |_| false) {
            continue;
        }
        crate::console::say(&objection);
        // SAFETY: the caller vouches that nobody else reads the environment.
        unsafe {
            if rest.is_empty() { env::remove_var(name) } else { env::set_var(name, OsStr::from_bytes(&rest)) }
        }
    }
}
