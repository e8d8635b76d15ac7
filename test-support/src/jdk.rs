//! The JDKs of this machine, and the Java programs that tests run on them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt, fs};

use crate::cache::{cached, hash_files};
use crate::{finish, skip, skip_optional, tools_dir, workspace};

const HOTSPOT_VERSIONS: [u32; 5] = [8, 11, 17, 21, 25];

#[derive(Clone, Debug)]
pub struct Jdk {
    pub home: PathBuf,
    pub version: u32,
    pub is_openj9: bool,
}

/// The JDKs in `HPROFRS_TEST_JDKS`, then those that `scripts/setup/jdks` linked: one HotSpot of each version, and
/// every OpenJ9, whose releases are numbered apart from the JDK's.
static FOUND: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let named = env::var_os("HPROFRS_TEST_JDKS").unwrap_or_default();
    let named = env::split_paths(&named).filter(|home| !home.as_os_str().is_empty()).map(|home| {
        Jdk::at(&home).unwrap_or_else(|| panic!("HPROFRS_TEST_JDKS: {} is no JDK", home.display()))
    });
    // A link's name says what it is. Asking would start five JVMs for each test.
    let link = |version| Jdk { home: tools_dir().join(format!("jdk-{version}")), version, is_openj9: false };
    let linked = HOTSPOT_VERSIONS.map(link).into_iter().filter(|jdk| is_jdk(&jdk.home));
    let mut kinds = BTreeSet::new();
    let mut found: Vec<Jdk> = named.chain(linked).collect();
    found.retain(|jdk| kinds.insert((jdk.version, jdk.is_openj9.then(|| jdk.home.clone()))));
    found.sort_by_key(|jdk| (jdk.is_openj9, jdk.version));
    found
});

fn is_jdk(home: &Path) -> bool {
    home.join("bin/javac").is_file()
}

/// `HPROFRS_TEST_ONLY=8,openj9-21` leaves out all other JDKs, which is reported as a skip.
fn is_selected(name: &str) -> bool {
    let Ok(only) = env::var("HPROFRS_TEST_ONLY") else { return true };
    let is_wanted = only.split(',').any(|wanted| wanted == name);
    if !is_wanted {
        skip_optional(&format!("JDKs other than {only} are left out"));
    }
    is_wanted
}

/// One HotSpot version. If it is missing or left out, the test is reported as skipped.
pub fn hotspot(version: u32) -> Option<&'static Jdk> {
    if !is_selected(&version.to_string()) {
        return None;
    }
    let found = FOUND.iter().find(|jdk| !jdk.is_openj9 && jdk.version == version);
    if found.is_none() {
        skip(&format!("no HotSpot {version}"));
    }
    found
}

/// HotSpot 8u112, which `scripts/setup/test-early-jdk` installs. If it is missing, the test is reported as skipped.
pub fn early_hotspot_8() -> Option<&'static Jdk> {
    static EARLY: LazyLock<Jdk> =
        LazyLock::new(|| Jdk { home: tools_dir().join("jdks/8u112"), version: 8, is_openj9: false });
    if !is_selected("8") {
        return None;
    }
    if !is_jdk(&EARLY.home) {
        skip("no early update of HotSpot 8");
        return None;
    }
    Some(&EARLY)
}

/// Every supported HotSpot from `oldest` on, and any other that was named.
pub fn hotspots(oldest: u32) -> Vec<&'static Jdk> {
    let others = FOUND.iter().filter(|jdk| !jdk.is_openj9).map(|jdk| jdk.version);
    let versions: BTreeSet<u32> = HOTSPOT_VERSIONS.into_iter().chain(others).collect();
    versions.range(oldest..).filter_map(|&version| hotspot(version)).collect()
}

pub fn openj9s() -> Vec<&'static Jdk> {
    let found: Vec<&Jdk> = FOUND.iter().filter(|jdk| jdk.is_openj9).collect();
    if found.is_empty() {
        skip_optional("no OpenJ9 in HPROFRS_TEST_JDKS");
    }
    found.into_iter().filter(|jdk| is_selected(&format!("openj9-{}", jdk.version))).collect()
}

