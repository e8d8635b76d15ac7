//! Facts about this process and its machine.

use std::ptr;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_PROCESS_MEMORY, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, QueryInformationJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};
use windows_sys::Win32::System::Time::{GetTimeZoneInformation, TIME_ZONE_INFORMATION};

pub(super) fn nanoseconds(time: FILETIME) -> u64 {
    (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)).saturating_mul(100)
}

pub fn process_cpu_ns() -> Option<u64> {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the pointers are to locals.
    let found = unsafe { GetProcessTimes(GetCurrentProcess(), &mut start, &mut end, &mut kernel, &mut user) };
    (found != 0).then(|| nanoseconds(kernel) + nanoseconds(user))
}

fn memory_counters() -> Option<PROCESS_MEMORY_COUNTERS> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the struct has that size.
    let found = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &raw mut counters, size) };
    (found != 0).then_some(counters)
}

pub struct ResidentSize;

impl ResidentSize {
    pub fn new() -> Self {
        Self
    }

    pub fn bytes(&self) -> Option<u64> {
        Some(memory_counters()?.WorkingSetSize as u64)
    }

    pub fn unshared_bytes(&self) -> Option<u64> {
        self.bytes()
    }
}

pub fn committed_bytes() -> Option<u64> {
    Some(memory_counters()?.PagefileUsage as u64)
}

/// On committed memory, of the process or of its whole job, whichever is lower.
pub fn job_memory_limit() -> Option<u64> {
    let mut about = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&about) as u32);
    // SAFETY: the struct has that size, and null stands for the job of this process.
    unsafe {
        QueryInformationJobObject(ptr::null_mut(), class, (&raw mut about).cast(), size, ptr::null_mut())
    };
    let limits = [
        (JOB_OBJECT_LIMIT_PROCESS_MEMORY, about.ProcessMemoryLimit),
        (JOB_OBJECT_LIMIT_JOB_MEMORY, about.JobMemoryLimit),
    ];
    let set = limits.into_iter().filter(|(flag, _)| about.BasicLimitInformation.LimitFlags & flag != 0);
    set.map(|(_, bytes)| bytes as u64).min()
}

pub fn host_name() -> String {
    let (mut name, mut length) = ([0; 256], 256);
    // SAFETY: the buffer has that length.
    let found = unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &raw mut length) };
    String::from_utf16_lossy(if found == 0 { &[] } else { &name[..length as usize] })
}

pub fn utc_offset_seconds() -> i64 {
    const STANDARD_TIME: u32 = 1;
    const SUMMER_TIME: u32 = 2;
    let mut zone = TIME_ZONE_INFORMATION::default();
    // SAFETY: the pointer is to a local.
    let season = match unsafe { GetTimeZoneInformation(&raw mut zone) } {
        STANDARD_TIME => zone.StandardBias,
        SUMMER_TIME => zone.DaylightBias,
        _ => 0,
    };
    -60 * i64::from(zone.Bias + season)
}

/// False unless all of it could be read. It never faults.
pub fn read_memory(address: usize, into: &mut [u8]) -> bool {
    let (from, to) = (ptr::without_provenance(address), into.as_mut_ptr().cast());
    // SAFETY: the system checks the source, and writes only to `into`.
    unsafe { ReadProcessMemory(GetCurrentProcess(), from, to, into.len(), ptr::null_mut()) != 0 }
}

/// Windows cannot tell whether a write would block.
pub fn await_room_in_stderr(_patience: std::time::Duration) -> bool {
    true
}
