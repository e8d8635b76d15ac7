//! `monitor=y`: who waits for which lock, and for how long.

use hprofrs_model::Run;

use super::Source;
use crate::session::Context;

pub fn new(_context: &'static Context, _run: &mut Run) -> Result<&'static dyn Source, String> {
    Err("this release does not have monitor=y".into())
}
