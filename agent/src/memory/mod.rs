//! Resident memory by cause, and its limits, as `docs/memory.md` explains them. After the start all of it runs on the writer
//! thread, so it goes on through a GC pause, and it takes no lock of the JVM's or of glibc's.

#[cfg(target_os = "linux")]
mod effort;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod yarn;

use std::time::{Duration, Instant};

use hprofrs_model::{Enforcer, Gauge, Limits, MemoryLimit, Moment, Run};

use crate::context::Context;
use crate::os::ResidentSize;
use system::System;

/// Why memory is measured, which says how much that may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Periodic,
    /// It has climbed since the last write, or is near its limit.
    Climb,
    /// The moment may be the last.
    Dump,
}

pub struct MemoryMeter {
    context: &'static Context,
    system: System,
    resident: ResidentSize,
    yarn_limit: Option<MemoryLimit>,
    over_limit_since: Option<Instant>,
    limits: Limits,
    limits_due: Instant,
    throttled_us: Option<u64>,
    /// What counted against the limit at the last measurement, and the kernel's resident size then.
    measured: (u64, u64),
    /// The most that was measured lately, and when.
    peak: (u64, Instant),
    /// What the last look found, and when the next is due.
    looked: (u64, Instant),
}

impl MemoryMeter {
    const LIMITS_PERIOD: Duration = Duration::from_secs(30);
    /// Memory that swings is written early only for a peak that it has not had for so long.
    const PEAK_MEMORY: Duration = Duration::from_secs(10);
    /// YARN looks every three seconds, so a size that is exceeded for so long is wrong or is not enforced.
    const YARNS_PATIENCE: Duration = Duration::from_secs(60);

    /// On a thread of the JVM's. It adds what it learns to the run's facts.
    pub fn new(context: &'static Context, run: &mut Run) -> Self {
        let command = context.jvmti.property(c"sun.java.command").unwrap_or_default();
        let yarn_limit =
            yarn::container_bytes(run, &command).map(|bytes| MemoryLimit { bytes, enforcer: Enforcer::Yarn });
        let now = Instant::now();
        Self {
            context,
            system: System::new(context, run),
            resident: ResidentSize::new(),
            yarn_limit,
            over_limit_since: None,
            limits: Limits::default(),
            limits_due: now,
            throttled_us: None,
            measured: (0, 0),
            peak: (0, now),
            looked: (0, now + context.pace.write_period()),
        }
    }

    /// Once the JVM has started, and recording with it.
    pub fn begin(&mut self) {
        let now = Instant::now();
        self.system.begin();
        self.read_limits(now);
        self.throttled_us = self.system.throttled_us();
        let resident = self.resident.bytes().unwrap_or(0);
        (self.measured, self.peak) = ((resident, resident), (resident, now));
        self.plan_look(resident, now);
    }

    fn read_limits(&mut self, now: Instant) {
        self.yarn_limit
            .take_if(|_| self.over_limit_since.is_some_and(|since| now > since + Self::YARNS_PATIENCE));
        (self.limits.memory, self.limits.cpu_millicores) = self.system.read_limits(self.yarn_limit);
        self.limits_due = now + Self::LIMITS_PERIOD;
    }

