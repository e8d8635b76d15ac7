use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Finished, Jdk, Running, finish, hotspot, tool, tools_dir, workspace};

/// Without a count the JVM warns, again and again, of a call that Wine lacks.
pub const JVM_FLAGS: [&str; 2] = ["-XX:ActiveProcessorCount=2", "-Xmx600m"];

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(folder) = std::env::var_os("HPROFRS_WINDOWS_BUILD") {
        return folder.into();
    }
    let status = Command::new(workspace().join("scripts/build-windows")).arg("--debug").status();
    assert!(status.expect("the script starts").success(), "the build for Windows failed");
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    workspace().join(target).join("x86_64-pc-windows-gnu/debug")
});

/// Wine shows the whole file system as drive Z.
pub fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

/// A folder in which Windows programs run.
pub struct Wine {
    pub scene: Scene,
    launcher: PathBuf,
    compiler: &'static Jdk,
}

impl Wine {
    /// `None` if the test is skipped.
    pub fn new() -> Option<Self> {
        Some(Self { launcher: tool("in-wine")?, compiler: hotspot(21)?, scene: Scene::default() })
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(&self.launcher);
        command.arg(program.as_ref()).current_dir(self.scene.folder());
        command.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS").env_remove("NO_COLOR");
        command
    }

    pub fn built(&self, name: &str) -> PathBuf {
        BUILT.join(name)
    }

    pub fn hprofrs(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(self.built("hprofrs.exe"));
        command.args(arguments);
        command
    }

    /// The command line of a JVM without the agent. `arguments` are split at spaces.
    pub fn java_words(&self, group: &str, arguments: &str) -> Vec<String> {
        let classes = self.compiler.compile(&workspace().join("jvm-tests/programs").join(group));
        let start =
            [on_drive(&tools_dir().join("windows/jdk/bin/java.exe")), "-cp".into(), on_drive(&classes)];
        start
            .into_iter()
            .chain(JVM_FLAGS.into_iter().chain(arguments.split(' ')).map(str::to_owned))
            .collect()
    }

    pub fn java_with(&self, agent_argument: &str, group: &str, arguments: &str) -> Command {
        let words = self.java_words(group, arguments);
        let mut command = self.program(&words[0]);
        command.arg(agent_argument).args(&words[1..]);
        command
    }

    pub fn java(&self, options: &str, group: &str, arguments: &str) -> Command {
        self.java_with(
            &format!("-agentpath:{}={options}", on_drive(&self.built("hprofrs.dll"))),
            group,
            arguments,
        )
    }

    #[track_caller]
    pub fn run(&self, options: &str, group: &str, arguments: &str) -> Finished {
        finish(&mut self.java(options, group, arguments)).succeeded()
    }

    /// See `press.c`.
    pub fn press(&self, key: &str, pids: &[String]) -> Finished {
        let (folder, source) = (Scene::default(), workspace().join("jvm-tests/programs/windows/press.c"));
        let press = folder.path("press.exe");
        finish(Command::new("x86_64-w64-mingw32-gcc").arg("-o").arg(&press).arg(source)).succeeded();
        finish(self.program(press).arg(key).args(pids)).succeeded()
    }
}

/// A command that runs `Serve`.
pub struct Server {
    pub running: Running,
    /// The JVM's and its parent's, as Windows knows them.
    pub pids: Vec<String>,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut running = Running::start(command);
        running.wait_for_output(" done");
        let stdout = running.stdout();
        let words = stdout.split_whitespace().skip_while(|&word| word != "pids");
        Self { pids: words.skip(1).take(2).map(str::to_owned).collect(), running }
    }

    #[track_caller]
    pub fn order(&mut self, line: &str) {
        let done = |running: &Running| running.stdout().matches("done").count();
        let before = done(&self.running);
        self.running.send_line(line);
        self.running.wait_until(line, |running| done(running) > before);
    }
}
