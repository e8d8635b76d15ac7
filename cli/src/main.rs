//! The `hprofrs` command.

mod agent_options;
mod commands;
mod library;
mod load;
mod memory;
mod os;
mod output;
mod own;
mod report;
mod selectors;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[derive(Parser)]
#[command(
    version,
    about,
    max_term_width = 120,
    after_help = "\
Examples:
  hprofrs run -o app.hprof -- java -jar app.jar
  hprofrs attach 4242 -d 30
  hprofrs report app.hprof
  hprofrs diff before.hprof after.hprof
  hprofrs diff --runs --fail-above 5 baseline/ candidate/
  yarn logs -applicationId APP | hprofrs view - -o job.html

`hprofrs help COMMAND` has more."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run(Cli::command).unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        terminal::FAILURE.into()
    })
}
