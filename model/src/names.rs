//! How classes and threads are spelt in a profile.

use std::borrow::Cow;

use crate::format::BasicType;

/// The made-up class of the JVM's own work: `GC`, `JIT` and `VM`.
pub const JVM_CLASS: &str = "<jvm>";
/// The made-up class of time that has no stack. The method is the reason.
pub const LOST_CLASS: &str = "<lost>";
/// The method of [`LOST_CLASS`] that stands for the rows that `cutoff` dropped, so that totals are kept.
pub const UNLISTED_METHOD: &str = "below_cutoff";
/// The made-up class of C and C++ functions.
pub const NATIVE_CLASS: &str = "<native>";
/// The made-up class at the leaf of a waiting thread's wall stack. The method is the kind of wait.
pub const WAITING_CLASS: &str = "<waiting>";
/// The made-up class that says, in a holder's stack, how the lock was held.
pub const LOCK_CLASS: &str = "<lock>";
/// The method of [`LOCK_CLASS`] whose caller has the lock.
pub const HELD_METHOD: &str = "held";
/// The made-up class at the root of a stack whose outer frames are missing.
pub const TRUNCATED_CLASS: &str = "<truncated>";
/// The method of [`TRUNCATED_CLASS`] for a stack cut at `depth`.
pub const TRUNCATED_METHOD: &str = "stack";
/// Stands for a class or method that a file refers to but never defines.
pub const UNKNOWN: &str = "<unknown>";

/// Java syntax for a class name in any of the JVM's spellings: `java/lang/String`, `[[I`, `[La/B;`.
pub fn java_class_name(name: &str) -> Cow<'_, str> {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let class = element.strip_prefix('L').and_then(|rest| rest.strip_suffix(';'));
    if dimensions == 0 && class.is_none() && !name.contains('/') {
        return Cow::Borrowed(name);
    }
    let primitive = match element.as_bytes() {
        &[letter] if dimensions > 0 => BasicType::from_descriptor(letter).map(BasicType::java_name),
        _ => None,
    };
    Cow::Owned(primitive.or(class).unwrap_or(element).replace('/', ".") + &"[]".repeat(dimensions))
}

/// `a.B.run(B.java:12)`, or `a.B.run:12` where no file is known, as in a flight recording.
pub fn at_line(method: &str, source_file: &str, line: u32) -> String {
    if source_file.is_empty() {
        format!("{method}:{line}")
    } else {
        format!("{method}({source_file}:{line})")
    }
}

/// Text from an input, with whatever a terminal would act on spelt out, as in `\u{1b}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    // Besides controls: line separators, and the marks that reorder text.
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The file name of a library, with `#` for the random part that it got when it was unpacked from a jar.
///
/// That is a UUID, a long hexadecimal word, or the number of `File.createTempFile`, which takes along any digits
/// that the prefix ends in.
pub fn library_name(file: &str) -> Cow<'_, str> {
    const FEWEST_RANDOM_DIGITS: usize = 10;
    const LONGEST_FILE_NAME: usize = 255;
    const UUID: [usize; 5] = [8, 4, 4, 4, 12];
    if file.len() > LONGEST_FILE_NAME {
        return file.into();
    }
    let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let random_length = |at: usize| {
        let rest = &file[at..];
        let starts_word = !file[..at].ends_with(char::is_alphanumeric);
        let mut words = rest.split(|letter: char| !letter.is_alphanumeric());
        let first = words.clone().next().unwrap_or_default();
        if starts_word
            && UUID.iter().all(|&length| words.next().is_some_and(|it| it.len() == length && is_hex(it)))
        {
            return rest.char_indices().nth(36).map_or(rest.len(), |(end, _)| end);
        }
        if starts_word && is_hex(first) {
            first.len()
        } else {
            rest.bytes().take_while(u8::is_ascii_digit).count()
        }
    };
    let mut parts = file.char_indices().map(|(at, _)| at..at + random_length(at));
    match parts.find(|part| part.len() >= FEWEST_RANDOM_DIGITS) {
        Some(part) => format!("{}#{}", &file[..part.start], &file[part.end..]).into(),
        None => file.into(),
    }
}

