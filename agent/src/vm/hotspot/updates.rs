//! Fixes that only some updates of a release have.

/// Whether a queued event about a compiled method keeps its code and its classes alive. Without that, the service
/// thread crashes on an event that a collection has overtaken (JDK-8173361, and in release 8 also JDK-8305165).
///
/// `name` and `version` are the `java.vm` properties. A build that we cannot place counts as one without the fix.
pub fn guards_code_events(release: u32, name: &str, version: &str) -> bool {
    let is_from = |prefix: &str, first: u32| {
        let digits = version.strip_prefix(prefix).and_then(|rest| rest.split(['-', '+', '.']).next());
        name.contains("OpenJDK") && digits.and_then(|digits| digits.parse().ok()) >= Some(first)
    };
    match release {
        8 => is_from("25.", 382),
        // The earliest in which we have seen the fix.
        11 => is_from("11.0.", 15),
        _ => release >= 14,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_updates_known_to_have_the_fix_count_as_guarded() {
        let guards = |(release, version)| guards_code_events(release, "OpenJDK 64-Bit Server VM", version);
        let fixed = [(8, "25.382-b05"), (11, "11.0.15+10-LTS"), (11, "11.0.16.1+1"), (17, "17+35")];
        assert_eq!(fixed.map(guards), [true; 4]);
        let others =
            [(8, "25.372-b07"), (8, "25.71-b00"), (8, ""), (11, "11+28"), (11, "11.0.9.1+1"), (13, "13+33")];
        assert_eq!(others.map(guards), [false; 6]);
        assert!(!guards_code_events(8, "Java HotSpot(TM) 64-Bit Server VM", "25.401-b10"));
    }
}
