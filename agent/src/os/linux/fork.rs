//! Keeps the program from forking while the agent lists its libraries.
//!
//! glibc does not reset that lock in the child, whose first `dlopen` would wait for ever.

use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

static FORKS: AtomicUsize = AtomicUsize::new(0);
static LISTINGS: AtomicUsize = AtomicUsize::new(0);

/// Each side waits for the other for at most 100 ms.
fn wait_until(is_done: impl Fn() -> bool) {
    for _ in (0..100).take_while(|_| !is_done()) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    wait_until(|| LISTINGS.load(SeqCst) == 0);
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    FORKS.store(0, SeqCst);
    LISTINGS.store(0, SeqCst);
}

pub struct NoFork(());

impl NoFork {
    pub fn begin() -> Self {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            // SAFETY: the handlers take no lock, and the C library drops them if this library is unloaded.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        });
        wait_until(|| FORKS.load(SeqCst) == 0);
        LISTINGS.fetch_add(1, SeqCst);
        if FORKS.load(SeqCst) != 0 {
            // A fork that began just then may not have seen us.
            LISTINGS.fetch_sub(1, SeqCst);
            wait_until(|| FORKS.load(SeqCst) == 0);
            LISTINGS.fetch_add(1, SeqCst);
        }
        Self(())
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        LISTINGS.fetch_sub(1, SeqCst);
    }
}