/// The name of the pool that a thread belongs to: its own, with `#` for each number.
///
/// A Spark worker's stage number is kept, so that stages can be told apart.
pub fn pool_name(thread: &str) -> String {
    hide_numbers(thread, stage_digits(thread))
}

/// As [`pool_name`], but also without a stage number.
pub fn without_numbers(thread: &str) -> String {
    hide_numbers(thread, None)
}

fn hide_numbers(thread: &str, stage: Option<std::ops::Range<usize>>) -> String {
    let mut pool = String::with_capacity(thread.len());
    let mut in_number = false;
    for (at, letter) in thread.char_indices() {
        let hidden = letter.is_ascii_digit() && !stage.as_ref().is_some_and(|kept| kept.contains(&at));
        if !hidden {
            pool.push(letter);
        } else if !in_number {
            pool.push('#');
        }
        in_number = hidden;
    }
    pool
}

/// The stage in a name like `Executor task launch worker for task 3.0 in stage 2.0 (TID 7)`, or its pool's.
pub fn spark_stage(thread: &str) -> Option<u32> {
    thread[stage_digits(thread)?].parse().ok()
}

fn stage_digits(thread: &str) -> Option<std::ops::Range<usize>> {
    const MARK: &str = " in stage ";
    if !thread.starts_with("Executor task launch worker") {
        return None;
    }
    let start = thread.find(MARK)? + MARK.len();
    Some(start..start + thread[start..].bytes().take_while(u8::is_ascii_digit).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_names_come_out_in_java_syntax() {
        for (given, expected) in [
            ("java/lang/String", "java.lang.String"),
            ("Ljava/util/Map$Entry;", "java.util.Map$Entry"),
            ("[[I", "int[][]"),
            ("[La.B;", "a.B[]"),
            ("int[]", "int[]"),
            ("I", "I"),
            ("Locks", "Locks"),
            ("LL$$Lambda$1/471910020;", "L$$Lambda$1.471910020"),
        ] {
            assert_eq!(java_class_name(given), expected);
        }
    }

    #[test]
    fn unpacked_libraries_lose_the_random_part_of_their_names() {
        for (given, expected) in [
            ("libzstd-jni-1.5.6-913195001091202829929.so", "libzstd-jni-1.5.6-#.so"),
            ("liblz4-java-15844260089602856915.so", "liblz4-java-#.so"),
            ("librocksdbjni18123748810154552613.so", "librocksdbjni#.so"),
            ("jna4753636786530678993.tmp", "jna#.tmp"),
            ("libnetty_tcnative_linux_x86_643918352971761480946.so", "libnetty_tcnative_linux_x86_#.so"),
            ("libleveldbjni-64-1-12689589414187526111.8", "libleveldbjni-64-1-#.8"),
            (
                "snappy-1.1.10-c66c2df7-e419-4c20-ac41-9dfe61ba103c-libsnappyjava.so",
                "snappy-1.1.10-#-libsnappyjava.so",
            ),
            (
                "sqlite-3.47.1.0-b5f22466-0846-4775-986c-9f90907fb681-libsqlitejdbc.so",
                "sqlite-3.47.1.0-#-libsqlitejdbc.so",
            ),
            ("jansi-2.4.0-5d1c09e2b77a3f08-libjansi.so", "jansi-2.4.0-#-libjansi.so"),
            ("libstdc++.so.6.0.30", "libstdc++.so.6.0.30"),
            ("libgfortran-040039e1.so.5", "libgfortran-040039e1.so.5"),
            ("größe.so", "größe.so"),
        ] {
            assert_eq!(library_name(given), expected);
        }
    }

    #[test]
    fn pools_hide_every_number_but_a_spark_stage() {
        assert_eq!(pool_name("pool-12-thread-3"), "pool-#-thread-#");
        let pool = pool_name("Executor task launch worker for task 31.0 in stage 12.0 (TID 77)");
        assert_eq!(pool, "Executor task launch worker for task #.# in stage 12.# (TID #)");
        assert_eq!(spark_stage(&pool), Some(12));
        assert_eq!(spark_stage("worker in stage 3"), None);
    }
}
