//! `hprofrs heap`. Each question has a file, with its answer for people and for scripts.

mod class;
mod classes;
mod loaders;
mod object;
pub mod open;
mod owners;
mod parts;
mod threads;
mod waste;

use std::path::PathBuf;
use std::process::ExitCode;

use hprofrs_heap::{Histogram, Snapshot, Source};
use serde_json::{Value, json};

use self::class::Class;
use self::classes::Classes;
use self::loaders::LoaderList;
use self::object::{Id, Object};
use self::owners::Owners;
use self::parts::Answer;
use self::threads::Threads;
use self::waste::Wasted;
use crate::terminal;

const EXAMPLES: &str = "Examples:
  hprofrs heap app.hprof                    instances and bytes by class
  hprofrs heap app.hprof --retained         also who holds the memory, and which lines allocated it
  hprofrs heap app.hprof --class a.Entry    who holds the instances of a class
  hprofrs heap app.hprof --object 0x7f30    what is in one object, and who refers to it
  hprofrs heap app.hprof --waste            memory that could be saved
  hprofrs heap java_pid42.hprof.gz --json   every class of a dump that the JVM wrote

The first question about a large dump leaves an index in your cache folder, which answers the next ones.
HPROFRS_INDEX_MB limits the size of all indexes together; 0 keeps none.";

const ROWS: usize = 20;

/// Show what fills a heap dump, what keeps it alive, and what is in it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file with a heap dump: binary, text or OpenJ9's .phd, compressed or not; `-` is standard input
    input: PathBuf,
    /// Show retained sizes, the largest owners, threads, and class loaders that should have died
    #[arg(long)]
    retained: bool,
    /// Show the largest instances of a class, and the paths from the roots to all of them
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Show an object's fields, its referrers and what it retains
    #[arg(long, value_name = "ID")]
    object: Option<Id>,
    /// Show every thread's stack, and what each frame holds
    #[arg(long)]
    threads: bool,
    /// Show memory that could be saved: duplicates, empty and oversized collections, boxes and arrays of zeros
    #[arg(long)]
    waste: bool,
    /// How many rows each list has; JSON lists all classes and all waste [default: 20]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How many owners to describe
    #[arg(long, value_name = "N", default_value_t = 10, requires = "retained")]
    owners: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let top = args.top.unwrap_or(ROWS);
    if !(args.retained || args.threads || args.waste || args.class.is_some() || args.object.is_some()) {
        let (source, histogram) = open::histogram(&args.input)?;
        let warnings = open::warn(&source, &histogram, None)?;
        let classes = Classes { histogram: &histogram, snapshot: None, top };
        return show(&source, &histogram, &[Box::new(classes)], &warnings, args.json);
    }
    let (snapshot, warnings) = open::snapshot(&args.input)?;
    show(snapshot.source(), snapshot.histogram(), &answers(&snapshot, &args, top)?, &warnings, args.json)
}

fn answers<'a>(
    snapshot: &'a Snapshot,
    args: &'a Args,
    top: usize,
) -> anyhow::Result<Vec<Box<dyn Answer + 'a>>> {
    let mut answers: Vec<Box<dyn Answer>> = Vec::new();
    if args.retained || args.json {
        answers.push(Box::new(Classes { histogram: snapshot.histogram(), snapshot: Some(snapshot), top }));
    }
    if args.retained {
        answers.push(Box::new(Owners::new(snapshot, args.owners)));
        answers.push(Box::new(LoaderList::new(snapshot, top)));
    }
    if args.threads {
        answers.push(Box::new(Threads::in_full(snapshot, args.top.unwrap_or(usize::MAX))?));
    } else if args.retained {
        answers.push(Box::new(Threads::in_brief(snapshot, top)));
    }
    if let Some(name) = &args.class {
        answers.push(Box::new(Class::new(snapshot, name, top)?));
    }
    if let Some(id) = &args.object {
        answers.push(Box::new(Object::new(snapshot, id, top)?));
    }
    if args.waste {
        answers.push(Box::new(Wasted::new(snapshot, top)?));
    }
    Ok(answers)
}

fn show(
    source: &Source,
    histogram: &Histogram,
    answers: &[Box<dyn Answer + '_>],
    warnings: &[String],
    as_json: bool,
) -> anyhow::Result<ExitCode> {
    if as_json {
        let mut heap = json!({});
        answers.iter().for_each(|answer| answer.add_to(&mut heap));
        terminal::print_json(&Value::from_iter([("heap", heap), ("warnings", warnings.into())]))?;
    } else {
        terminal::print(|out| {
            classes::write_heading(source, histogram, out)?;
            answers.iter().try_for_each(|answer| answer.write(out))
        })?;
    }
    Ok(ExitCode::SUCCESS)
}
