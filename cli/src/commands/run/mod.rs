//! Runs a command with the agent in a variable such as `JAVA_TOOL_OPTIONS`, which every JVM below it inherits.

mod recording;
mod results;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use hprofrs_launcher::{Archive, is_java, jvm_options};

use self::recording::Recording;
use self::results::Destination;
use crate::agent_options::AgentOptions;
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
    let options = AgentOptions::new(&args.agent, "`run` collects the files: use -o FILE or -o DIR/")?;
    let destination = Destination::new(args.output.as_deref())?;
    let mut recording = Recording::prepare(&destination, &options)?;
    let mut command = Command::new(os::program(&args.command[0]));
    command.args(&args.command[1..]);
    let objection = objection_to_agent(&command);
    if let Some(objection) = &objection {
        terminal::warn(objection);
    } else {
        let carrier = recording.carrier();
        command.env(carrier.name, carrier.value);
        #[cfg(unix)]
        preload(&mut command);
    }
    let code = match os::run_in_our_place(&mut command) {
        Ok(code) => code,
        Err(error) => {
            terminal::error(format_args!("cannot run {}: {error}", args.command[0].display()));
            return Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE });
        }
    };
    if objection.is_some() {
        return Ok(code);
    }
    let delivered = recording.stop().and_then(|files| destination.deliver(&files));
    let Err(error) = delivered else { return Ok(code) };
    terminal::error(format_args!("{error:#}"));
    recording.keep();
    Ok(if code == 0 { terminal::FAILURE.into() } else { code })
}

/// If the command is itself a JVM that would not start with the agent.
fn objection_to_agent(command: &Command) -> Option<String> {
    let program = Some(Path::new(command.get_program())).filter(|program| is_java(program))?;
    let options = jvm_options(program, command.get_args().map(OsString::from));
    Archive::asked_by(&options)?.against_agents()
}

/// Lets each such JVM below the command drop the agent. The user's own libraries stay first.
#[cfg(unix)]
fn preload(command: &mut Command) {
    const PRELOAD: &str = "LD_PRELOAD";
    const ASAN_OPTIONS: &str = "ASAN_OPTIONS";
    match crate::library::install_preload() {
        Ok(library) => {
            let own = std::env::var_os(PRELOAD).filter(|own| !own.is_empty());
            let libraries = Vec::from_iter(own.into_iter().chain([library.into_os_string()]));
            command.env(PRELOAD, libraries.join(":".as_ref()));
            // As in the library, whose default gives way to that of a program that has its own.
            let mut options = OsString::from("verify_asan_link_order=0:");
            options.extend(std::env::var_os(ASAN_OPTIONS));
            command.env(ASAN_OPTIONS, options);
        }
        Err(error) => {
            terminal::warn(format_args!("a JVM that writes a class data archive will not start: {error:#}"))
        }
    }
}
