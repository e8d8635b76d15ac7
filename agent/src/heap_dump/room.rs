//! Keeps a walk, whose memory grows with the objects, from getting the JVM killed at its container's limit.

use hprofrs_model::MemoryLimit;

use crate::os::ResidentSize;

/// Between two looks.
const OBJECTS: usize = 1 << 14;
/// For those objects, and for what follows the walk.
const RESERVE: u64 = 8 << 20;
/// The JVM doubles its table of tags and its stack of objects at a stroke.
const RESERVE_PER_OBJECT: u64 = 32;

pub struct Room {
    limit: MemoryLimit,
    resident: ResidentSize,
    /// The resident size at which the limit is reached.
    most_resident: u64,
}

impl Room {
    /// `used` counts against the limit now. `None` if that is beyond it, for then nothing enforces it.
    pub fn new(limit: MemoryLimit, used: u64) -> Option<Self> {
        let room = Self { limit, resident: ResidentSize::new(), most_resident: 0 };
        Some(Self { most_resident: room.resident_bytes()? + limit.bytes.checked_sub(used)?, ..room })
    }

    /// A walk may touch ZGC's heap through another of its views. YARN counts those pages again, and a cgroup does not.
    fn resident_bytes(&self) -> Option<u64> {
        let is_yarn = self.limit.enforcer == hprofrs_model::Enforcer::Yarn;
        if is_yarn { self.resident.bytes() } else { self.resident.unshared_bytes() }
    }

    /// Called for each object, with the number so far.
    pub fn check(&self, objects: usize) -> Result<(), String> {
        let reserve = RESERVE + RESERVE_PER_OBJECT * objects as u64;
        let is_short = |resident: u64| resident + reserve > self.most_resident;
        if objects.is_multiple_of(OBJECTS) && self.resident_bytes().is_some_and(is_short) {
            let (mib, enforcer) = (self.limit.bytes >> 20, self.limit.enforcer.title());
            return Err(format!(
                "it would take the JVM beyond the {mib} MiB of {enforcer}; leave 100 bytes beside the heap for each \
                 object, or use -XX:+HeapDumpOnOutOfMemoryError"
            ));
        }
        Ok(())
    }
}
