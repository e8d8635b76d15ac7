//! From the inputs on a command line to a collection of profiles.

mod emptiness;
mod periods;
pub mod running;
mod spool;
pub mod window;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::SystemTime;
use std::{env, io, mem, panic, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hprofrs_analysis::{Aggregate, Collection, Detail, Period, Selection};
use hprofrs_model::{Fact, Profile, Run};
use hprofrs_reader::{Found, Origin, Parsed, Survey};
use hprofrs_writer::Format;

use self::emptiness::Inventory;
use self::spool::TempSpool;
use crate::output::Output;
use crate::terminal::{self, Progress};

pub struct Loaded {
    collection: Collection,
    inventory: Inventory,
    warnings: Vec<String>,
}

/// The sum of the inputs, which must have something to show. Its warnings have been printed.
pub fn aggregate(inputs: &[PathBuf], selection: &Selection, detail: Detail) -> Result<Aggregate> {
    read(inputs, selection)?.into_aggregate(detail)
}

/// Fails if an input does not exist, or none holds a profile.
pub fn read(inputs: &[PathBuf], selection: &Selection) -> Result<Loaded> {
    read_with(inputs, selection, &mut |found| Ok(found.parse()))
}

/// Parses each profile, and may keep its heap dump.
type Parser<'a> = &'a mut dyn FnMut(Found<'_, '_>) -> Result<Parsed>;

pub fn read_with(inputs: &[PathBuf], selection: &Selection, parse: Parser<'_>) -> Result<Loaded> {
    read_named(inputs, selection, parse, |parsed| {
        let path = &parsed.origin.path;
        Origin { path: path.strip_prefix("./").unwrap_or(path).to_owned(), ..parsed.origin.clone() }
            .to_string()
    })
}

/// All of the files that `run` or `attach` has had agents write. Their names mean nothing to the user.
pub fn read_recorded(files: &[PathBuf]) -> Result<Loaded> {
    read_named(files, &Selection::default(), &mut |found| Ok(found.parse()), |Parsed { profile, .. }| {
        let fact = |fact| profile.runs.first().and_then(|run| run.fact(fact)).unwrap_or("?");
        format!("{} (pid {})", fact(Fact::Main), fact(Fact::Pid))
    })
}

/// `name` is for runs that are no task of a job.
fn read_named(
    inputs: &[PathBuf],
    selection: &Selection,
    parse: Parser<'_>,
    name: fn(&Parsed) -> String,
) -> Result<Loaded> {
    for input in inputs.iter().filter(|&input| input != Path::new("-")) {
        input.metadata().with_context(|| format!("cannot open {}", input.display()))?;
    }
    if let Some((since, until)) = selection.since.zip(selection.until) {
        let is_comparable = mem::discriminant(&since) == mem::discriminant(&until);
        ensure!(!is_comparable || since.resolve(0) < until.resolve(0), "--until must be later than --since");
    }
    let mut collection = Collection::new(selection.clone(), TempSpool::default());
    let (mut inventory, mut warnings) = (Inventory::default(), Vec::new());
    let other_periods = periods::outside(inputs, selection);
    let (progress, began) = (Progress::over(inputs), SystemTime::now());
    // One thread parses the next profile while the other takes in the last.
    let (sender, receiver) = mpsc::sync_channel(0);
    let survey = thread::scope(|scope| {
        let collector = scope.spawn(|| collect(receiver, &mut collection));
        let survey = progress.scanner().scan(inputs, |found| {
            if other_periods.contains(&found.origin.path) {
                return Ok(());
            }
            let mut parsed = parse(found)?;
            if parsed.is_refused {
                return Ok(());
            }
            warnings.extend(parsed.problems.iter().map(|problem| format!("{}: {problem}", parsed.origin)));
            running::mark(&mut parsed, began);
            inventory.add(&parsed);
            let name = name(&parsed);
            sender.send((parsed.profile, name)).map_err(|_| anyhow!("reading was cut short"))
        });
        drop(sender);
        collector.join().unwrap_or_else(|cause| panic::resume_unwind(cause)).map_err(spool_failure)?;
        survey
    })?;
    drop(progress);
    require_a_profile(&survey)?;
    warnings.extend(survey.warnings());
    collection.mark_running(|container| survey.running_containers.contains(container));
    collection.conclude();
    if collection.run_count() == 0 {
        terminal::warn_all(&warnings);
        let selectors = match (selection.tasks.is_empty(), selection.labels.is_empty()) {
            (_, true) => "--task matches",
            (true, _) => "--label matches",
            _ => "--task and --label match",
        };
        bail!("{selectors} none of the tasks: {}", emptiness::examples(collection.passed_over()));
    }
    warnings.extend(window::check(&collection)?);
    Ok(Loaded { collection, inventory, warnings })
}

fn collect(named_profiles: Receiver<(Profile, String)>, collection: &mut Collection) -> io::Result<()> {
    let mut rest = named_profiles.into_iter().peekable();
    let first = rest.next();
    if first.as_ref().is_some_and(|(profile, _)| profile.runs.len() > 1) || rest.peek().is_some() {
        collection.expect_several_runs();
    }
    first.into_iter().chain(rest).try_for_each(|(profile, name)| collection.add(profile, &name))
}

fn require_a_profile(survey: &Survey) -> Result<()> {
    if survey.profiles > 0 {
        return Ok(());
    }
    let mut reasons = survey.warnings();
    let last = reasons.pop().unwrap_or_else(|| "the input holds no profile".into());
    terminal::warn_all(&reasons);
    bail!(last)
}

fn spool_failure(error: io::Error) -> anyhow::Error {
    anyhow!(
        "cannot use a temporary file in {}: {error}; set TMPDIR to another folder",
        env::temp_dir().display()
    )
}

fn tell_of(period: Option<Period>) {
    period.inspect(|period| terminal::note(format_args!("the figures cover {}", window::describe(period))));
}

impl Loaded {
    /// Fails if there is nothing to show. The warnings have been printed.
    pub fn into_aggregate(self, detail: Detail) -> Result<Aggregate> {
        let (aggregate, why_empty) = self.add_up(detail)?;
        if let Some(reason) = why_empty {
            bail!(reason);
        }
        tell_of(aggregate.period);
        Ok(aggregate)
    }

    /// Having nothing to show is only one more of the warnings, which have been printed.
    pub fn into_aggregate_even_if_empty(self) -> Result<Aggregate> {
        let (mut aggregate, why_empty) = self.add_up(Detail::Totals)?;
        terminal::warn_all(why_empty.as_slice());
        aggregate.warnings.extend(why_empty);
        Ok(aggregate)
    }

    /// Also gives the reason if there is nothing to show. The warnings have been printed.
    pub fn add_up(self, detail: Detail) -> Result<(Aggregate, Option<String>)> {
        let selection = self.collection.selection().clone();
        let mut aggregate = self.collection.aggregate(detail).map_err(spool_failure)?;
        if let Some(measure) = aggregate.whole.oversized() {
            bail!(
                "the sum of the inputs' {} is past the limit of 2^63: give fewer",
                measure.description().quantity
            );
        }
        aggregate.warnings.splice(..0, self.warnings);
        terminal::warn_all(&aggregate.warnings);
        let why_empty = aggregate.whole.is_empty().then(|| self.inventory.explain(&aggregate, &selection));
        Ok((aggregate, why_empty))
    }

    /// Writes the selected runs, each by itself. Gives the warnings, which have not been printed.
    pub fn write_hprof(self, output: &Output, format: Format) -> Result<Vec<String>> {
        self.write_runs(output, |outline, runs, out| match format {
            Format::Binary => hprofrs_writer::write_binary_runs(&outline, runs, out),
            // The notes of all runs come first in a text file, so it cannot be written run by run.
            Format::Text => hprofrs_writer::write_text(
                &Profile { runs: runs.collect::<io::Result<_>>()?, ..outline },
                out,
            ),
        })
    }

    pub fn write_runs(
        mut self,
        output: &Output,
        write: impl FnOnce(
            Profile,
            &mut dyn Iterator<Item = io::Result<Run>>,
            &mut dyn io::Write,
        ) -> io::Result<()>,
    ) -> Result<Vec<String>> {
        let selection = self.collection.selection();
        // An empty profile may be converted, but a file that has lost all that its input held is a mistake.
        let may_lose_all =
            selection.narrows_time() || selection.narrows_traces() || self.inventory.has_dumps();
        if may_lose_all && !self.has_counts().map_err(spool_failure)? {
            return self.into_aggregate(Detail::Totals).map(|_| Vec::new());
        }
        self.warnings.extend(self.collection.selection_warnings());
        if self.inventory.has_dumps() {
            self.warnings
                .push("heap and monitor dumps are not carried over, so keep the input for those".into());
        }
        tell_of(self.collection.period());
        let (outline, mut runs) = self.collection.into_runs().map_err(spool_failure)?;
        output.write(|out| write(outline, &mut runs, out))?;
        Ok(self.warnings)
    }

    fn has_counts(&mut self) -> io::Result<bool> {
        for index in 0..self.collection.run_count() {
            if emptiness::has_counts(&self.collection.run(index)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the inputs hold anything to report, selected or not.
    pub fn has_any_counts(&self) -> bool {
        self.inventory.has_counts
    }

    pub fn run_count(&self) -> usize {
        self.collection.run_count()
    }

    pub fn files_with_heap_dump(&self) -> &[PathBuf] {
        &self.inventory.files_with_heap_dump
    }
}
