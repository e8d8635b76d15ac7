//! From paths to streams: files, folders and standard input.

mod foreign;
mod layers;
mod skipper;
mod survey;
mod walk;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hprofrs_model::Set;

use self::layers::{Scan, Wrapping};
pub use self::survey::Survey;
use self::walk::Walk;
use crate::sink::{Outcome, Stopped};
use crate::source::{Extent, Progress, Source};
use crate::yarn::har;
use crate::{Found, Origin, Problem};

/// Finds the profiles in files, folders and standard input.
#[derive(Default)]
pub struct Scanner {
    progress: Option<Progress>,
}

impl Scanner {
    /// Has `advance` told of the input bytes as they pass. They add up to about [`Self::total_bytes`].
    pub fn with_progress(advance: impl Fn(u64) + 'static) -> Self {
        Self { progress: Some(Rc::new(advance)) }
    }

    /// The size of the inputs as stored, unless one is a stream.
    pub fn total_bytes(inputs: &[impl AsRef<Path>]) -> Option<u64> {
        let mut walk = Walk::default();
        let files = inputs.iter().map(AsRef::as_ref).flat_map(|input| {
            if input.is_dir() { walk.files_below(input) } else { vec![Ok(input.to_owned())] }
        });
        let sizes = files.flatten().map(|file| {
            let metadata = file.metadata().ok()?;
            metadata.is_file().then_some(metadata.len())
        });
        sizes.sum()
    }

    /// Hands each profile to `visit`, whose first error ends the scan. The input `-` is standard input.
    pub fn scan<E>(
        &self,
        inputs: &[impl AsRef<Path>],
        mut visit: impl FnMut(Found<'_, '_>) -> Result<(), E>,
    ) -> Result<Survey, E> {
        let mut failure = None;
        let mut visit = |found: Found<'_, '_>| {
            visit(found).map_err(|error| {
                failure = Some(error);
                Stopped
            })
        };
        let (survey, budget) = Default::default();
        let scan = Scan { visit: &mut visit, progress: &self.progress, survey, budget };
        let mut given = Walk::default();
        inputs.iter().for_each(|input| _ = given.is_new(input.as_ref()));
        let mut opener = Opener { scan, walk: Walk::default(), given, archives: Set::default() };
        let _stopped = inputs.iter().try_for_each(|input| opener.input(input.as_ref()));
        let survey = opener.scan.survey;
        failure.map_or(Ok(survey), Err)
    }
}

/// Opens each file once, however many names it has.
struct Opener<'a> {
    scan: Scan<'a>,
    walk: Walk,
    /// The inputs themselves, which may also lie in one that is a folder.
    given: Walk,
    archives: Set<PathBuf>,
}

impl Opener<'_> {
    fn input(&mut self, path: &Path) -> Result<(), Stopped> {
        let origin = Origin { was_given: true, ..Origin::of_file(path) };
        let outcome = if origin.is_stdin() {
            self.opened(Source::stream(io::stdin().lock()), &origin)?
        } else if path.is_dir() {
            self.folder(path)?
        } else if self.walk.is_new(path) {
            self.file(&origin)?
        } else {
            Outcome::Read
        };
        if let Outcome::Other(reason) = outcome {
            self.scan.report(&origin, Problem::unreadable(reason));
        }
        Ok(())
    }

    fn folder(&mut self, path: &Path) -> Result<Outcome, Stopped> {
        let entries = self.walk.files_below(path);
        // Another input may have had all its files.
        let was_read = || Walk::default().files_below(path).len() > entries.len();
        let (mut files, mut is_ours) = (0, false);
        for entry in &entries {
            match entry {
                Ok(file) => {
                    let origin = Origin { was_given: self.given.has(file), ..Origin::of_file(file) };
                    self.scan.saw_container(&origin);
                    files += 1;
                    is_ours |= matches!(self.file(&origin)?, Outcome::Read) || origin.container.is_some();
                }
                Err((file, cause)) => {
                    self.scan.report(&Origin::of_file(file), Problem::notice(format!("skipped: {cause}")));
                }
            }
        }
        let files = crate::counted(files, "file");
        Ok(if is_ours || was_read() {
            Outcome::Read
        } else {
            Outcome::Other(format!("no profile in this folder of {files}"))
        })
    }

    /// Any file of a Hadoop archive stands for all of it.
    fn archive(&mut self, folder: &Path) -> Result<(), Stopped> {
        if !self.archives.insert(folder.canonicalize().unwrap_or_else(|_| folder.to_owned())) {
            return Ok(());
        }
        let har::Index { members, problem } = har::read_index(folder)
            .unwrap_or_else(|problem| har::Index { members: Default::default(), problem: Some(problem) });
        problem.into_iter().for_each(|problem| self.scan.report(&Origin::of_file(folder), problem));
        for (part, members) in members {
            let (located, problem) = har::locate(&part, members);
            problem.into_iter().for_each(|problem| self.scan.report(&Origin::of_file(&part), problem));
            for (path, extent) in located {
                let origin = Origin::of_file(&path);
                self.scan.saw_container(&origin);
                self.opened(Source::file(extent), &origin)?;
            }
        }
        Ok(())
    }

    fn file(&mut self, origin: &Origin) -> Result<Outcome, Stopped> {
        if let Some(folder) = har::archive_of(&origin.path) {
            return self.archive(folder).map(|()| Outcome::Read);
        }
        let opened = File::open(&origin.path).and_then(|file| {
            Ok(if file.metadata()?.is_file() {
                Source::file(Extent::whole(file)?)
            } else {
                Source::stream(file)
            })
        });
        match opened {
            Ok(source) => self.opened(source, origin),
            Err(error) => {
                self.scan.report(origin, Problem::unreadable(format!("cannot open it: {error}")));
                Ok(Outcome::Read)
            }
        }
    }

    fn opened(&mut self, source: Source<'_>, origin: &Origin) -> Result<Outcome, Stopped> {
        let mut source = source.reporting_to(self.scan.progress.clone());
        let outcome = self.scan.stream(&mut source, origin, Wrapping::default())?;
        let spent = std::mem::take(&mut self.scan.budget);
        let Some(refusal) = spent.refusal() else { return Ok(outcome) };
        self.scan.report(origin, Problem::unreadable(refusal));
        Ok(Outcome::Read)
    }
}
