use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::own::Own;
use crate::report::{BRIEF_ROWS, Report};
use crate::selectors::Selectors;
use crate::{load, terminal};

const FULL_ROWS: usize = 20;

/// Print the top methods, allocation sites and locks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hprofrs report app.hprof
  hprofrs report app.hprof --since 30s --thread main --tree
  hprofrs report app.hprof --json | jq '.cpu.methods[0]'
  yarn logs -applicationId APP | hprofrs report -")]
pub struct Args {
    /// Profiles, folders, YARN logs, or - for standard input; several are added up
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Print every table: also total times, the hottest lines, and each stage by itself
    #[arg(long)]
    all: bool,
    /// Rows in each table [default: 10, 20 with --all, and all with --json]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Add the call tree, down to calls with this share of the total [default: 1]
    #[arg(long, value_name = "PERCENT", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = percentage)]
    tree: Option<f64>,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let selection = args.selectors.selection();
    let aggregate = load::read(&args.inputs, &selection)?.into_aggregate_even_if_empty()?;
    let usual_rows = match (args.json, args.all) {
        (true, _) => usize::MAX,
        (_, true) => FULL_ROWS,
        _ => BRIEF_ROWS,
    };
    let mut report = Report::new(&aggregate, args.top.map_or(usual_rows, NonZeroUsize::get), args.tree);
    report = report.with_own_code(args.own.code());
    if args.all {
        report = report.with_all_tables();
    } else if !selection.group_by.is_empty() || args.tree.is_some() {
        report = report.with_each_group();
    }
    if args.json {
        terminal::print_json(&report.json())?;
    } else {
        terminal::print(|out| report.write_text(out))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}
