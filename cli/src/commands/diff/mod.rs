//! `hprofrs diff`

mod json;
mod text;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hprofrs_analysis::diff::{By, Comparer, Comparison, Side};
use hprofrs_analysis::{Aggregate, Detail};
use hprofrs_model::Set;

use super::view::short_name;
use crate::output::Output;
use crate::selectors::{Selectors, one_of};
use crate::{load, terminal};

const QUANTITIES: [By; 4] = [By::Time, By::Share, By::Bytes, By::Locks];

/// Show what changed between two profiles, beyond noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hprofrs diff before.hprof after.hprof -o changes.html
  hprofrs diff --by bytes before.hprof after.hprof
  hprofrs diff --runs --fail-above 2 baseline/ candidate/")]
pub struct Args {
    /// The baseline: a profile, a job's logs, a folder, or - for stdin
    before: PathBuf,
    /// What is compared with it
    after: PathBuf,
    /// Each method's self time, its share of the run, the bytes allocated at each site, or the time blocked on each lock
    #[arg(long, value_name = "WHAT", default_value = "time", value_parser = one_of(&QUANTITIES, By::name))]
    by: By,
    /// Each side is a folder of repeats, whose spread sets the margin
    #[arg(long)]
    runs: bool,
    /// Exit with 1 if the whole, a method or a site grew, beyond its margin, by more than this percentage of
    /// the baseline's total
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Print every row as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with a red and blue flame graph
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selectors: Selectors,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 2.5")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let sides = [args.before.clone(), args.after.clone()];
    ensure!(sides.iter().any(|side| side != Path::new("-")), "only one side can be read from stdin");
    let page = args.output.as_ref().map(|path| Output::new(path, &sides)).transpose()?;
    let page_takes_stdout = page.as_ref().is_some_and(Output::is_stdout);
    ensure!(
        !(args.json && page_takes_stdout),
        "--json and the page cannot both go to stdout: name a file after -o"
    );

    let comparison = compare(&args)?;
    if let Some(page) = page {
        let mut names = sides.each_ref().map(|side| short_name(side));
        if names[0] == names[1] {
            names = sides.each_ref().map(|side| side.display().to_string());
        }
        page.write(|out| {
            hprofrs_viewer::write_comparison(&comparison, [&names[0], &names[1]], args.fail_above, out)
        })?;
    }
    if args.json {
        terminal::print_json(&json::document(&comparison, args.fail_above))?;
    } else if !page_takes_stdout {
        terminal::print(|out| text::write(&comparison, args.fail_above, out))?;
    }
    Ok(ExitCode::from(u8::from(args.fail_above.is_some_and(|limit| comparison.fails_above(limit)))))
}

/// Its warnings include those of the inputs, and have all been printed.
fn compare(args: &Args) -> Result<Comparison> {
    let mut comparer = Comparer::new(args.by);
    let mut warnings = Set::default();
    let mut own_warnings = Vec::new();
    for (side, input) in [(Side::Before, &args.before), (Side::After, &args.after)] {
        let mut added = 0;
        for repeat in if args.runs { repeats(input)? } else { vec![input.clone()] } {
            let profile = match load::aggregate(
                std::slice::from_ref(&repeat),
                &args.selectors.selection(),
                Detail::Totals,
            ) {
                Err(error) if args.runs => {
                    own_warnings.push(format!("{} is left out: {error:#}", repeat.display()));
                    continue;
                }
                loaded => loaded?,
            };
            comparer.add(side, &profile).with_context(|| format!("cannot compare {}", repeat.display()))?;
            added += 1;
            if !args.runs && input.is_dir() && looks_like_repeats(&profile) {
                own_warnings.push(format!(
                    "the {} runs in {} are added up: if they are repeats, give --runs",
                    profile.tasks.len(),
                    input.display()
                ));
            }
            warnings.extend(profile.warnings);
        }
        if added == 0 {
            own_warnings.iter().for_each(terminal::warn);
            anyhow::bail!("{} holds no run to compare", input.display());
        }
    }
    let mut comparison = comparer.finish().context("a side has no run")?;
    own_warnings.append(&mut comparison.warnings);
    own_warnings.iter().for_each(terminal::warn);
    comparison.warnings = warnings.into_iter().chain(own_warnings).collect();
    Ok(comparison)
}

fn looks_like_repeats(profile: &Aggregate) -> bool {
    profile.tasks.len() > 1 && profile.tasks.iter().all(|task| task.role.is_none())
}

/// Each file in a folder, and each folder in it, such as one with the logs of a job.
fn repeats(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut repeats: Vec<PathBuf> = entries
        .with_context(|| format!("--runs needs a folder of repeats, and cannot list {}", folder.display()))?;
    // Hidden files are drafts that an agent is still writing, and pages are our own.
    repeats.retain(|path| {
        !short_name(path).starts_with('.') && path.extension().is_none_or(|end| end != "html")
    });
    repeats.sort();
    Ok(repeats)
}
