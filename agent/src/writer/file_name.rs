//! The placeholders of `file=`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hprofrs_writer::Date;

use crate::facts::ms_of;
use crate::os;

pub const TIME: &str = "@time@";

/// Expands `@pid@`, `@host@` and `@time@`, which is in UTC.
pub fn expand(pattern: &Path) -> PathBuf {
    expand_time(&expand_process(pattern), SystemTime::now())
}

pub fn expand_process(pattern: &Path) -> PathBuf {
    let with_pid = replace(pattern, "@pid@", &std::process::id().to_string());
    replace(&with_pid, "@host@", &os::host_name().replace(['/', '@'], "_"))
}

pub fn expand_time(pattern: &Path, time: SystemTime) -> PathBuf {
    replace(pattern, TIME, &Date::new(ms_of(time), 0).compact())
}

/// Whether some time expands the pattern to this name.
pub fn fits_time_pattern(pattern: &OsStr, name: &OsStr) -> bool {
    let shape = Date::new(0, 0).compact().replace(|letter: char| letter.is_ascii_digit(), "\0");
    let pattern = replace(pattern.as_ref(), TIME, &shape);
    let (pattern, name) = (pattern.as_os_str().as_encoded_bytes(), name.as_encoded_bytes());
    let fits =
        |(&wanted, found): (&u8, &u8)| if wanted == 0 { found.is_ascii_digit() } else { wanted == *found };
    pattern.len() == name.len() && pattern.iter().zip(name).all(fits)
}

fn replace(path: &Path, placeholder: &str, value: &str) -> PathBuf {
    let (mut rest, mut replaced) = (path.as_os_str().as_encoded_bytes(), Vec::new());
    while let Some(first) = rest.get(..1) {
        let is_found = rest.starts_with(placeholder.as_bytes());
        replaced.extend_from_slice(if is_found { value.as_bytes() } else { first });
        rest = &rest[if is_found { placeholder.len() } else { 1 }..];
    }
    // SAFETY: only UTF-8 has been taken out of the encoded bytes, and only UTF-8 put in.
    unsafe { OsString::from_encoded_bytes_unchecked(replaced) }.into()
}
