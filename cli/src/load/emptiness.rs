//! Says why there is nothing to show, and what would help.

use std::path::PathBuf;

use hprofrs_analysis::{Aggregate, Selection, State, label_values};
use hprofrs_model::{Fact, Run, Section, TraceId};
use hprofrs_reader::{Contents, Parsed};

use crate::terminal::units;

const MOST_EXAMPLES: usize = 8;
const HOW_TO_RECORD: &str = "record with cpu=samples for CPU time or heap=sites for allocation";

/// What all the inputs hold together.
#[derive(Default)]
pub struct Inventory {
    pub files_with_heap_dump: Vec<PathBuf>,
    profiles: u64,
    first: String,
    contents: Contents,
    pub has_counts: bool,
    is_damaged: bool,
}

impl Inventory {
    pub fn add(&mut self, parsed: &Parsed) {
        if self.profiles == 0 {
            self.first = parsed.origin.to_string();
        }
        self.profiles += 1;
        let (all, one) = (&mut self.contents, parsed.contents);
        all.sample_sections += one.sample_sections;
        // It is told only where nothing was counted.
        (all.cpu_samples, all.wall_samples) =
            (all.cpu_samples.or(one.cpu_samples), all.wall_samples.or(one.wall_samples));
        all.site_sections += one.site_sections;
        all.heap_dumps += one.heap_dumps;
        all.monitor_dumps += one.monitor_dumps;
        all.traces += one.traces;
        all.threads += one.threads;
        self.files_with_heap_dump.extend((one.heap_dumps > 0).then(|| parsed.origin.path.clone()));
        self.has_counts |= parsed.profile.runs.iter().any(has_counts);
        self.is_damaged |= parsed.problems.iter().any(|problem| problem.is_damage());
    }

    pub fn has_dumps(&self) -> bool {
        self.contents.heap_dumps + self.contents.monitor_dumps > 0
    }

    pub fn explain(&self, aggregate: &Aggregate, selection: &Selection) -> String {
        if self.has_counts {
            return format!("nothing to show: {}", explain_selection(aggregate, selection));
        }
        let contents = self.contents;
        let ours = aggregate.tasks.iter().any(|task| task.run.fact(Fact::Agent).is_some());
        let advice = if contents.heap_dumps > 0 {
            format!("`hprofrs heap` shows a heap dump; for this command, {HOW_TO_RECORD}")
        } else if aggregate.tasks.iter().all(|task| task.state == State::Running) {
            "the JVM still runs, and the agent has written no figures yet".to_owned()
        } else if self.is_damaged {
            "the rest is missing or damaged".to_owned()
        } else if aggregate.tasks.iter().all(|task| task.run.is_imported()) {
            "it was recorded without samples, allocations and waits, or too briefly for any".to_owned()
        } else if contents.sample_sections > 0 && ours {
            "the program used less CPU time than one sample takes, so run it longer or record with interval=1"
                .into()
        } else if contents.sample_sections > 0 {
            "the original agent takes no samples with depth=0, or in a very short run".into()
        } else if contents.site_sections > 0 {
            "its table of sites is empty, so record with cutoff=0 or a smaller allocinterval".into()
        } else if contents.monitor_dumps > 0 {
            format!("no lock times were recorded; {HOW_TO_RECORD}")
        } else if ours {
            format!(
                "the JVM failed to start or ended before the first write, or doe=n was set; else {HOW_TO_RECORD}"
            )
        } else {
            format!(
                "the original agent writes its data at exit, so the JVM was probably killed; else {HOW_TO_RECORD}"
            )
        };
        let subject = match self.profiles {
            1 => format!("{} holds", self.first),
            several => format!("the {} hold", units::counted(several, "profile")),
        };
        format!("nothing to show: {subject} {contents}; {advice}")
    }
}

pub fn has_counts(run: &Run) -> bool {
    run.sections.iter().any(Section::has_counts)
}

fn explain_selection(aggregate: &Aggregate, selection: &Selection) -> String {
    let threads = aggregate.thread_names();
    let symbols = &aggregate.symbols;
    let tells_threads_apart =
        (0..symbols.trace_count()).any(|index| symbols.trace(TraceId::from_index(index)).thread.is_some());
    let is_wanted = |name: &&str| selection.threads.iter().any(|pattern| pattern.matches(name));
    if !selection.threads.is_empty() && !tells_threads_apart {
        "the profile does not tell threads apart, so --thread needs one recorded with thread=y or thread=pool"
            .into()
    } else if !selection.threads.is_empty() && !threads.iter().any(is_wanted) {
        format!("--thread matches none of the threads: {}", examples(&Vec::from_iter(threads)))
    } else if selection.narrows_time() && aggregate.span().is_none() {
        "no time slice lies between --since and --until; a report without them shows the time recorded".into()
    } else if !selection.labels.is_empty() && selection.frames.is_empty() {
        let values = label_values(symbols);
        let most_of_a_key = MOST_EXAMPLES.div_ceil(values.len().max(1));
        let labels = values.iter().flat_map(|(key, values)| {
            values.iter().take(most_of_a_key).map(move |value| format!("{key}:{value}"))
        });
        format!("--label matches no selected sample; labels look like {}", examples(&Vec::from_iter(labels)))
    } else if !selection.frames.is_empty() {
        "no selected stack has a method that matches --frame; names look like java.util.HashMap.get".into()
    } else {
        "nothing was recorded in the selected tasks, threads and time".into()
    }
}

pub fn examples(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> =
        names.iter().take(MOST_EXAMPLES).map(|name| format!("\"{}\"", name.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
