//! Hostile programs, native neighbours, kills, attaches and endless variety: the short forms of `scripts/soak`.

mod attaches;
mod hostile;
mod kills;
mod memory;
mod neighbours;
mod stalls;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A number that `scripts/soak` passes in `HPROFRS_SOAK_NAME`.
fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(format!("HPROFRS_SOAK_{name}")).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("HPROFRS_SOAK_{name} is not a whole number")))
}

/// Runs numbered cases, a few at a time, until one gives `None`. A failure does not stop the others.
fn run_cases(case: impl Fn(u64) -> Option<()> + Sync) {
    let (next, failed) = (AtomicU64::new(setting("FIRST").unwrap_or(0)), std::sync::Mutex::new(Vec::new()));
    let work = || {
        loop {
            let number = next.fetch_add(1, Relaxed);
            match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(number))) {
                Ok(Some(())) => {}
                Ok(None) => return,
                Err(_) => failed.lock().unwrap().push(number),
            }
        }
    };
    std::thread::scope(|scope| (0..setting("JOBS").unwrap_or(2)).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(*failed.lock().unwrap(), [0; 0], "these cases failed");
}
