//! Gathers a JVM's options from its command line, its environment, and the files that those name.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use crate::words::{Syntax, words};

const TOOL_OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// Only `java` reads it, from JDK 9 on.
const LAUNCHER_OPTIONS: &str = "JDK_JAVA_OPTIONS";
const LAST_OPTIONS: &str = "_JAVA_OPTIONS";
/// The variables that can carry an agent to a JVM, the most widely read first.
pub const CARRIERS: [&str; 3] = [TOOL_OPTIONS, LAST_OPTIONS, LAUNCHER_OPTIONS];
/// JDK 8 ignores the whole of a longer variable.
const LONGEST_FOR_JDK_8: usize = 1023;

/// The launcher's options whose value is the next word.
pub const WITH_VALUE: [&str; 16] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
    "-d",
    "--describe-module",
    "--source",
];

/// A variable of our environment with one more option, after the user's own.
pub struct Carrier {
    pub name: &'static str,
    pub value: OsString,
}

impl Carrier {
    /// The first that reaches JDK 8, or else the first in which the option does not cost it those of the user.
    pub fn of(option: &OsStr) -> Self {
        let extended = |name: &'static str| {
            let own = env::var_os(name).filter(|own| !own.is_empty());
            let is_nothing_to_lose = own.as_ref().is_none_or(|own| own.len() > LONGEST_FOR_JDK_8);
            let value = Vec::from_iter(own.into_iter().chain([option.to_owned()])).join(" ".as_ref());
            (Self { name, value }, is_nothing_to_lose)
        };
        let usual = || [TOOL_OPTIONS, LAST_OPTIONS].into_iter().map(&extended);
        let harmless = (usual().find(|(carrier, _)| carrier.reaches_jdk_8()))
            .or_else(|| usual().find(|(_, is_nothing_to_lose)| *is_nothing_to_lose));
        harmless.unwrap_or_else(|| extended(LAUNCHER_OPTIONS)).0
    }

    pub fn reaches_jdk_8(&self) -> bool {
        self.name != LAUNCHER_OPTIONS && self.value.len() <= LONGEST_FOR_JDK_8
    }
}

/// The JDK's other programs pass on to their JVM only what follows `-J`.
pub fn is_java(program: &Path) -> bool {
    program
        .file_stem()
        .is_some_and(|name| ["java", "javaw"].iter().any(|java| name.eq_ignore_ascii_case(java)))
}

/// The options of one of the JDK's programs, in our environment and folder. Later ones override earlier ones.
pub fn jvm_options(program: &Path, arguments: impl IntoIterator<Item = OsString>) -> Vec<String> {
    let arguments = arguments.into_iter().map(|argument| argument.to_string_lossy().into_owned());
    let launched = match is_java(program) {
        true => before_main_class(variable(LAUNCHER_OPTIONS).into_iter().chain(arguments).collect()),
        false => arguments.filter_map(|argument| argument.strip_prefix("-J").map(str::to_owned)).collect(),
    };
    let mut options = Vec::new();
    for option in [variable(TOOL_OPTIONS), launched, variable(LAST_OPTIONS)].concat() {
        match option.strip_prefix("-XX:VMOptionsFile=") {
            Some(path) => options.extend(file(path, Syntax::Variable)),
            None => options.push(option),
        }
    }
    let flags_file = options.iter().rev().find_map(|option| option.strip_prefix("-XX:Flags="));
    let flags = flags_file.map(|path| file(path, Syntax::ArgumentFile)).unwrap_or_default();
    flags.into_iter().map(|flag| format!("-XX:{flag}")).chain(options).collect()
}

/// What follows belongs to the program.
fn before_main_class(mut arguments: VecDeque<String>) -> Vec<String> {
    let (mut options, mut from_file) = (Vec::new(), VecDeque::new());
    let mut next = || loop {
        if let Some(word) = from_file.pop_front() {
            return Some(word);
        }
        let argument = arguments.pop_front()?;
        match argument.strip_prefix('@').filter(|path| !path.starts_with('@')) {
            Some(path) => from_file = file(path, Syntax::ArgumentFile).into(),
            None => return Some(argument),
        }
    };
    while let Some(option) = next().filter(|word| word.starts_with('-') && !word.starts_with("--module=")) {
        if WITH_VALUE.contains(&option.as_str()) {
            next();
        }
        options.push(option);
    }
    options
}

fn variable(name: &str) -> Vec<String> {
    words(env::var_os(name).unwrap_or_default().as_encoded_bytes(), Syntax::Variable)
}

/// What we read from a pipe, the launcher would miss.
fn file(path: &str, syntax: Syntax) -> Vec<String> {
    let text = Path::new(path).is_file().then(|| fs::read(path).ok()).flatten();
    words(&text.unwrap_or_default(), syntax)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(program: &str, arguments: &str, option: &str) -> bool {
        jvm_options(program.as_ref(), arguments.split(' ').map(OsString::from)).contains(&option.to_owned())
    }

    #[test]
    fn the_programs_own_arguments_are_no_options() {
        assert!(has("/jdk/bin/java", "-cp classes --add-opens a/b=c -Xa App", "-Xa"));
        for arguments in ["App -Xa", "-jar app.jar -Xa", "-m app -Xa", "--module=app -Xa", "-cp -Xa App"] {
            assert!(!has("java", arguments, "-Xa"), "{arguments}");
        }
        assert!(has("javac", "App.java -J-Xa", "-Xa") && !has("javac", "-Xa", "-Xa"));
    }

    #[test]
    fn files_are_read_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        };
        let inner = write("inner", &format!("-Xa -XX:Flags={}", write("flags", "# +No\n+Yes")));
        let outer = write("outer", &format!("-XX:VMOptionsFile={inner} -cp"));
        let arguments = format!("@{outer} classes -Xb @{} -Xc", write("main", "App"));
        let found =
            ["-Xa", "-Xb", "-XX:+Yes", "-XX:+No", "-Xc"].map(|option| has("java", &arguments, option));
        assert_eq!(found, [true, true, true, false, false]);
    }
}
