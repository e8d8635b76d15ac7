//! Output files, which are written whole or not at all, and never over an input.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hprofrs_model::Fact;
use hprofrs_reader::{Found, Scanner};
use hprofrs_writer::{Format, Sweep, is_stream};

use crate::{os, terminal};

/// A place that has been checked, so make it before the long work. `-` is stdout.
#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    /// The file to replace, or `None` for a pipe or device. Found once, so a link that is planted later leads nowhere.
    target: Option<PathBuf>,
    is_private: bool,
}

impl Output {
    /// `inputs` are as the user gave them: files, folders and `-`.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let output = Self { path: path.to_owned(), target: None, is_private: false };
        if output.is_stdout() {
            return Ok(output);
        }
        let shown = path.display();
        ensure!(!names_folder(path), "cannot write {shown}: it is a folder; name a file");
        ensure!(
            !os::is_planted(path),
            "will not write to {shown}, which is another user's link or pipe in a shared folder"
        );
        if is_stream(path) {
            return Ok(output);
        }
        let target = target_of(path);
        if path.is_file()
            && let Some(input) = inputs.iter().find(|input| is_read_from(input, &target))
        {
            let relation = if input.is_dir() { "a profile in the input" } else { "the input" };
            bail!(
                "will not write over {shown}, which is {relation} {}: choose another name",
                input.display()
            );
        }
        let folder = folder_of(&target);
        ensure!(folder.is_dir(), "cannot write {shown}: there is no folder {}", folder.display());
        tempfile::tempfile_in(folder).with_context(|| format!("cannot write {shown}"))?;
        Ok(Self { target: Some(target), ..output })
    }

    /// For a file that only its owner may read, such as a heap dump.
    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    /// For output that is not text.
    pub fn refuse_terminal(&self) -> Result<()> {
        let is_terminal = self.is_stdout() && io::stdout().is_terminal();
        ensure!(!is_terminal, "this format is not for a terminal: name a file with -o");
        Ok(())
    }

    /// By the file's name, as the agent chooses it.
    pub fn hprof_format(&self) -> Format {
        Format::for_path(&self.path)
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.is_stdout() {
            return terminal::print(write);
        }
        self.write_file(write).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write_file(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        };
        let Some(target) = &self.target else {
            // `/dev/stdout` may lead to a log.
            return fill(&OpenOptions::new().write(true).append(self.path.is_file()).open(&self.path)?);
        };
        let replaced = fs::symlink_metadata(target).ok().filter(fs::Metadata::is_file);
        Sweep::of(folder_of(target)).step();
        let (name, _locked) = os::draft(folder_of(target), replaced, self.is_private, |draft| {
            fill(draft).and_then(|()| draft.sync_data())
        })?;
        name.rename_to(target)
    }
}

/// A symbolic link stays, and what it points to is replaced.
fn target_of(path: &Path) -> PathBuf {
    let dangling = || fs::read_link(path).map(|link| folder_of(path).join(link));
    fs::canonicalize(path).or_else(|_| dangling()).unwrap_or_else(|_| path.to_owned())
}

pub fn names_text(path: &Path) -> bool {
    Format::for_path(path) == Format::Text
}

/// It is one, or ends in a slash.
pub fn names_folder(path: &Path) -> bool {
    path.is_dir()
        || path.as_os_str().as_encoded_bytes().last().is_some_and(|&last| path::is_separator(last.into()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A page or an export that an earlier command left in the folder does not, and may be replaced.
fn counts_in(folder: &Path, file: &Path) -> bool {
    let is_other = |found: &Found<'_, '_>| matches!(found.format, hprofrs_reader::Format::Other(_));
    let has_hprof =
        || Scanner::default().scan(&[folder], |found| is_other(&found).then_some(()).ok_or(())).is_err();
    let first = Scanner::default().scan(&[file], |mut found| {
        found.origin.was_given = false;
        Err(is_other(&found)
            && has_hprof()
            && found.parse().profile.runs.iter().all(|run| run.fact(Fact::Derived).is_some()))
    });
    first.is_err_and(|is_passed_over| !is_passed_over)
}

fn is_read_from(input: &Path, target: &Path) -> bool {
    if input.is_dir() {
        return fs::canonicalize(input).is_ok_and(|folder| target.starts_with(folder))
            && counts_in(input, target);
    }
    os::is_same_file(input, target)
}
