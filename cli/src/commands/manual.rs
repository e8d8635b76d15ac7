use std::process::ExitCode;

use clap::{Arg, Command};
use roff::{Roff, bold, italic, roman};

use crate::terminal;

const EXIT_CODES: [(&str, &str); 4] = [
    ("0", "Success, perhaps with warnings."),
    ("1", "diff went over its limit, or check found damage."),
    ("2", "Bad usage, or nothing could be read."),
    ("3", "diff cannot tell whether it went over its limit."),
];

/// Print the manual page, in the format of man
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hprofrs manual | man -l -
  hprofrs manual > ~/.local/share/man/man1/hprofrs.1")]
pub struct Args {}

pub fn run(_: Args, program: Command) -> anyhow::Result<ExitCode> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let about = program.get_about().map(ToString::to_string).unwrap_or_default();
    let mut page = Roff::new();
    page.control("TH", ["HPROFRS", "1", "\"\"", concat!("hprofrs ", env!("CARGO_PKG_VERSION"))]);
    page.control("SH", ["NAME"]).text([roman(format!("hprofrs - {about}"))]);
    page.control("SH", ["SYNOPSIS"]).text([bold("hprofrs "), italic("COMMAND"), roman(" ...")]);
    page.control("SH", ["COMMANDS"]);
    program.get_subcommands_mut().for_each(|command| describe(command, &mut page));
    verbatim(hprofrs_options::HELP, page.control("SH", ["THE AGENT"]));
    page.control("SH", ["EXIT STATUS"]).text([roman("run exits as its command does. Otherwise:")]);
    for (code, meaning) in EXIT_CODES {
        page.control("TP", []).text([bold(code)]).text([roman(meaning)]);
    }
    page.control("SH", ["SEE ALSO"]);
    page.text([roman("The whole manual is in "), italic("share/doc/hprofrs"), roman(" of a release.")]);
    terminal::print(|out| page.to_writer(out))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(command: &mut Command, page: &mut Roff) {
    page.control("SS", [&*format!("hprofrs {}", command.get_name())]);
    page.text([bold(command.render_usage().to_string().trim_start_matches("Usage: "))]);
    if let Some(about) = command.get_long_about().or(command.get_about()) {
        page.control("PP", []).text([roman(about.to_string())]);
    }
    for argument in command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help") {
        let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
        page.control("TP", []).text([bold(format!("{short}{argument}"))]).text([roman(meaning(argument))]);
    }
    if let Some(examples) = command.get_after_help() {
        verbatim(&examples.to_string(), page.control("PP", []));
    }
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help()).map(ToString::to_string);
    let choices: Vec<_> = argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
    let choices = (!choices.is_empty()).then(|| format!("[one of: {}]", choices.join(", ")));
    let default = argument.get_default_values().first().filter(|_| argument.get_action().takes_values());
    let default = default.map(|value| format!("[default: {}]", value.display()));
    [help, choices, default].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn verbatim(text: &str, page: &mut Roff) {
    page.control("nf", []).text([roman(text.trim_end())]).control("fi", []);
}
