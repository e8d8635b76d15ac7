//! Tells from the outside whether a process is a JVM, of which kind, and how it was started.

use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::geteuid;

use super::process::Process;
use super::waiting::{Interrupts, PATIENCE};

/// A launcher this young may not have loaded its JVM yet.
const TIME_TO_LAUNCH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    HotSpot,
    OpenJ9,
}

pub struct Jvm {
    pub process: Process,
    pub kind: Kind,
    pub user: u32,
    pub group: u32,
    /// The id by which it knows itself, which differs in a container.
    pub inner_pid: u32,
    pub mapped_files: Vec<String>,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Jvm {
    /// A JVM that we may attach to, or else the reason why not.
    pub fn find(pid: i32, interrupts: &Interrupts) -> Result<Self> {
        let missing = || format!("there is no process {pid}: `hprofrs attach` lists your JVMs");
        let status =
            Process::open(pid).and_then(|process| process.status()).map_err(|_| anyhow!(missing()))?;
        if let Some(whole) = status.process_id().filter(|&whole| whole != pid as u32) {
            bail!("{pid} is a thread of process {whole}: attach to that");
        }
        let us = geteuid();
        if let Some(user) = status.user().filter(|&user| !us.is_root() && user != us.as_raw()) {
            bail!(
                "process {pid} belongs to another user, {}: attach as that user, or as root",
                user_name(user)
            );
        }
        let found = interrupts.wait(PATIENCE, || {
            let found = Self::inspect(pid);
            let is_young = || Process::open(pid).ok().and_then(|it| it.age()).is_some_and(|age| age < TIME_TO_LAUNCH);
            // Both kinds start by loading a libjvm.so, so the kind is certain only once threads run.
            let is_settled = matches!(&found, Ok(Some(jvm)) if jvm.kind == Kind::OpenJ9 || jvm.process.has_thread("VM Thread"));
            (is_settled || found.is_err() || !is_young()).then_some(found)
        });
        let jvm = match found.or_else(|| anyhow!(missing()))? {
            Ok(Some(jvm)) => jvm,
            Ok(None) if Process::open(pid).map_or(true, |process| process.has_ended()) => {
                bail!("process {pid} has ended")
            }
            Ok(None) => bail!("process {pid} ({}) is not a JVM: `hprofrs attach` lists yours", status.name()),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => bail!(
                "may not look into process {pid}, which has another group or more privileges than we have: \
                 attach as root, which in a container also needs CAP_SYS_PTRACE"
            ),
            Err(error) => return Err(error).with_context(|| format!("cannot look into process {pid}")),
        };
        ensure!(
            !jvm.process.is_stopped(),
            "JVM {pid} is stopped, by a signal or a debugger: resume it first, as with `kill -CONT {pid}`"
        );
        Ok(jvm)
    }

    /// `None` for a process that is no JVM.
    pub fn inspect(pid: i32) -> io::Result<Option<Self>> {
        let process = Process::open(pid)?;
        let (status, mapped) = (process.status()?, process.mapped_files()?);
        let runs =
            |library| mapped.iter().any(|(path, is_code)| *is_code && file_name(path).starts_with(library));
        let kind = match (runs("libj9vm"), runs("libjvm.so")) {
            (true, _) => Kind::OpenJ9,
            (false, true) => Kind::HotSpot,
            (false, false) => return Ok(None),
        };
        let ids = status.user().zip(status.group()).zip(status.inner_id());
        let ((user, group), inner_pid) = ids.ok_or(ErrorKind::InvalidData)?;
        let (arguments, environment) = (process.arguments(), process.environment());
        let mapped_files = mapped.into_iter().map(|(path, _)| path).collect();
        Ok(Some(Self { process, kind, user, group, inner_pid, mapped_files, arguments, environment }))
    }

    pub fn variable(&self, wanted: &str) -> Option<&str> {
        self.environment.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// The main class, module or jar. Its arguments may hold secrets, and are left out.
    pub fn program(&self) -> &str {
        split_command_line(&self.arguments).1
    }

    /// In the order in which they take effect. Those in a file of options are not seen.
    fn flags(&self) -> impl Iterator<Item = &str> {
        let words = |name| self.variable(name).unwrap_or_default().split_whitespace();
        let early = ["JAVA_TOOL_OPTIONS", "IBM_JAVA_OPTIONS", "OPENJ9_JAVA_OPTIONS", "JDK_JAVA_OPTIONS"];
        let given = split_command_line(&self.arguments).0.iter().map(String::as_str);
        early.into_iter().flat_map(words).chain(given).chain(words("_JAVA_OPTIONS"))
    }

    /// The last setting of a `-XX:+NAME` flag.
    fn switch(&self, name: &str) -> Option<bool> {
        let signs = self.flags().filter_map(|flag| flag.strip_prefix("-XX:")?.strip_suffix(name));
        signs.filter(|sign| matches!(*sign, "+" | "-")).last().map(|sign| sign == "+")
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.flags().filter_map(|flag| flag.strip_prefix("-D")?.strip_prefix(name)?.strip_prefix('=')).last()
    }

    pub fn refuses_dynamic_agents(&self) -> bool {
        self.switch("EnableDynamicAgentLoading") == Some(false)
    }

    /// The flag that turns attach off, if it was given.
    pub fn flag_against_attach(&self) -> Option<&'static str> {
        match self.kind {
            Kind::HotSpot => self.switch("DisableAttachMechanism")?.then_some("-XX:+DisableAttachMechanism"),
            Kind::OpenJ9 => (self.property("com.ibm.tools.attach.enable")?.eq_ignore_ascii_case("no"))
                .then_some("-Dcom.ibm.tools.attach.enable=no"),
        }
    }

    pub fn leaves_signals_alone(&self) -> bool {
        self.flags().any(|flag| flag == "-Xrs") || self.switch("ReduceSignalUsage") == Some(true)
    }

    pub fn attach_disabled(&self, flag: &str) -> anyhow::Error {
        anyhow!("JVM {} has attach disabled: start it without {flag}, or with the agent", self.process.pid)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The launcher's own arguments, and what it runs. Another program that holds a JVM stands for itself.
fn split_command_line(command: &[String]) -> (&[String], &str) {
    let Some((launcher, arguments)) = command.split_first() else { return (&[], "?") };
    let launcher = file_name(launcher);
    let mut index = 0;
    while let Some(argument) = arguments.get(index).filter(|_| launcher == "java") {
        if let Some(module) = argument.strip_prefix("--module=") {
            return (&arguments[..index], module);
        }
        if !argument.starts_with(['-', '@']) {
            return (&arguments[..index], argument);
        }
        index += if hprofrs_launcher::WITH_VALUE.contains(&argument.as_str()) { 2 } else { 1 };
    }
    (arguments, launcher)
}

pub fn user_name(user: u32) -> String {
    let (accounts, id) = (std::fs::read_to_string("/etc/passwd").unwrap_or_default(), user.to_string());
    let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(&id));
    account.and_then(|line| line.split(':').next()).unwrap_or(&id).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_told_from_the_flags_and_from_its_own_arguments() {
        for (command, flags, program) in [
            ("/jdk/bin/java -Xmx1g -cp a:b a.Main --password x -Xrs", 3, "a.Main"),
            ("java @flags -jar app.jar secret", 2, "app.jar"),
            ("java --add-opens a/b=c -m app/a.Main", 3, "app/a.Main"),
            ("java --module=app/a.Main secret", 0, "app/a.Main"),
            ("java -cp", 1, "java"),
            ("/usr/bin/jsvc -user x -Xrs", 3, "jsvc"),
        ] {
            let words: Vec<String> = command.split(' ').map(str::to_owned).collect();
            let found = split_command_line(&words);
            assert_eq!((found.0.len(), found.1), (flags, program), "{command}");
        }
    }
}
