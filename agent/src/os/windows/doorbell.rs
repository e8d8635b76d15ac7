use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes one waiting thread.
#[derive(Default)]
pub struct Doorbell {
    has_rung: Mutex<bool>,
    bell: Condvar,
}

impl Doorbell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.bell.notify_one();
    }

    /// Returns when the bell has rung since the last call, or at the timeout.
    pub fn wait(&self, timeout: Duration) {
        let mut has_rung = self.has_rung.lock();
        self.bell.wait_while_for(&mut has_rung, |has_rung| !*has_rung, timeout);
        *has_rung = false;
    }
}
