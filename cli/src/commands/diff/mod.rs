//! `hprofrs diff`

mod heaps;
mod json;
mod repeats;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use hprofrs_analysis::diff::{By, Comparer, Comparison, Extent, Repeat, Side, Verdict};
use hprofrs_analysis::{Aggregate, Detail, Selection};
use hprofrs_model::Set;

use super::view::short_name;
use crate::output::Output;
use crate::selectors::{Selectors, one_of};
use crate::{load, terminal};

/// Show what changed between two profiles or heap dumps, beyond noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hprofrs diff before.hprof after.hprof -o changes.html
  hprofrs diff --by bytes before.hprof after.hprof
  hprofrs diff --by retained monday.hprof tuesday.hprof
  hprofrs diff --runs --fail-above 2 baseline/ candidate/")]
pub struct Args {
    /// The baseline: a profile, a job's logs, a folder, or - for stdin
    before: PathBuf,
    /// What is compared with it
    after: PathBuf,
    /// Each method's self time, its share of the run, the bytes allocated at each site, or the time blocked on each lock,
    /// by its waiters or its holders; for two heap dumps, the bytes retained along each path
    #[arg(long, value_name = "WHAT", default_value = "time", value_parser = one_of(By::all().leak(), By::name))]
    by: By,
    /// Each side is a folder of repeats, whose spread sets the margin
    #[arg(long)]
    runs: bool,
    /// Exit with 1 if the whole, a method or a site is shown to have grown by more than this percentage of
    /// the baseline's total; with 0 if that is ruled out; and with 3 if the runs cannot tell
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

    let growth = (args.by == By::Retained)
        .then(|| heaps::compare(&sides, args.runs, &args.selectors.selection()))
        .transpose()?;
    let comparison = growth.as_ref().map_or_else(|| compare(&args), |growth| Ok(growth.in_brief()))?;
    if let Some(page) = page {
        let mut names = sides.each_ref().map(|side| short_name(side));
        if names[0] == names[1] {
            names = sides.each_ref().map(|side| side.display().to_string());
        }
        let filters = super::view::filters(&args.selectors.selection());
        let request = hprofrs_viewer::Request { source: names.join(" → "), filters, ..Default::default() };
        page.write(|out| hprofrs_viewer::write_comparison(&comparison, &request, args.fail_above, out))?;
    }
    match growth {
        _ if page_takes_stdout => {}
        Some(growth) if args.json => terminal::print_json(&growth.document(args.fail_above))?,
        Some(growth) => terminal::print(|out| growth.write(args.fail_above, out))?,
        None if args.json => terminal::print_json(&json::document(&comparison, args.fail_above))?,
        None => terminal::print(|out| text::write(&comparison, args.fail_above, out))?,
    }
    Ok(ExitCode::from(match args.fail_above.map(|limit| comparison.verdict(limit)) {
        None | Some(Verdict::Passed) => 0,
        Some(Verdict::Failed) => 1,
        Some(Verdict::CannotTell) => 3,
    }))
}

/// Its warnings include those of the inputs, and have all been printed.
fn compare(args: &Args) -> Result<Comparison> {
    let mut loader = Loader {
        comparer: Comparer::new(args.by),
        selection: args.selectors.selection(),
        printed: Set::default(),
        warnings: Vec::new(),
    };
    let add = if args.runs { Loader::add_repeats } else { Loader::add_whole };
    let added = add(&mut loader, Side::Before, &args.before)
        .and_then(|()| add(&mut loader, Side::After, &args.after));
    let Loader { comparer, printed, mut warnings, .. } = loader;
    warnings.iter().for_each(terminal::warn);
    added?;
    let mut comparison = comparer
        .finish()
        .with_context(|| format!("neither side has anything to compare by {}", args.by.name()))?;
    comparison.warnings.iter().for_each(terminal::warn);
    warnings.append(&mut comparison.warnings);
    comparison.warnings = printed.into_iter().chain(warnings).collect();
    Ok(comparison)
}

struct Loader {
    comparer: Comparer,
    selection: Selection,
    /// The warnings of the inputs.
    printed: Set<String>,
    warnings: Vec<String>,
}

impl Loader {
    fn add_whole(&mut self, side: Side, input: &Path) -> Result<()> {
        let profile = load::aggregate(&[input.to_owned()], &self.selection, Detail::Totals)?;
        if input.is_dir() && looks_like_repeats(&profile) {
            self.warnings.push(format!(
                "the {} runs in {} are added up: if they are repeats, give --runs",
                profile.tasks.len(),
                input.display()
            ));
        }
        self.add(side, Repeat::new(input.display().to_string(), &profile, self.selection.until))
    }

    fn add_repeats(&mut self, side: Side, folder: &Path) -> Result<()> {
        let (mut run_ids, mut count) = (Set::default(), 0);
        for entry in repeats::list(folder, &mut self.warnings)? {
            let name = entry.name.display().to_string();
            let mut leave_out = |why: &str| self.warnings.push(format!("{name} is left out: {why}"));
            let (profile, why_empty) = match load_repeat(&entry.inputs, &self.selection) {
                Ok(loaded) => loaded,
                Err(error) => {
                    leave_out(&format!("{error:#}"));
                    continue;
                }
            };
            let ids = profile.tasks.iter().flat_map(|task| task.ids.iter().cloned());
            let repeat = Repeat::new(name.clone(), &profile, self.selection.until);
            if repeat.extent == Extent::Unfinished {
                leave_out("it is unfinished, as its JVM was killed or still runs, or its end is cut off");
            } else if ids.clone().any(|id| run_ids.contains(&id)) {
                leave_out("it holds a run that already counts");
            } else {
                self.warnings.extend(why_empty.map(|why| format!("{name} counts as 0, as it has {why}")));
                self.add(side, repeat)?;
                run_ids.extend(ids);
                if let Some(period) = profile.period.filter(|_| count == 0) {
                    terminal::note(format_args!(
                        "the figures of {name} cover {}",
                        load::window::describe(&period)
                    ));
                }
                count += 1;
            }
        }
        ensure!(count > 0, "{} holds no run to compare", folder.display());
        Ok(())
    }

    fn add(&mut self, side: Side, repeat: Repeat) -> Result<()> {
        self.printed.extend(repeat.profile.warnings.iter().cloned());
        let failure = format!("cannot compare {}", repeat.name);
        self.comparer.add(side, repeat).context(failure)
    }
}

/// A run in which the selected frame or thread did nothing is a true 0, and comes with the reason why it is empty.
fn load_repeat(inputs: &[PathBuf], selection: &Selection) -> Result<(Aggregate, Option<String>)> {
    let loaded = load::read(inputs, selection)?;
    let has_counts = loaded.has_any_counts();
    let (profile, why_empty) = loaded.add_up(Detail::Totals)?;
    let is_zero = has_counts
        && selection.narrows_traces()
        && (selection.threads.is_empty() || !profile.thread_names().is_empty())
        && (!selection.narrows_time() || profile.span().is_some());
    match why_empty {
        Some(why) if !is_zero => Err(anyhow!(why)),
        why_empty => Ok((profile, why_empty)),
    }
}

fn looks_like_repeats(profile: &Aggregate) -> bool {
    profile.tasks.len() > 1 && profile.tasks.iter().all(|task| task.role.is_none())
}
