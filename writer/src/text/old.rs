//! The layout of `cpu=old`: calls and inclusive milliseconds for each pair of callee and caller.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_model::{CallTime, Map, MethodId, Symbols, TraceId};

use super::printable;

pub fn call_pairs(out: &mut impl Write, symbols: &Symbols, calls: &Map<TraceId, CallTime>) -> io::Result<()> {
    let mut pairs: Map<[Option<MethodId>; 2], CallTime> = Map::default();
    for (&trace, &time) in calls {
        let method = |at: usize| symbols.frames_of(trace).get(at).map(|&frame| symbols.frame(frame).method);
        *pairs.entry([method(0), method(1)]).or_default() += time;
    }
    pairs.sort_by_key(|_, time| Reverse((time.calls, time.total_ns)));
    writeln!(out, "count callee caller time")?;
    for ([callee, caller], time) in pairs {
        let name = |method: Option<MethodId>, role| match method {
            Some(id) => symbols.qualified_name(id) + symbols.name(symbols.method(id).descriptor),
            None => format!("<unknown {role}>"),
        };
        let (callee, caller) = (name(callee, "callee"), name(caller, "caller"));
        let millis = time.total_ns.unwrap_or(time.self_ns) / 1_000_000;
        writeln!(out, "{} {} {} {millis}", time.calls, printable(&callee), printable(&caller))?;
    }
    Ok(())
}
