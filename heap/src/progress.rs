//! How far a long analysis has come.

/// Is told the name of the current step, and the part of it that is done.
#[derive(Clone, Copy)]
pub struct Progress<'a>(pub &'a dyn Fn(&'static str, f64));

impl Default for Progress<'_> {
    fn default() -> Self {
        Self(&|_, _| {})
    }
}

impl Progress<'_> {
    pub(crate) fn tell(self, step: &'static str, done: usize, total: usize) {
        (self.0)(step, done as f64 / total.max(1) as f64);
    }

    /// For a loop over objects, of which few are worth telling.
    #[inline]
    pub(crate) fn tick(self, step: &'static str, done: usize, total: usize) {
        if done.is_multiple_of(1 << 16) {
            self.tell(step, done, total);
        }
    }
}