/// HotSpot and OpenJ9, from version `oldest` on.
pub fn jdks(oldest: u32) -> Vec<&'static Jdk> {
    hotspots(oldest).into_iter().chain(openj9s().into_iter().filter(|jdk| jdk.version >= oldest)).collect()
}

impl Jdk {
    fn at(home: &Path) -> Option<Self> {
        if !is_jdk(home) {
            return None;
        }
        let output = Command::new(home.join("bin/java")).arg("-version").output().ok()?;
        let banner = String::from_utf8_lossy(&output.stderr);
        let version = banner.split('"').nth(1)?;
        let version = version.strip_prefix("1.").unwrap_or(version).split(['.', '-']).next()?.parse().ok()?;
        Some(Self { home: home.to_owned(), version, is_openj9: banner.contains("OpenJ9") })
    }

    /// One of the JDK's programs, such as `javac` or `jhat`.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.home.join("bin").join(name));
        command.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS");
        command
    }

    /// OpenJ9 would leave files at each SIGQUIT and OutOfMemoryError. Under `-Xdump:none` it prints its threads
    /// instead, without waiting for a collection to end, and so can crash.
    pub fn no_own_dumps(&self) -> Option<&'static str> {
        self.is_openj9.then_some("-Xdump:java+heap+system+snap:none")
    }

    /// A library of the system that the JDK runs on. If it is missing, the test is reported as skipped.
    pub fn system_library(&self, name: &str) -> Option<PathBuf> {
        // scripts/setup/aarch64-jdk links the files of an emulated system there.
        let emulated = self.home.join("root/usr/lib/aarch64-linux-gnu");
        let own = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
        let found = Some(if emulated.is_dir() { emulated } else { own }.join(name)).filter(|it| it.exists());
        if found.is_none() {
            skip(&format!("{name} is not installed"));
        }
        found
    }

    /// `java`, with the programs of `jvm-tests/programs/GROUP` on its class path.
    pub fn java(&self, group: &str) -> Command {
        let mut command = self.tool("java");
        command.arg("-cp").arg(self.compile(&workspace().join("jvm-tests/programs").join(group)));
        command
    }

    /// The same for programs that use `hprofrs.jar`, which is on the class path too.
    pub fn java_with_jar(&self, group: &str, jar: &Path) -> Command {
        let classes =
            self.compile_with(&workspace().join("jvm-tests/programs").join(group), Some(jar.as_ref()));
        let mut command = self.tool("java");
        command.arg("-cp").arg(env::join_paths([&classes, jar]).expect("paths without colons"));
        // From JDK 24 on, a JVM warns of a library that it has not been told of.
        command.args((self.version >= 24).then_some("--enable-native-access=ALL-UNNAMED"));
        command
    }

    /// Compiles the `.java` files of a folder, once for each state of them, and gives the class folder.
    pub fn compile(&self, folder: &Path) -> PathBuf {
        self.compile_with(folder, None)
    }

    /// The same for programs that use libraries.
    pub fn compile_with(&self, folder: &Path, class_path: Option<&OsStr>) -> PathBuf {
        let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
        let mut sources: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
        sources.sort();
        let mut hasher = DefaultHasher::new();
        sources.iter().for_each(|source| hash_files(source, &mut hasher));
        cached(&format!("{}-{:016x}", self.version, hasher.finish()), |classes| {
            let mut javac = self.tool("javac");
            // The run is too short to repay the optimising compiler.
            javac.arg(if self.is_openj9 { "-J-Xquickstart" } else { "-J-XX:TieredStopAtLevel=1" });
            javac.args(class_path.iter().flat_map(|path| ["-cp".as_ref(), *path]));
            finish(javac.args(["-g", "-encoding", "UTF-8", "-d"]).arg(classes).args(&sources)).succeeded();
        })
    }
}

impl fmt::Display for Jdk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_openj9 { "OpenJ9" } else { "HotSpot" }, self.version)?;
        let alike = FOUND.iter().filter(|jdk| (jdk.is_openj9, jdk.version) == (self.is_openj9, self.version));
        if alike.count() > 1 || !FOUND.iter().any(|jdk| jdk.home == self.home) {
            write!(f, " in {}", self.home.display())
        } else {
            Ok(())
        }
    }
}
