//! What becomes of the agents' files: the user's output, and the report.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hprofrs_writer::Format;

use crate::load;
use crate::output::{self, Output};
use crate::report::Report;
use crate::terminal::{self, units};

pub enum Destination {
    ReportOnly,
    File(PathBuf, Output),
    Folder(PathBuf),
}

impl Destination {
    /// Fails now, and not after the command has run, if nothing can be written there.
    pub fn new(named: Option<&Path>) -> Result<Self> {
        let Some(path) = named else { return Ok(Self::ReportOnly) };
        let cannot_write = || format!("cannot write {}", path.display());
        if output::names_folder(path) {
            fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path)).with_context(cannot_write)?;
            return Ok(Self::Folder(path.to_owned()));
        }
        let output = Output::new(path, &[])?;
        ensure!(!output.is_stdout(), "standard output belongs to the command: name a file with -o");
        Ok(Self::File(path.to_owned(), output))
    }

    pub fn format(&self) -> Format {
        match self {
            Self::File(_, output) => output.hprof_format(),
            Self::ReportOnly | Self::Folder(_) => Format::Binary,
        }
    }

    pub fn deliver(&self, files: &[PathBuf]) -> Result<()> {
        if files.is_empty() {
            terminal::warn(
                "saw no JVM, so there is no profile: none got as far as recording, or the command cleared \
                 JAVA_TOOL_OPTIONS or gave its work to a daemon that was already running (for Gradle, use --no-daemon)",
            );
            return Ok(());
        }
        let loaded = load::read_recorded(files)?;
        let saved = self.save(files, loaded.files_with_heap_dump());
        let aggregate = loaded.into_aggregate_even_if_empty()?;
        console::set_colors_enabled(console::colors_enabled_stderr());
        let mut stderr = BufWriter::new(io::stderr());
        // A closed stderr must not change the exit code.
        let _ = writeln!(stderr)
            .and_then(|()| Report::brief(&aggregate).write_text(&mut stderr))
            .and_then(|()| writeln!(stderr))
            .and_then(|()| stderr.flush());
        saved?.iter().for_each(terminal::note);
        Ok(())
    }

    /// Gives what the user is to be told.
    fn save(&self, files: &[PathBuf], dumps: &[PathBuf]) -> Result<Vec<String>> {
        let see = |path: &Path| format!("see it with `hprofrs view {}`", path.display());
        let (message, dump_folder) = match self {
            Self::Folder(folder) => {
                let files = units::counted(files.len() as u64, "file");
                return Ok(vec![format!("wrote {files} to {}; {}", folder.display(), see(folder))]);
            }
            Self::ReportOnly => ("add -o FILE to keep the profile".to_owned(), Path::new("")),
            Self::File(path, output) => {
                let message = format!("wrote {}; {}", path.display(), see(path));
                if let [only] = files {
                    return copy(only, output, !dumps.is_empty()).map(|()| vec![message]);
                }
                let is_text = files.iter().all(|file| output::names_text(file));
                let (loaded, folder) = (load::read_recorded(files)?, path.parent().unwrap_or(path));
                if loaded.has_any_counts() || dumps.is_empty() {
                    // The report has the warnings.
                    loaded.write_hprof(output, if is_text { Format::Text } else { output.hprof_format() })?;
                    (message, folder)
                } else {
                    (format!("did not write {}: heap dumps cannot be merged", path.display()), folder)
                }
            }
        };
        // Heap dumps cannot be merged, and are too dear to throw away.
        let mut messages = vec![message];
        for dump in dumps {
            let kept = dump_folder.join(dump.file_name().unwrap_or_default());
            copy(dump, &Output::new(&kept, &[])?, true)?;
            messages.push(format!("wrote a heap dump; see it with `hprofrs heap {}`", kept.display()));
        }
        Ok(messages)
    }
}

fn copy(file: &Path, output: &Output, holds_heap_dump: bool) -> Result<()> {
    let output = if holds_heap_dump { &output.clone().private() } else { output };
    output.write(|out| io::copy(&mut File::open(file)?, out).map(drop))
}
