//! A machine with Hadoop's and Spark's commands, and no network but loopback.
//!
//! Hadoop's application master and shuffle service listen on every interface whatever they are told, so all
//! processes run in a network namespace of their own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_test_support::{
    Finished, Jdk, Running, finish, hotspot, hprofrs, skip, skip_optional, tool, tools_dir, workspace,
};
use tempfile::TempDir;

pub struct Site {
    /// The first process of the namespaces. When it ends, so does every other.
    keeper: Running,
    folder: TempDir,
    pub jdk: &'static Jdk,
    /// A namespace of users, which anybody may make, has only one.
    has_users: bool,
}

/// `nobody`, since Hadoop wants its user to have a name, and that user's group.
const OTHER_USER: &str = "65534";
const TASK_USER: &str = "65533";

pub fn programs(system: &str) -> PathBuf {
    workspace().join("jvm-tests/programs").join(system)
}

fn jars(system: &str) -> PathBuf {
    tools_dir().join(system).join("jars")
}

impl Site {
    pub fn new() -> Option<Self> {
        Self::start(false)
    }

    /// One whose scripts can run JVMs `as_user $OTHER_USER $OTHER_GROUP`, or as `$TASK_USER`.
    pub fn with_users() -> Option<Self> {
        let mut probe = Command::new(tool("setpriv")?);
        probe.args(["--reuid", OTHER_USER, "--regid", OTHER_USER, "--clear-groups", "test", "-x"]);
        probe.arg(fs::canonicalize(hotspot(17)?.home.join("bin/java")).unwrap());
        if finish(&mut probe).code != 0
            || finish(Command::new(tool("unshare")?).args(["--net", "true"])).code != 0
        {
            skip_optional("a second user takes root, and a JDK 17 that others can read");
            return None;
        }
        let site = Self::start(true)?;
        fs::set_permissions(site.path(""), PermissionsExt::from_mode(0o755)).unwrap();
        // The tools may lie in a private home.
        let script = format!(
            "rm spark/jars; mkdir spark/jars hadoop-jars; chown $OTHER_USER spark
            mount --bind '{}' spark/jars; mount --bind '{}' hadoop-jars",
            jars("spark").display(),
            jars("hadoop").display()
        );
        site.run(&site.path(""), &script);
        Some(site)
    }

    fn start(has_users: bool) -> Option<Self> {
        let (jdk, unshare, _, _) = (hotspot(17)?, tool("unshare")?, tool("nsenter")?, tool("ip")?);
        if !jars("hadoop").is_dir() || !jars("spark").is_dir() {
            skip("Hadoop and Spark are not installed");
            return None;
        }
        let isolated = |script: &str| {
            let mut command = Command::new(&unshare);
            command.args((!has_users).then_some("--map-root-user"));
            command.args(["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]);
            command.args(["sh", "-ec", script]);
            command
        };
        if finish(&mut isolated("true")).code != 0 {
            skip("this user may not make namespaces");
            return None;
        }
        // The shell stays, because it reaps the processes that lose their parents.
        let mut keeper =
            Running::start(&mut isolated("hostname localhost; ip link set lo up; echo ready; cat; exit"));
        keeper.wait_for_output("ready");

        let site = Self { keeper, folder: tempfile::tempdir().unwrap(), jdk, has_users };
        for folder in ["conf", "spark/conf"] {
            fs::create_dir_all(site.path(folder)).unwrap();
        }
        fs::copy(programs("hadoop").join("log4j.properties"), site.path("conf/log4j.properties")).unwrap();
        symlink(jars("spark"), site.path("spark/jars")).unwrap();
        let defaults = fs::read_to_string(programs("spark").join("spark-defaults.conf")).unwrap();
        let defaults = format!(
            "{defaults}spark.yarn.jars local:{}/*\nspark.yarn.stagingDir file:{}\n",
            jars("spark").display(),
            site.path("staging").display()
        );
        fs::write(site.path("spark/conf/spark-defaults.conf"), defaults).unwrap();
        Some(site)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Copies a folder to the one that `HPROFRS_KEEP` names, if any, for a look at what was dear to record.
    pub fn keep(&self, folder: &Path, name: &str) {
        if let Some(kept) = std::env::var_os("HPROFRS_KEEP") {
            finish(Command::new("cp").arg("-rT").arg(folder).arg(Path::new(&kept).join(name))).succeeded();
        }
    }

    /// Compiles the programs of `hadoop` or `spark` into a jar.
    pub fn build(&self, system: &str, jar: &str) -> PathBuf {
        let (classes, jar) = (self.path(&format!("{system}-classes")), self.path(jar));
        let sources = fs::read_dir(programs(system)).unwrap().map(|entry| entry.unwrap().path());
        let sources = sources.filter(|path| path.extension().is_some_and(|extension| extension == "java"));
        let mut javac = self.jdk.tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp"]).arg(jars(system).join("*"));
        finish(javac.arg("-d").arg(&classes).args(sources)).succeeded();
        finish(self.jdk.tool("jar").arg("cf").arg(&jar).arg("-C").arg(&classes).arg(".")).succeeded();
        jar
    }

    /// Bash, running a script in a folder with the commands of `commands.sh`.
    pub fn shell(&self, folder: &Path, script: &str) -> Command {
        let namespace =
            |option: &str, kind: &str| format!("--{option}=/proc/{}/ns/{kind}", self.keeper.pid());
        let mut command = Command::new("nsenter");
        command
            .args((!self.has_users).then(|| namespace("user", "user")))
            .args(["net", "uts"].map(|kind| namespace(kind, kind)))
            .args([namespace("mount", "mnt"), namespace("pid", "pid_for_children")])
            .args(["--preserve-credentials", "bash", "-c", &format!("source \"$0\"; cd \"$1\"\n{script}")])
            .args([&programs("hadoop").join("commands.sh"), folder])
            .env_remove("JAVA_TOOL_OPTIONS")
            .env("JAVA_HOME", fs::canonicalize(&self.jdk.home).unwrap())
            .envs([("OTHER_USER", OTHER_USER), ("OTHER_GROUP", OTHER_USER), ("TASK_USER", TASK_USER)])
            .env("HADOOP_CONF_DIR", self.path("conf"))
            .env("HADOOP_JARS", if self.has_users { self.path("hadoop-jars") } else { jars("hadoop") })
            .env("SPARK_HOME", self.path("spark"))
            .env("SPARK_SCALA_VERSION", "2.13")
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("HPROFRS_BIN", hprofrs().get_program());
        command
    }

    #[track_caller]
    pub fn run(&self, folder: &Path, script: &str) -> Finished {
        finish(&mut self.shell(folder, script)).succeeded()
    }
}

/// The first block of commands under a heading of the manual.
pub fn recipe(heading: &str) -> String {
    let pages = ["docs/hadoop.md", "docs/spark.md"];
    let manual = pages.map(|page| fs::read_to_string(workspace().join(page)).unwrap()).concat();
    let section = manual.split_once(&format!("\n## {heading}\n")).expect("the manual has the heading").1;
    section.split("```").nth(1).and_then(|block| block.strip_prefix("sh\n")).expect("a recipe").to_owned()
}
