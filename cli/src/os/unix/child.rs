//! Stands in for the command: signals go to it, and its exit code comes back.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, mem, ptr};

use libc::{SI_KERNEL, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::flag;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// `Command` searches as a shell does.
pub fn program(name: &OsStr) -> OsString {
    name.to_owned()
}

/// Gives the exit code as a shell would: 128 plus the number of a fatal signal.
pub fn run_in_our_place(command: &mut Command) -> io::Result<i32> {
    // A JVM handles SIGQUIT even where a shell's `&` has it ignored. Any other that is ignored, as under
    // nohup, must stay so for the command, and a handler here would undo that.
    let heeded = Vec::from_iter(PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(heeded.iter().chain(&[SIGQUIT, SIGCHLD]))?;
    // The handlers stay for good, and what follows the command may take long.
    let has_ended = Arc::new(AtomicBool::new(false));
    for signal in heeded.into_iter().filter(|signal| matches!(*signal, SIGHUP | SIGINT | SIGTERM)) {
        flag::register_conditional_default(signal, has_ended.clone())?;
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            has_ended.store(true, SeqCst);
            return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
        }
        for received in signals.wait() {
            // The terminal sends its keys to the whole process group, so the command has had them.
            let from_keyboard =
                received.si_code == SI_KERNEL && matches!(received.si_signo, SIGINT | SIGQUIT);
            let signal = Signal::from_named_raw(received.si_signo).filter(|&signal| signal != Signal::CHILD);
            if let Some(signal) = signal.filter(|_| !from_keyboard) {
                // The child is not reaped yet, so the id is still its own. It may be beyond signals already.
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
