//! Frames and threads that other tools give as text, in the spelling of our own profiles.

use std::borrow::Cow;

use hprofrs_model::names::{self, java_class_name};
use hprofrs_model::{Frame, FrameId, Line, Map, Method, NameId, Symbols, Thread, ThreadId};

/// Past so many names in one file, threads count as pools.
const MOST_THREADS: usize = 1000;

pub fn frame(text: &str, source_file: &str, line: u64, symbols: &mut Symbols) -> FrameId {
    let (class, name, descriptor) = split(text);
    let method = Method {
        class: symbols.intern_name(&class),
        name: symbols.intern_name(name),
        descriptor: symbols.intern_name(&descriptor.replace('|', ";")),
        source_file: (!source_file.is_empty()).then(|| symbols.intern_name(source_file)),
    };
    let method = symbols.intern_method(method);
    symbols.intern_frame(Frame { method, line: line_of(line) })
}

pub fn line_of(number: u64) -> Line {
    if (1..=i32::MAX as u64).contains(&number) { Line::Number(number as u32) } else { Line::Unknown }
}

/// Class, name and descriptor. What is no Java method has no class, and so keeps its name as it is.
fn split(text: &str) -> (Cow<'_, str>, &str, &str) {
    if let Some((class, name)) = text.split_once('.').filter(|(class, _)| is_made_up(class)) {
        return (class.into(), name, "");
    }
    // perf's scripts turn the semicolon of `La/B;::run` into a colon.
    if let Some((class, name)) = text.split_once(":::") {
        let bare =
            class.strip_prefix('L').filter(|bare| bare.contains('/') || bare.starts_with(char::is_uppercase));
        return (java_class_name(bare.unwrap_or(class)), name, "");
    }
    let is_descriptor = |&at: &usize| text[at..].contains(')') && !text.ends_with(')') && !text.contains(' ');
    let (method, descriptor) = text.split_at(text.find('(').filter(is_descriptor).unwrap_or(text.len()));
    match method.rsplit_once('.') {
        Some((class, name)) if is_java_class(class) && !name.is_empty() && name != "so" => {
            (java_class_name(class), name, descriptor)
        }
        _ => ("".into(), text, ""),
    }
}

fn is_made_up(class: &str) -> bool {
    let word = class.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    word.is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// Go's packages and the paths of libraries have slashes too, but end in no capitalised name.
fn is_java_class(class: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$' | '+' | '-'))
    };
    // A hidden class's name goes on with numbers.
    let mut parts = class.split(['/', '.']);
    let numbers = parts.clone().rev().take_while(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    let stem = &class[..class.len().saturating_sub(numbers.map(|part| part.len() + 1).sum())];
    let is_java = match stem.rsplit_once('/') {
        Some((_, simple)) => {
            !stem.contains('.') && (simple.starts_with(char::is_uppercase) || simple.contains('$'))
        }
        None => !stem.is_empty() && !stem.ends_with(".so"),
    };
    is_java && parts.all(is_part)
}

/// Threads of one name are one.
#[derive(Default)]
pub struct Threads(Map<NameId, ThreadId>);

impl Threads {
    pub fn named(&mut self, name: &str, symbols: &mut Symbols) -> ThreadId {
        // These numbers differ in every JVM, so a job's traces would never repeat.
        let is_numbered = name.starts_with("[tid=") || names::spark_stage(name).is_some();
        let own =
            symbols.intern_name(&if is_numbered { names::pool_name(name).into() } else { Cow::from(name) });
        let has_room = self.0.len() < MOST_THREADS || self.0.contains_key(&own);
        let name = if has_room { own } else { symbols.intern_name(&names::pool_name(name)) };
        let thread = Thread { name, group: None, parent_group: None, ended: false };
        *self.0.entry(name).or_insert_with(|| symbols.add_thread(thread))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_methods_get_a_class_and_other_names_stay_whole() {
        for (given, expected) in [
            ("java/lang/Thread.run", ("java.lang.Thread", "run", "")),
            ("a.B.<init>", ("a.B", "<init>", "")),
            ("a/B.get(La/C|I)V", ("a.B", "get", "(La/C|I)V")),
            ("a/B$$Lambda.0x00007f01.run", ("a.B$$Lambda.0x00007f01", "run", "")),
            ("a.B$$Lambda$1/4711.run", ("a.B$$Lambda$1.4711", "run", "")),
            ("clojure/core$map.invoke", ("clojure.core$map", "invoke", "")),
            ("Ljava/util/List:::size", ("java.util.List", "size", "")),
            ("LMain:::main", ("Main", "main", "")),
            ("Ledger:::post", ("Ledger", "post", "")),
            ("<native>.libz.so.1", ("<native>", "libz.so.1", "")),
            ("runtime.main", ("runtime", "main", "")),
        ] {
            let (class, name, descriptor) = split(given);
            assert_eq!((&*class, name, descriptor), expected);
        }
        for other in [
            "start_thread",
            "Compile::Optimize",
            "/usr/lib/libc.so.6",
            "libjvm.so",
            "[libz.so.1]",
            "encoding/json.Marshal",
            "encoding/json.Decoder.Decode",
            "main.(*Server).run",
            "github.com/BurntSushi/Toml.Decode",
            "<module> (app.py)",
        ] {
            assert_eq!(split(other), ("".into(), other, ""));
        }
    }
}
