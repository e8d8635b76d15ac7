//! Runs a command with the agent in `JAVA_TOOL_OPTIONS`, which every JVM below it inherits.

mod recording;
mod results;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;

use self::recording::{Recording, TOOL_OPTIONS};
use self::results::Destination;
use crate::{os, terminal};

/// The exit codes of a shell.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Profile every JVM that a command starts, and print the report on stderr
#[derive(clap::Args)]
#[command(after_help = "\
The exit code is the command's.

Examples:
  hprofrs run -- java -jar app.jar
  hprofrs run -o tests.hprof -- mvn test
  hprofrs run -o profiles/ --agent cpu=samples,heap=sites -- ./start.sh")]
pub struct Args {
    /// Keep the profile: merged in FILE, or a file for each JVM in DIR/
    #[arg(short, long, value_name = "FILE|DIR/")]
    output: Option<PathBuf>,
    /// The agent's options, between commas; may repeat [default: cpu=samples]
    #[arg(long, value_name = "OPTIONS")]
    agent: Vec<String>,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let code = profile(args)?;
    // On Windows a code can be wider than `ExitCode` takes.
    Ok(u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from))
}

fn profile(args: Args) -> Result<i32> {
    let options = recording::check_options(&args.agent)?;
    let destination = Destination::new(args.output.as_deref())?;
    let mut recording = Recording::prepare(&destination, options)?;
    let mut command = Command::new(os::program(&args.command[0]));
    command.args(&args.command[1..]).env(TOOL_OPTIONS, recording.tool_options());
    let code = match os::run_in_our_place(&mut command) {
        Ok(code) => code,
        Err(error) => {
            terminal::error(format_args!("cannot run {}: {error}", args.command[0].display()));
            return Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE });
        }
    };
    let delivered = recording.stop().and_then(|files| destination.deliver(&files));
    let Err(error) = delivered else { return Ok(code) };
    terminal::error(format_args!("{error:#}"));
    terminal::note(format_args!("what the agent wrote is in {}", recording.keep().display()));
    Ok(if code == 0 { crate::FAILURE.into() } else { code })
}
