//! Figures as people read them.

use std::time::{Duration, UNIX_EPOCH};

use indicatif::{HumanBytes, HumanCount};

/// `1,234,567`
pub fn count(count: u64) -> String {
    HumanCount(count).to_string()
}

/// `1 sample`, `1,200 samples`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `1.50 MiB`
pub fn bytes(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// `1.98 of 2.00 GiB`, `900.00 MiB of 2.00 GiB`
pub fn bytes_of(part: u64, whole: u64) -> String {
    let (part, whole) = (bytes(part), bytes(whole));
    let unit = whole.rfind(' ').map_or("", |at| &whole[at..]);
    format!("{} of {whole}", part.strip_suffix(unit).unwrap_or(&part))
}

/// `12.5%`
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `13%`, of a number from 0 to 1, for a sentence.
pub fn share(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// `0.25 ms`, `40 ms`, `1.25 s`, `12.5 min`, `3.0 h`
pub fn millis(ms: f64) -> String {
    match ms {
        ..10.0 if ms.fract() != 0.0 => format!("{ms:.2} ms"),
        ..1e3 => format!("{ms:.0} ms"),
        ..1e5 => format!("{:.2} s", ms / 1e3),
        ..6e6 => format!("{:.1} min", ms / 6e4),
        _ => format!("{:.1} h", ms / 3.6e6),
    }
}

pub fn nanos(nanos: u64) -> String {
    millis(nanos as f64 / 1e6)
}

/// `2026-03-01T12:00:00Z`, as `--since` takes it.
pub fn utc(epoch_ms: u64) -> String {
    const END_OF_YEAR_9999_MS: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(epoch_ms.min(END_OF_YEAR_9999_MS));
    humantime::format_rfc3339_seconds(time).to_string()
}
