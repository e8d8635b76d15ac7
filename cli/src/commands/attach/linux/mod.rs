//! The steps of an attach. All that touches the JVM's files runs inside [`View::enter`].

mod answer;
mod folder;
mod hotspot;
mod jvm;
mod listing;
mod openj9;
mod perf_data;
mod periods;
mod process;
mod request;
mod results;
mod scratch;
mod view;
mod waiting;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hprofrs_options::protocol::{BUSY, OWN_THREAD_PREFIX, RESOLVER_THREAD};

use self::answer::Answer;
use self::jvm::{Jvm, Kind};
use self::listing::list;
use self::periods::Periods;
use self::request::Request;
use self::scratch::{Keep, Scratch};
use self::view::View;
use self::waiting::{Interrupts, Waited};
use super::Args;
use crate::output::Output;
use crate::terminal::{self, units};

/// An agent lets go within a second, unless its JVM is suspended or is dumping a large heap.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const TIME_TO_DUMP: Duration = Duration::from_secs(3600);
/// Between two looks at a JVM that rotates, each of which reads the names of all its threads.
const ROTATION_POLL: Duration = Duration::from_millis(500);

pub fn run(args: Args) -> Result<ExitCode> {
    args.pid.map_or_else(list, |pid| profile(pid, &args)).map(|()| ExitCode::SUCCESS)
}

enum Connection {
    HotSpot(hotspot::Connection),
    OpenJ9(openj9::Connection),
}

fn profile(pid: i32, args: &Args) -> Result<()> {
    let request = Request::new(pid, args)?;
    let output = request.output.as_deref().map(|path| Output::new(path, &[])).transpose()?;
    ensure!(
        !output.as_ref().is_some_and(Output::is_stdout),
        "standard output is for the report: name a file with -o"
    );
    let interrupts = Interrupts::catch().context("cannot catch Ctrl-C")?;
    let jvm = Jvm::find(pid, &interrupts)?;
    let mut periods = Periods::new(request.output.as_deref().unwrap_or("".as_ref()), request.options.keep);
    let (scratch, profiles) = periods.keep_during(|keep| {
        View::enter(&jvm, |view| {
            let mut scratch = Scratch::prepare(&jvm, view, args.scratch.as_deref(), request.file_name())?;
            let is_guest = request.options.only_dumps_heap() && has_agent(&jvm);
            start(&jvm, view, &scratch, &request, &interrupts).inspect_err(|_| scratch.remove())?;
            if record(&jvm, &mut scratch, &request, &interrupts, keep) && !is_guest {
                // After closing its file, the agent may still be giving rewritten classes their own code back.
                interrupts.wait(TIME_TO_FINISH, || (!has_agent(&jvm)).then_some(()));
            }
            let found = scratch.profiles();
            let found =
                found.with_context(|| format!("cannot read the profile in {}", scratch.shown().display()))?;
            Ok((scratch, found))
        })
    })?;
    interrupts.stop_catching();
    let delivered = if request.options.writes_profile() {
        let output = request.output.as_deref().zip(output.as_ref());
        let delivered = results::deliver(&profiles, periods.kept.make_contiguous(), output);
        if let Some(first) = periods.kept.front() {
            terminal::note(format_args!("earlier periods are beside it, from {} on", first.display()));
        }
        periods.failure.map_or(delivered, Err)
    } else {
        terminal::note("the symbol files stay where the JVM wrote them");
        Ok(())
    };
    match delivered {
        Ok(()) => view::as_user_of(&jvm, || scratch.remove()),
        Err(error) => Err(anyhow!(
            "{error:#}; what the agent wrote is kept for a week in {}",
            scratch.shown().display()
        )),
    }
}

