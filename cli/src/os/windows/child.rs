//! Stands in for the command: the console's keys are left to it, and its exit code comes back.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::Command;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

/// Finds `mvn.cmd` for `mvn`, as a shell would. By itself `Command` tries only `.exe`.
pub fn program(name: &OsStr) -> OsString {
    which::which(name).map_or_else(|_| name.to_owned(), OsString::from)
}

/// Gives all 32 bits of the exit code.
pub fn run_in_our_place(command: &mut Command) -> io::Result<i32> {
    // SAFETY: the handler has the right signature, and touches nothing.
    let handle_keys =
        |is_on: bool| unsafe { SetConsoleCtrlHandler(Some(leave_to_the_command), is_on.into()) };
    handle_keys(true);
    let status = command.status();
    handle_keys(false);
    Ok(status?.code().unwrap_or(1))
}

/// The console sends its keys to every process that it has, so the command has had them.
extern "system" fn leave_to_the_command(event: u32) -> i32 {
    matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
}