    /// Completes the gauge of a slice that has just ended, and brings the run's limits up to date.
    pub fn measure(&mut self, run: &mut Run, gauge: Gauge, occasion: Occasion) -> Gauge {
        let (now, jvm) = (Instant::now(), self.context.jvm_memory.figures());
        if now >= self.limits_due {
            self.read_limits(now);
        }
        run.set_limits(Limits {
            heap_bytes: jvm.max_heap,
            direct_buffer_bytes: jvm.max_direct,
            ..self.limits
        });
        let is_near = self.limits.memory.is_some_and(|limit| self.measured.0 > limit.bytes / 10 * 9);
        let is_rising =
            is_near && self.estimate().is_some_and(|used| used > self.peak.0 + self.peak.0 / 1000);
        let occasion = if occasion == Occasion::Periodic && is_rising { Occasion::Climb } else { occasion };
        let memory = self.system.measure(&jvm, self.limits.memory, occasion).map(|moment| Moment {
            time_ms: gauge.span.end_ms,
            heap_after_gc_bytes: jvm.heap_after_gc,
            classes: self.context.vm.loaded_classes().or_else(|| self.context.method_ids.watched_classes()),
            ..moment
        });
        let resident = self.resident.bytes();
        self.remember(memory.map(|moment| moment.used_bytes()), resident, now);
        let before = std::mem::replace(&mut self.throttled_us, self.system.throttled_us());
        Gauge {
            // The kernel counts a page of ZGC's heap once for each of its views.
            resident_bytes: memory.map(|moment| moment.resident_bytes()).or(resident),
            throttled_us: self.throttled_us.zip(before).map(|(total, before)| total.saturating_sub(before)),
            memory: memory.map(Into::into),
            ..gauge
        }
    }

    fn remember(&mut self, used: Option<u64>, resident: Option<u64>, now: Instant) {
        let (used, resident) = (used.or(resident).unwrap_or(0), resident.unwrap_or(0));
        self.measured = (used, resident);
        if used >= self.peak.0 || now > self.peak.1 + Self::PEAK_MEMORY {
            self.peak = (used, now);
        }
        let is_over =
            self.yarn_limit.is_some_and(|limit| self.limits.memory == Some(limit) && used > limit.bytes);
        self.over_limit_since = is_over.then(|| self.over_limit_since.unwrap_or(now));
        self.plan_look(used, now);
    }

    /// What counts against the limit now, if only this process has changed.
    fn estimate(&self) -> Option<u64> {
        Some((self.measured.0 + self.resident.bytes()?).saturating_sub(self.measured.1))
    }

    pub fn next_look(&self) -> Instant {
        self.looked.1
    }

    /// A glance between two writes. True if memory has climbed so far that it should be written now.
    pub fn look(&mut self) -> bool {
        let used = self.estimate().unwrap_or(0);
        let has_climbed = used > self.peak.0 + step(self.peak.0, self.limits.memory);
        if !has_climbed {
            self.plan_look(used, Instant::now());
        }
        has_climbed
    }

    fn plan_look(&mut self, used: u64, now: Instant) {
        /// One thread touches about so much in a fifth of a second.
        const WITHIN_REACH: u64 = 512 << 20;
        let limit = self.limits.memory;
        let is_climbing = used >= self.peak.0 && used > self.looked.0 + step(used, limit) / 8;
        let millis = match limit {
            _ if is_climbing => 20,
            Some(limit) if used + WITHIN_REACH > limit.bytes => 150,
            _ => 450,
        };
        if is_climbing {
            // So that the JVM's figures and the samples are as fresh as the moment.
            self.context.pace.wake();
        }
        self.looked = (used, now + Duration::from_millis(millis));
    }
}

/// The growth from `used` that is worth a write: a tenth, or a quarter of the way to the limit.
fn step(used: u64, limit: Option<MemoryLimit>) -> u64 {
    let near_limit = limit.map(|limit| (limit.bytes.abs_diff(used) / 4).max(limit.bytes / 200));
    (used / 10).max(64 << 20).min(near_limit.unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_writes_lead_to_within_a_hundredth_of_any_limit() {
        for bytes in [128 << 20, 2 << 30, 256 << 30] {
            let limit = Some(MemoryLimit { bytes, enforcer: Enforcer::CgroupV2 });
            let writes = std::iter::successors(Some(40 << 20), |&used| Some(used + step(used, limit)));
            let writes = Vec::from_iter(writes.take_while(|&used| used < bytes));
            assert!(writes.len() < 100 && writes[writes.len() - 1] > bytes / 100 * 99, "{writes:?}");
        }
    }
}
