//! Which entries of a folder are repeats, for `--runs`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hprofrs_model::{Fact, Map, Run};
use hprofrs_reader::Scanner;

use crate::commands::view::short_name;

/// The files of one JVM, or what holds those of one job.
pub struct Entry {
    pub name: PathBuf,
    pub inputs: Vec<PathBuf>,
    is_merged: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Run(String),
    /// Host, PID and start. Each rotated file is a run of its own, and an earlier release's merge of them has no id.
    Jvm([String; 3]),
    Place(PathBuf),
}

/// Merged files come last, so that it is they who give way if their parts are there too.
pub fn list(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<Entry>> {
    let mut repeats: Map<Identity, Entry> = Map::default();
    for path in entries(folder, warnings)? {
        let runs = if path.is_file() { first_runs(&path) } else { Vec::new() };
        let only = runs.first().filter(|_| runs.len() == 1);
        let place = || Identity::Place(path.canonicalize().unwrap_or_else(|_| path.clone()));
        let entry = repeats.entry(only.and_then(identity).unwrap_or_else(place)).or_insert_with(|| Entry {
            name: path.clone(),
            inputs: Vec::new(),
            is_merged: runs.len() > 1,
        });
        let mut inside = children(&path).unwrap_or_default();
        if drop_earlier_profiles(&mut inside, warnings) {
            entry.inputs.extend(inside.into_iter().filter(|path| path.is_file() || path.is_dir()));
        } else if entry.inputs.is_empty() || only.is_some() {
            entry.inputs.push(path);
        }
    }
    let mut entries = Vec::from_iter(repeats.into_values());
    entries.sort_by_key(|entry| entry.is_merged);
    Ok(entries)
}

/// What may be repeats, by name.
pub fn entries(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut paths = children(folder)
        .with_context(|| format!("--runs needs a folder of repeats, and cannot list {}", folder.display()))?;
    drop_earlier_profiles(&mut paths, warnings);
    // Hidden files are drafts that an agent is still writing, and pages are our own.
    paths.retain(|path| {
        !short_name(path).starts_with('.') && path.extension().is_none_or(|end| end != "html")
    });
    let is_odd =
        |path: &mut PathBuf| fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    let odd = paths.extract_if(.., is_odd);
    warnings.extend(odd.map(|path| format!("{} is left out: it is no regular file", path.display())));
    Ok(paths)
}

fn children(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    paths.sort();
    Ok(paths)
}

/// What an agent found at its path and moved aside may be of another build. Gives whether there was any.
fn drop_earlier_profiles(paths: &mut Vec<PathBuf>, warnings: &mut Vec<String>) -> bool {
    let is_earlier = |path: &mut PathBuf| {
        let name = short_name(path);
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_numbered = stem.len() < name.len() && stem.ends_with(".old.");
        (is_numbered || name.ends_with(".old") || name.ends_with(".displaced")) && path.is_file()
    };
    let known = warnings.len();
    warnings.extend(paths.extract_if(.., is_earlier).map(|path| {
        format!("{} is left out: it is an earlier JVM's profile, killed or replaced", path.display())
    }));
    warnings.len() > known
}

/// Those of the first profile in a file. Whatever is wrong with it is told when it is loaded.
fn first_runs(file: &Path) -> Vec<Run> {
    Scanner::default().scan(&[file], |found| Err(found.parse().profile.runs)).err().unwrap_or_default()
}

fn identity(run: &Run) -> Option<Identity> {
    let series = run.fact(Fact::Series);
    if let (Some(id), None) = (&run.id, series) {
        return Some(Identity::Run(id.clone()));
    }
    let facts = [run.fact(Fact::Host)?, run.fact(Fact::Pid)?, series.or(run.fact(Fact::Started))?];
    Some(Identity::Jvm(facts.map(str::to_owned)))
}
