//! The library under the name `libhprof.so`, against the agent of JDK 8 that it stands in for.

mod differential;
mod net;
mod outline;

use std::process::Command;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, agent};

/// A JVM, with the old agent or with ours in its place.
#[derive(Clone, Copy)]
struct Setup {
    jdk: &'static Jdk,
    is_ours: bool,
}

impl Setup {
    /// `java`, in an empty folder.
    fn java(self, scene: &Scene, options: &str) -> Command {
        let mut java = self.jdk.java("drop-in");
        java.current_dir(scene.folder()).args(["-Xmx64m", "-XX:TieredStopAtLevel=1"]);
        java.args(self.jdk.no_own_dumps());
        let folder = agent().with_file_name("as-libhprof");
        let library = folder.join("libhprof.so");
        // Another test may have made them.
        let _ = std::fs::create_dir(&folder);
        let _ = std::os::unix::fs::symlink(agent(), &library);
        if self.is_ours {
            java.env("LD_LIBRARY_PATH", folder);
        }
        // JDK 8 would find its own agent first, and OpenJ9 looks for `-agentlib:hprof` only in its own folder.
        let (agent, separator) = match (self.is_ours, self.jdk.version, self.jdk.is_openj9) {
            (true, 8, _) => (format!("-agentpath:{}", library.display()), '='),
            // It would merge two `-Xrun` of one name.
            (true, _, true) if options.contains("  ") => (format!("-agentpath:{}", library.display()), '='),
            (true, 17, _) | (true, _, true) => ("-Xrunhprof".into(), ':'),
            _ => ("-agentlib:hprof".into(), '='),
        };
        // Options after a second space load the agent again.
        for options in options.split("  ") {
            java.arg(if options.is_empty() { agent.clone() } else { format!("{agent}{separator}{options}") });
        }
        java
    }
}
