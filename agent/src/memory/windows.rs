//! What Windows tells cheaply of the process's memory: its working set, and the limit of its job object.

use hprofrs_model::{Enforcer, MemoryLimit, Moment, Part, Run};

use super::Occasion;
use crate::context::Context;
use crate::jvm_memory::JvmFigures;
use crate::os;

pub struct System;

impl System {
    pub fn new(_context: &'static Context, _run: &mut Run) -> Self {
        Self
    }

    pub fn begin(&mut self) {}

    pub fn read_limits(&mut self, yarn: Option<MemoryLimit>) -> (Option<MemoryLimit>, Option<u64>) {
        let job = os::job_memory_limit().map(|bytes| MemoryLimit { bytes, enforcer: Enforcer::Job });
        (job.into_iter().chain(yarn).min_by_key(|limit| limit.bytes), None)
    }

    pub fn throttled_us(&self) -> Option<u64> {
        None
    }

    pub fn measure(&mut self, jvm: &JvmFigures, limit: Option<MemoryLimit>, _: Occasion) -> Option<Moment> {
        let resident = os::ResidentSize.bytes()?;
        let direct = jvm.direct_bytes.unwrap_or(0).min(resident);
        Some(Moment {
            parts: [(Part::DirectBuffers, direct), (Part::Other, resident - direct)].into_iter().collect(),
            // A job is charged for what is committed, resident or not.
            charged_bytes: limit
                .filter(|limit| limit.enforcer == Enforcer::Job)
                .and_then(|_| os::committed_bytes()),
            ..Moment::default()
        })
    }
}
