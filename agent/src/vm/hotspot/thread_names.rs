//! Names the JVM's own threads to the kernel, as early updates of HotSpot 8 do not (JDK-7102541).
//!
//! The JVM lists their names with their CPU clocks and without their ids, so each is known by its clock.

use std::ops::RangeInclusive;

use jni::objects::JString;
use jni::{JValue, jni_sig, jni_str};

use crate::jvmti::{Jvm, Result};
use crate::os::OsThread;

/// The readings of a thread's clock just before and after the JVM's.
type Clock = (OsThread, RangeInclusive<u64>);

pub fn supply(jvm: Jvm<'_>) {
    let threads = OsThread::all();
    if threads.iter().any(|thread| thread.name().is_some_and(|name| name == "VM Thread")) {
        return;
    }
    for (thread, name) in jvm.local_frame(|jvm| identify(jvm, &threads)).flatten().unwrap_or_default() {
        thread.rename(&name);
    }
}

/// Those of the threads that are the JVM's own, with their names.
fn identify(jvm: Jvm<'_>, threads: &[OsThread]) -> Result<Vec<(OsThread, String)>> {
    jvm.with_jni(|env| {
        let helper = jni_str!("sun/management/ManagementFactoryHelper");
        let signature = jni_sig!("()Lsun/management/HotspotThreadMBean;");
        let bean = env.call_static_method(helper, jni_str!("getHotspotThreadMBean"), signature, &[])?.l()?;
        let room = env.call_method(&bean, jni_str!("getInternalThreadCount"), jni_sig!("()I"), &[])?.i()?;
        let names = env.new_object_type_array::<JString>(room as usize, JString::null())?;
        let times = env.new_long_array(room as usize)?;

        let before = Vec::from_iter(threads.iter().map(|thread| thread.cpu_ns()));
        // The public method gives a map, which keeps only one of G1's threads without a name.
        let (method, signature) = (jni_str!("getInternalThreadTimes0"), jni_sig!("([Ljava/lang/String;[J)I"));
        let arguments = [JValue::Object(&names), JValue::Object(&times)];
        let count = env.call_method(&bean, method, signature, &arguments)?.i()?.clamp(0, room);
        let clock = |(&thread, before): (&OsThread, Option<u64>)| Some((thread, before?..=thread.cpu_ns()?));
        let clocks = Vec::from_iter(threads.iter().zip(before).filter_map(clock));

        let mut cpu_ns = vec![0; count as usize];
        times.get_region(env, 0, &mut cpu_ns)?;
        let mut named = Vec::new();
        for (index, cpu_ns) in cpu_ns.into_iter().enumerate() {
            let name = env.with_local_frame(1, |env| names.get_element(env, index)?.try_to_string(env))?;
            named.extend(only_match(&clocks, cpu_ns as u64).map(|thread| (thread, name)));
        }
        Ok(named)
    })
}

/// A clock that stood still at this very reading is a better match than one that ran past it.
fn only_match(clocks: &[Clock], cpu_ns: u64) -> Option<OsThread> {
    let only = |matches: &dyn Fn(&RangeInclusive<u64>) -> bool| {
        let mut found = clocks.iter().filter(|(_, readings)| matches(readings));
        found.next().filter(|_| found.next().is_none()).map(|&(thread, _)| thread)
    };
    only(&|readings| *readings == (cpu_ns..=cpu_ns)).or_else(|| only(&|readings| readings.contains(&cpu_ns)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_named_only_if_no_other_could_be_meant() {
        let readings = [100..=200, 150..=150, 190..=300, 400..=400, 400..=400];
        let clocks = Vec::from_iter((1..).map(OsThread::from_id).zip(readings));
        let found = [120, 150, 195, 250, 350, 400].map(|ns| only_match(&clocks, ns).map(OsThread::id));
        assert_eq!(found, [Some(1), Some(2), None, Some(3), None, None]);
    }
}
