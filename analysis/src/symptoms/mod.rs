//! Checks of one run, made while its counts are at hand. Each gives a [`Symptom`] or nothing.

mod case;
mod collector;
mod counts;
mod heap;
mod kind;
mod locks;
mod memory;
mod native;
mod symptom;
mod throttling;
mod trail;
mod trend;

use hprofrs_model::{Run, Symbols};

use crate::Task;
use case::Case;
pub use kind::Kind;
pub(crate) use symptom::Symptom;
pub use trail::Culprit;
pub(crate) use trail::{Blame, Trail};

pub(crate) fn examine(task: &Task, run: &Run, symbols: &Symbols) -> Vec<Symptom> {
    let case = Case::new(task, run, symbols);
    let mut symptoms = memory::check(&case);
    symptoms
        .extend([collector::check, throttling::check, locks::check].iter().filter_map(|check| check(&case)));
    symptoms
}
