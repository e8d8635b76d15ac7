use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hprofrs_model::{Fact, Map};
use hprofrs_reader::{Contents, Format, Found, Origin, Problem};
use hprofrs_writer::{ScratchFolder, Sweep};
use tempfile::TempPath;

use crate::os;
use crate::terminal::{self, Progress, escape};

/// Write each profile in YARN logs to a file of its own, byte for byte
///
/// A file is named CONTAINER_ID.hprof, or .txt for text, and profile-N where the logs give no id. No existing
/// file is replaced, and a flight recording or one with a heap dump gets mode 0600. The other commands read logs directly, so this one is for other tools.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarn logs -applicationId APP | hprofrs extract - -o profiles
  hprofrs extract aggregated-logs/ -o profiles")]
pub struct Args {
    /// Output of `yarn logs`, aggregated log files, folders of logs, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The folder to write to, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let cannot_write = || format!("cannot write to the folder {}", args.output.display());
    let is_new = !args.output.exists();
    fs::create_dir_all(&args.output).with_context(cannot_write)?;
    Sweep::of(&args.output).step();
    // Which copy of a log is the latest is known only at the end, so they all wait here. It is private, since
    // any of them may turn out to hold a heap dump.
    let staging = ScratchFolder::create(&args.output).with_context(cannot_write)?;
    let mut copies = Copies { staging: staging.path(), latest: Map::default(), made: 0 };
    let survey = Progress::over(&args.inputs)
        .scanner()
        .scan(&args.inputs, |found| copies.add(found))
        .with_context(cannot_write)?;

    let (written, mut nameless) = (copies.latest.len(), 0);
    for copy in copies.latest.into_values() {
        let stem = copy.origin.container.clone().unwrap_or_else(|| {
            nameless += 1;
            format!("profile-{nameless}")
        });
        // What follows damage is copied unread.
        let may_hold_dump = copy.contents.heap_dumps > 0 || copy.problems.iter().any(Problem::is_damage);
        let path = place(
            copy.file,
            &args.output,
            &stem,
            copy.format.extension(),
            may_hold_dump || copy.format.holds_secrets(),
        )
        .with_context(cannot_write)?;
        let task = copy.task.map_or(String::new(), |task| format!(" of {task}"));
        terminal::print(|out| {
            writeln!(out, "{}", escape(&format!("{}: {}{task}", path.display(), copy.contents)))?;
            ways_to_open(&path, copy.format, copy.contents)
                .try_for_each(|way| writeln!(out, "  {}", escape(&way)))
        })?;
        copy.problems.iter().for_each(|problem| terminal::warn(format_args!("{}: {problem}", copy.origin)));
    }
    drop(staging);
    survey.warnings().into_iter().for_each(terminal::warn);
    if written == 0 && is_new {
        fs::remove_dir(&args.output).with_context(cannot_write)?;
    }
    ensure!(written > 0, "found no profile to extract");
    Ok(ExitCode::SUCCESS)
}

/// What makes two profiles copies of one.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// The file of a heap dump shares its run with later files, and is told apart by its sequence number.
    Run {
        id: String,
        dump: Option<u64>,
    },
    Unique(usize),
}

struct Copy {
    file: TempPath,
    /// Sequence number, wholeness and length. The greater is the better copy.
    rank: (u64, bool, u64),
    origin: Origin,
    format: Format,
    task: Option<String>,
    contents: Contents,
    problems: Vec<Problem>,
}

struct Copies<'a> {
    staging: &'a Path,
    latest: Map<Identity, Copy>,
    made: usize,
}

impl Copies<'_> {
    fn add(&mut self, found: Found<'_, '_>) -> io::Result<()> {
        // The output folder may lie inside an input.
        if found.origin.path.parent().and_then(Path::file_name) == self.staging.file_name() {
            return Ok(());
        }
        self.made += 1;
        let file = TempPath::try_from_path(self.staging.join(self.made.to_string()))?;
        let parsed = found.copy_to(&mut File::create_new(&file)?)?;
        if parsed.is_refused {
            return Ok(());
        }
        let run = &parsed.profile.runs[0];
        let identity = match &run.id {
            Some(id) if parsed.profile.runs.len() == 1 => {
                let is_dump = matches!(run.fact(Fact::Ended), Some("dump" | "oom"));
                Identity::Run { id: id.clone(), dump: is_dump.then_some(run.sequence) }
            }
            _ => Identity::Unique(self.made),
        };
        let rank = (run.sequence, !parsed.problems.iter().any(Problem::is_damage), parsed.length);
        if self.latest.get(&identity).is_none_or(|earlier| earlier.rank < rank) {
            let executor = || run.fact(Fact::Executor).map(|id| format!("executor {id}"));
            let task = run.fact(Fact::Attempt).map(str::to_owned).or_else(executor);
            let (origin, format, contents, problems) =
                (parsed.origin, parsed.format, parsed.contents, parsed.problems);
            self.latest.insert(identity, Copy { file, rank, origin, format, task, contents, problems });
        }
        Ok(())
    }
}

/// Moves the file to the first free name, unless an earlier extraction has left the same bytes.
fn place(
    mut file: TempPath,
    folder: &Path,
    stem: &str,
    extension: &str,
    is_private: bool,
) -> io::Result<PathBuf> {
    // Some file systems have no modes, and an earlier extraction may be another user's.
    let restrict = |path: &Path| _ = is_private.then(|| os::make_private(path));
    restrict(&file);
    let mut path = folder.join(format!("{stem}.{extension}"));
    for number in 2.. {
        match file.persist_noclobber(&path) {
            Ok(()) => break,
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => file = failure.path,
            Err(failure) => return Err(failure.error),
        }
        if have_same_bytes(&file, &path).unwrap_or(false) {
            restrict(&path);
            break;
        }
        path = folder.join(format!("{stem}.{number}.{extension}"));
    }
    Ok(path)
}

fn have_same_bytes(ours: &Path, other: &Path) -> io::Result<bool> {
    let existing = fs::symlink_metadata(other)?;
    if !existing.is_file() || existing.len() != fs::metadata(ours)?.len() {
        return Ok(false);
    }
    let (mut ours, mut other) = (BufReader::new(File::open(ours)?), BufReader::new(File::open(other)?));
    loop {
        let (left, right) = (ours.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        ours.consume(length);
        other.consume(length);
    }
}

fn ways_to_open(path: &Path, format: Format, contents: Contents) -> impl Iterator<Item = String> {
    let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let (file, jfr) = (quoted(path), quoted(&path.with_extension("jfr")));
    let has_samples = contents.sample_sections + contents.site_sections > 0;
    let opens_in_visualvm = contents.heap_dumps > 0 && matches!(format, Format::Binary { .. });
    let ways = [
        (has_samples || contents.call_times || contents.lock_times || contents.native_sites).then(|| format!("hprofrs view {file}")),
        (contents.heap_dumps > 0).then(|| format!("hprofrs heap {file}")),
        opens_in_visualvm.then(|| format!("visualvm --openfile {file}")),
        (has_samples && format.extension() != "jfr").then(|| format!("hprofrs convert {file} --to jfr -o {jfr}  # for VisualVM, which takes only heap dumps from hprof")),
    ];
    ways.into_iter().flatten()
}