fn start(
    jvm: &Jvm,
    view: &View,
    scratch: &Scratch,
    request: &Request,
    interrupts: &Interrupts,
) -> Result<()> {
    let (pid, library) = (jvm.process.pid, scratch.library());
    let options = request.agent_options(&scratch.profile_path(), &scratch.owner_path());
    let connection = match jvm.kind {
        Kind::HotSpot => Connection::HotSpot(hotspot::Connection::open(jvm, view, interrupts)?),
        Kind::OpenJ9 => Connection::OpenJ9(openj9::Connection::open(jvm, view, interrupts)?),
    };
    let answer = match connection {
        Connection::HotSpot(connection) => connection.load(library, &options, interrupts),
        Connection::OpenJ9(connection) => connection.load(library, &options, interrupts),
    };
    match answer.with_context(|| format!("cannot load the agent into JVM {pid}"))? {
        Answer::Returned(0) => Ok(()),
        Answer::Returned(BUSY) => {
            bail!(
                "JVM {pid} is being profiled already: try again when that profile has ended. \
                 Only `--agent heap=dump` without -d works meanwhile"
            )
        }
        Answer::Returned(code) => match scratch.refusal() {
            Some(reason) => bail!("the agent refused, and JVM {pid} runs on as before: {reason}"),
            None if jvm.refuses_dynamic_agents() => Err(dynamic_agents_disabled(pid)),
            None => bail!("the agent failed with code {code}; the stderr of JVM {pid} may say why"),
        },
        Answer::NotLoaded(words) if words.contains("DynamicAgentLoading") || jvm.refuses_dynamic_agents() => {
            Err(dynamic_agents_disabled(pid))
        }
        Answer::NotLoaded(words) => Err(not_loaded(pid, library, &words)),
    }
}

fn dynamic_agents_disabled(pid: i32) -> anyhow::Error {
    anyhow!(
        "JVM {pid} has dynamic agent loading disabled: start it with -XX:+EnableDynamicAgentLoading, \
         or with the agent"
    )
}

fn not_loaded(pid: i32, library: &Path, words: &str) -> anyhow::Error {
    let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let reason = if words.is_empty() { "it gave no reason" } else { &words };
    anyhow!(
        "JVM {pid} could not load {} ({reason}): it may be built for another CPU or C library, or a \
         security policy may forbid code in that folder; --scratch names another",
        library.display()
    )
}

fn has_agent(jvm: &Jvm) -> bool {
    jvm.process.has_thread(&[OWN_THREAD_PREFIX, RESOLVER_THREAD].concat())
}

/// Waits for the end of the profile. Gives whether it was finished, in a JVM that goes on.
fn record(
    jvm: &Jvm,
    scratch: &mut Scratch,
    request: &Request,
    interrupts: &Interrupts,
    keep: &mut Keep<'_>,
) -> bool {
    let (pid, options) = (jvm.process.pid, &request.options);
    let mut next_look = Instant::now();
    let mut is_finished = |scratch: &Scratch| {
        if options.rotate.is_none() {
            return !scratch.is_being_written();
        }
        // No file is locked between two periods, and to try a lock could keep the agent from taking it.
        Instant::now() >= next_look && {
            next_look = Instant::now() + ROTATION_POLL;
            scratch.hand_over_periods(keep);
            // At first the agent's thread may not have its name yet.
            !(has_agent(jvm) || scratch.is_being_written())
        }
    };
    if request.duration != Some(Duration::ZERO) {
        let time = request.duration.map_or("until Ctrl-C".into(), |duration| {
            format!("for {}; Ctrl-C finishes early", units::millis(duration.as_secs_f64() * 1e3))
        });
        terminal::note(format_args!("profiling JVM {pid} ({}) {time}", jvm.program()));
        let mut is_over = || jvm.process.has_ended() || options.writes_profile() && is_finished(scratch);
        // The agent keeps the time. This limit is for a mode without a file, and for a JVM that stands still.
        interrupts.wait(request.time_limit(), || is_over().then_some(()));
    }
    scratch.release_agent();
    let patience = if options.heap_dump { TIME_TO_DUMP } else { TIME_TO_FINISH };
    let finished = interrupts.wait(patience, || {
        let is_finished = is_finished(scratch);
        (is_finished || jvm.process.is_stopped()).then_some(is_finished)
    });
    scratch.hand_over_periods(keep);
    if !matches!(finished, Waited::Done(true)) {
        terminal::warn(format_args!("JVM {pid} has not finished its profile, which is taken as it is now"));
        return false;
    }
    let has_ended = jvm.process.has_ended();
    if has_ended {
        terminal::note(format_args!("JVM {pid} has ended"));
    }
    !has_ended
}
