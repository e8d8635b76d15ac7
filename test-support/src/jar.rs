//! `hprofrs.jar`, built on first use.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::cache::{cached, hash_files};
use crate::{agent, finish, tool, workspace};

/// The jar that `HPROFRS_JAR` names, or else one of the sources with the [agent] under test inside. `None`, as a skip,
/// without Maven.
pub fn jar() -> Option<&'static Path> {
    static JAR: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| env::var_os("HPROFRS_JAR").map(PathBuf::from).or_else(with_agent));
    JAR.as_deref()
}

/// Maven takes seconds, so it runs only when the Java has changed, and the agent is added afterwards.
fn with_agent() -> Option<PathBuf> {
    let (maven, module, mut hasher) = (tool("mvn")?, workspace().join("java"), DefaultHasher::new());
    ["pom.xml", "src"].iter().for_each(|part| hash_files(&module.join(part), &mut hasher));
    let classes = cached(&format!("maven-{:016x}", hasher.finish()), |folder| {
        let mut build = Command::new(maven);
        build.env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC").env_remove("JAVA_TOOL_OPTIONS");
        build.args(["-q", "-B", "compile", "jar:jar", "-f"]).arg(&module);
        build.arg(format!("-Dhprofrs.target={}", folder.display()));
        finish(build.arg(format!("-Dhprofrs.resources={}", folder.join("none").display()))).succeeded();
    });
    fs::read(agent()).expect("a readable agent").hash(&mut hasher);
    let whole = cached(&format!("jar-{:016x}", hasher.finish()), |folder| {
        let (jar, entry) =
            (folder.join("hprofrs.jar"), format!("hprofrs/linux-{}/libhprofrs.so", env::consts::ARCH));
        fs::copy(classes.join("hprofrs.jar"), &jar).expect("Maven has made the jar");
        add_to_jar(&jar, agent(), &entry);
    });
    Some(whole.join("hprofrs.jar"))
}

pub fn add_to_jar(jar: &Path, file: &Path, entry: &str) {
    const ADD: &str =
        "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'a') as jar: jar.write(*sys.argv[2:])";
    finish(Command::new("python3").args(["-c", ADD]).arg(jar).arg(file).arg(entry)).succeeded();
}
