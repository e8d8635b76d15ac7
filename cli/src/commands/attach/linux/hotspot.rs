//! HotSpot's attach protocol: a marker file and SIGQUIT make it listen on a Unix socket.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::Signal;

use super::answer::Answer;
use super::folder::Folder;
use super::jvm::Jvm;
use super::perf_data::PerfData;
use super::view::View;
use super::waiting::{Interrupts, LONGEST_PAUSE, PATIENCE};

/// The JVM drops a request with a longer argument, and says nothing.
const LONGEST_ARGUMENT: usize = 1024;
/// Stands in for the counters where a JVM shares none.
const TIME_TO_START: Duration = Duration::from_secs(1);

pub struct Connection(UnixStream);

impl Connection {
    pub fn open(jvm: &Jvm, view: &View, interrupts: &Interrupts) -> Result<Self> {
        let (pid, began) = (jvm.process.pid, Instant::now());
        let is_ready = || is_ready(jvm, view, began.elapsed());
        let ready = interrupts.wait(PATIENCE, || is_ready().map(|is| is.then_some(())).transpose());
        ready.or_else(|| {
            anyhow!("process {pid} has a JVM that is not ready for attach, so it was sent no signal")
        })??;
        let socket = match connect(jvm, view) {
            Some(socket) => socket,
            None => summon_listener(jvm, view, interrupts)?,
        };
        socket.set_read_timeout(Some(LONGEST_PAUSE))?;
        Ok(Self(socket))
    }

    pub fn load(mut self, library: &Path, options: &str, interrupts: &Interrupts) -> Result<Answer> {
        ensure!(
            options.len() <= LONGEST_ARGUMENT,
            "HotSpot takes {LONGEST_ARGUMENT} bytes of options, and with our paths these have {}",
            options.len()
        );
        // The protocol's version, the command, the library, "its path is absolute", and the options.
        self.0.write_all(format!("1\0load\0{}\0true\0{options}\0", library.display()).as_bytes())?;
        // JDK 8 can take minutes to make the ids of a great many methods.
        Ok(parse_answer(&interrupts.read_message(&mut self.0, 30 * PATIENCE)?))
    }
}

/// Whether the JVM has finished starting. An error if it will never listen.
fn is_ready(jvm: &Jvm, view: &View, waited: Duration) -> Result<bool> {
    ensure!(!jvm.process.has_ended(), "process {} has ended", jvm.process.pid);
    if let Some(flag) = jvm.flag_against_attach() {
        return Err(jvm.attach_disabled(flag));
    }
    match PerfData::of(jvm, view) {
        Some(counters) if counters.has_attach_disabled() => {
            Err(jvm.attach_disabled("-XX:+DisableAttachMechanism"))
        }
        Some(counters) => Ok(counters.has_started()),
        None if ["Signal Dispatcher", "Attach Listener"].iter().any(|name| jvm.process.has_thread(name)) => {
            Ok(jvm.process.age().is_some_and(|age| age > TIME_TO_START))
        }
        // Early updates of HotSpot 8 name no thread (JDK-7102541). They open this file as they start.
        None => {
            Ok(waited > TIME_TO_START && jvm.mapped_files.iter().any(|path| path.ends_with("/lib/rt.jar")))
        }
    }
}

/// Only the JVM itself will do: the name may be left from an earlier process, or be another's bait.
fn connect(jvm: &Jvm, view: &View) -> Option<UnixStream> {
    let path = view.path(format!("/tmp/.java_pid{}", jvm.inner_pid));
    fs::symlink_metadata(&path)
        .ok()
        .filter(|found| found.file_type().is_socket() && found.uid() == jvm.user)?;
    // A blocking call would never return from a listener whose queue is full.
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
    net::connect(&socket, &SocketAddrUnix::new(path).ok()?).ok()?;
    let socket = UnixStream::from(socket);
    socket.set_nonblocking(false).ok()?;
    (socket_peercred(&socket).ok()?.pid.as_raw_pid() == jvm.process.pid).then_some(socket)
}

fn summon_listener(jvm: &Jvm, view: &View, interrupts: &Interrupts) -> Result<UnixStream> {
    let (pid, inner_pid) = (jvm.process.pid, jvm.inner_pid);
    // Under -Xrs, SIGQUIT would end the process, or run a handler of the program's own.
    let takes_signal = jvm.process.status()?.catches(Signal::QUIT)
        && !jvm.leaves_signals_alone()
        && !PerfData::of(jvm, view).is_some_and(|counters| counters.leaves_signals_alone());
    if !takes_signal {
        let socket = interrupts.wait(TIME_TO_START, || connect(jvm, view));
        return socket.or_else(|| {
            anyhow!(
                "JVM {pid} does not handle SIGQUIT, as under -Xrs, so it was sent no signal; and its socket \
                 /tmp/.java_pid{inner_pid} is gone"
            )
        });
    }
    let had_listener = jvm.process.has_thread("Attach Listener");
    let (temporary, marker) = (Folder::open(&view.path("/tmp")), format!(".attach_pid{inner_pid}"));
    let needs_tmp = || format!("JVM {pid} cannot write to its /tmp, where HotSpot puts its attach socket");
    let temporary = temporary.with_context(needs_tmp)?;
    match temporary.make_file(&marker) {
        Ok(_) => {}
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).with_context(needs_tmp),
        // An earlier attach left it.
        Err(_)
            if temporary.file(&marker).and_then(|it| it.metadata()).is_ok_and(|it| it.uid() == jvm.user) => {}
        Err(_) => bail!("/tmp/{marker} is another user's, so JVM {pid} would ignore it: remove it"),
    }
    let listening = jvm.process.signal(Signal::QUIT).map(|()| {
        interrupts.wait(PATIENCE, || connect(jvm, view).map(Some).or(jvm.process.has_ended().then_some(None)))
    });
    temporary.remove(&marker);
    let socket = listening.with_context(|| format!("cannot signal JVM {pid}"))?.or_else(|| {
        let cause = if had_listener {
            format!("its socket /tmp/.java_pid{inner_pid} was removed, and older JDKs make it only once")
        } else {
            "it may hang, be frozen, or have attach disabled in a file of options".to_owned()
        };
        anyhow!("JVM {pid} has not answered in {} s: {cause}", PATIENCE.as_secs())
    })?;
    socket.with_context(|| format!("process {pid} has ended"))
}

/// The first line is the command's status. JDK 8 follows it with the agent's bare code.
fn parse_answer(answer: &str) -> Answer {
    let (status, rest) = answer.split_once('\n').unwrap_or((answer, ""));
    let code = rest.lines().find_map(|line| line.trim_start_matches("return code: ").parse().ok());
    match code {
        Some(code) if status == "0" => Answer::Returned(code),
        _ => Answer::NotLoaded(rest.to_owned()),
    }
}
