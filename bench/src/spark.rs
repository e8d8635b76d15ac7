//! Starts the Spark applications of `programs/spark`.

use std::path::Path;
use std::process::Command;

use hprofrs_test_support::{hotspot, tools_dir, workspace};

use crate::peers::Profiler;

/// `Paired` on HotSpot 17, ready for its arguments. `jar` is the plugin's, if it is to be at hand.
pub fn paired(profiler: Profiler, folder: &Path, jar: Option<&Path>) -> Command {
    let jdk = hotspot(17).expect("scripts/setup/jdks installs it");
    let jars = tools_dir().join("spark/jars");
    if !folder.join("jars").exists() {
        std::os::unix::fs::symlink(&jars, folder.join("jars")).expect("a link");
    }
    let jars = jars.join("*");
    let classes = jdk.compile_with(&workspace().join("bench/programs/spark"), Some(jars.as_ref()));
    let mut java = profiler.java(jdk, folder);
    java.env("SPARK_HOME", folder).env("JAVA_HOME", &jdk.home);
    java.envs([("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_SCALA_VERSION", "2.13")]);
    java.args(
        ["sun.nio.ch", "java.nio"].map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")),
    );
    java.args(jar.map(|jar| format!("-Dspark.executor.extraClassPath={}", jar.display())));
    let class_path = std::env::join_paths([&*jars, &classes].into_iter().chain(jar)).expect("plain paths");
    java.args(["-Xmx2g", "-cp"]).arg(class_path).arg("Paired");
    java
}
