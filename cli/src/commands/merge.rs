use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use crate::output::Output;
use crate::selectors::Selectors;
use crate::terminal::units;
use crate::{load, terminal};

/// Make one profile from many, each still selectable as a task
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hprofrs merge profiles/ -o all.hprof
  yarn logs -applicationId APP | hprofrs merge - --task map -o maps.hprof")]
pub struct Args {
    /// Profiles, folders, YARN logs, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The file to write: text if its name ends in .txt, else binary; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = Output::new(&args.output, &args.inputs)?;
    output.refuse_terminal()?;
    let selection = args.selectors.selection();
    ensure!(
        selection.group_by.is_empty(),
        "--group-by is for reading: a merged file keeps every task and thread"
    );
    let loaded = load::read(&args.inputs, &selection)?;
    let merged = units::counted(loaded.run_count() as u64, "profile");
    terminal::warn_all(&loaded.write_hprof(&output, output.hprof_format())?);
    terminal::note(format_args!("merged {merged} into {}", args.output.display()));
    Ok(ExitCode::SUCCESS)
}
