use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Context;
use console::style;
use hprofrs_analysis::State;
use hprofrs_model::Set;
use hprofrs_reader::{Format, Parsed, Problem, Scanner, Severity};

use crate::load::running;
use crate::terminal::{self, escape};

/// Tell whether profiles are whole, and where they are not
///
/// Exits with 0 if all are whole, 1 if anything is damaged, and 2 if nothing can be read.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hprofrs check app.hprof
  yarn logs -applicationId APP | hprofrs check -")]
pub struct Args {
    /// hprof files, YARN logs, folders of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (mut is_damaged, began) = (false, SystemTime::now());
    let survey = Scanner::default().scan(&args.inputs, |found| {
        let origin = found.origin.clone();
        let mut parsed = hprofrs_heap::verify(found).with_context(|| format!("cannot check {origin}"))?;
        if parsed.is_refused {
            return Ok(());
        }
        is_damaged |= parsed.problems.iter().any(Problem::is_damage);
        running::mark(&mut parsed, began);
        print_profile(&parsed)
    })?;
    for (origin, problem) in &survey.problems {
        match problem.severity {
            Severity::Damage => {
                is_damaged = true;
                print_verdict(origin, true, "", [problem.to_string()])?;
            }
            Severity::Unreadable => terminal::error(format_args!("{origin}: {problem}")),
            Severity::Notice => terminal::warn(format_args!("{origin}: {problem}")),
        }
    }
    survey.containers_remark().into_iter().for_each(terminal::note);
    Ok(ExitCode::from(match survey.profiles {
        _ if is_damaged => 1,
        0 => 2,
        _ => u8::from(survey.severity() == Some(Severity::Unreadable)),
    }))
}

fn print_profile(parsed: &Parsed) -> anyhow::Result<()> {
    let format = match parsed.format {
        Format::Binary { id_size } => format!("binary with {id_size}-byte ids"),
        Format::Other(kind) => kind.name().to_owned(),
        Format::Text => "text".to_owned(),
        Format::Phd => "OpenJ9's portable format".to_owned(),
    };
    let summary = format!("; {format}, {} bytes, holds {}", parsed.length, parsed.contents);
    let problems = parsed.problems.iter().map(|problem| match problem.severity {
        Severity::Notice => format!("note: {problem}"),
        _ => problem.to_string(),
    });
    let states = parsed.profile.runs.iter().map(|run| match State::of(run) {
        // Whether a container runs is told only after its log.
        State::Killed if parsed.origin.log.is_some() => State::KilledOrRunning,
        state => state,
    });
    let states: Set<State> = states.filter(|&state| state != State::Finished).collect();
    let unfinished = states.into_iter().map(|state| format!("note: the JVM {}", state.meaning()));
    let is_damaged = parsed.problems.iter().any(Problem::is_damage);
    print_verdict(&parsed.origin, is_damaged, &summary, problems.chain(unfinished))
}

fn print_verdict(
    origin: impl Display,
    is_damaged: bool,
    summary: &str,
    details: impl IntoIterator<Item = String>,
) -> anyhow::Result<()> {
    let verdict = if is_damaged { style("damaged").red().bold() } else { style("whole").green() };
    terminal::print(|out| {
        writeln!(out, "{}: {verdict}{summary}", escape(&origin.to_string()))?;
        details.into_iter().try_for_each(|detail| writeln!(out, "  {}", escape(&detail)))
    })
}
