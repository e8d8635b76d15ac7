//! Who keeps the memory alive.

mod loaders;
mod owners;
mod parked;
mod threads;

pub use self::loaders::{Loaders, RepeatedClass, SuspectLoader, Suspicion};
pub use self::threads::{Local, Thread};
