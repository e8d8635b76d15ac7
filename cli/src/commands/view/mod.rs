//! `hprofrs view`

mod dump;

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Result, anyhow, ensure};
use hprofrs_analysis::{Detail, Selection, TimeBound};
use hprofrs_model::Measure;
use hprofrs_viewer::Request;

use self::dump::{Dump, is_stored};
use crate::output::Output;
use crate::own::Own;
use crate::selectors::Selectors;
use crate::terminal::units;
use crate::{load, terminal};

/// Show profiles or a heap dump as one self-contained web page
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hprofrs view java.hprof
  hprofrs view --since 30s --thread worker java.hprof -o steady.html
  hprofrs view java_pid42.hprof --values
  yarn logs -applicationId APP | hprofrs view - -o job.html")]
pub struct Args {
    /// Profiles, YARN logs, folders of either, or - for stdin; several are added up. Or one heap dump
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The page to write, or - for stdout. Without this it goes beside the first input, and a browser opens it
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// Put values from a heap dump in the page: strings, numbers, the keys of maps and the names of threads
    #[arg(long)]
    values: bool,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = args.output.clone().map_or_else(|| page_beside(&args.inputs[0]), Ok)?;
    let output = Output::new(&path, &args.inputs)?;
    let output = if args.values { output.private() } else { output };
    let selection = args.selectors.selection();
    let source = match args.inputs.len() - 1 {
        0 => short_name(&args.inputs[0]),
        others => format!("{} and {others} more", short_name(&args.inputs[0])),
    };
    let filters = filters(&selection);
    let mut dump = Dump::of(&args.inputs, filters.is_empty());
    let loaded = load::read_with(&args.inputs, &selection, &mut |found| dump.parse(found))?;
    let heap = dump.page(&loaded, &source, args.values)?;
    let written = match heap {
        Some(heap) if !loaded.has_any_counts() => output.write(|out| heap.write(out)),
        heap => {
            let profile = loaded.into_aggregate(Detail::Timeline)?;
            // With heap=all alone, the sites are there to explain the dump.
            let is_of_sites = |measure| matches!(measure, Measure::Allocated | Measure::Live);
            let opens_on_heap = args.values || profile.whole.iter().all(|(measure, _)| is_of_sites(measure));
            let request = Request { source, filters, own: args.own.code(), heap, opens_on_heap };
            output.write(|out| hprofrs_viewer::write_profile(&profile, &request, out))
        }
    };
    written.map_err(|error| match args.output {
        Some(_) => error,
        None => anyhow!("{error:#}: choose another place with -o"),
    })?;
    if !output.is_stdout() {
        terminal::note(format_args!("wrote {}", path.display()));
    }
    if args.output.is_none() {
        open_in_browser(&path);
    }
    Ok(ExitCode::SUCCESS)
}

/// The selectors that leave something out, as on a command line.
pub(super) fn filters(selection: &Selection) -> Vec<String> {
    let times =
        [("since", selection.since), ("until", selection.until)].into_iter().filter_map(|(name, time)| {
            Some(match time? {
                TimeBound::AfterStart(ms) => format!("--{name} {}", units::millis(ms as f64)),
                TimeBound::At(ms) => format!("--{name} {}", units::utc(ms)),
            })
        });
    let texts = [("thread", &selection.threads), ("task", &selection.tasks), ("frame", &selection.frames)];
    let texts =
        texts.into_iter().flat_map(|(name, all)| all.iter().map(move |it| format!("--{name} {}", it.0)));
    let labels = selection.labels.0.iter().map(|label| format!("--label {label}"));
    times.chain(texts).chain(labels).collect()
}

/// For a title: without its folders.
pub(super) fn short_name(input: &Path) -> String {
    if input == Path::new("-") {
        return "standard input".to_owned();
    }
    input.file_name().unwrap_or(input.as_os_str()).to_string_lossy().into_owned()
}

/// `app.hprof.html` for `app.hprof`, and `logs.html` for `logs/`. A stream's page goes in the current folder.
fn page_beside(input: &Path) -> Result<PathBuf> {
    let path = match input.file_name().filter(|_| is_stored(input)) {
        Some(name) => {
            input.with_file_name([name, ".html".as_ref()].into_iter().collect::<std::ffi::OsString>())
        }
        None => PathBuf::from("profile.html"),
    };
    // The user did not choose this name, so only an earlier page may be replaced.
    let is_free = !path.is_file() || File::open(&path).is_ok_and(hprofrs_viewer::is_page);
    ensure!(
        is_free,
        "will not write over {}, which hprofrs did not write: choose a name with -o",
        path.display()
    );
    Ok(path)
}

/// Tries each command in `BROWSER`, then the desktop's own. An empty `BROWSER` means none.
fn open_in_browser(page: &Path) {
    let has_desktop =
        ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var(name).is_ok_and(|set| !set.is_empty()));
    let desktop_opener = if cfg!(windows) { Some("explorer") } else { has_desktop.then_some("xdg-open") };
    let commands = env::var("BROWSER").ok().or(desktop_opener.map(str::to_owned)).unwrap_or_default();
    // An absolute path cannot be taken for an option.
    let Ok(page) = std::path::absolute(page) else { return };
    for command in commands.split(if cfg!(windows) { ';' } else { ':' }) {
        let mut words = command.split_whitespace().filter(|&word| word != "%s");
        let Some(program) = words.next() else { continue };
        let mut browser = Command::new(program);
        browser.args(words).arg(&page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // A browser may run for hours, so it is not waited for.
        match browser.spawn() {
            Ok(_) => return,
            Err(error) => terminal::note(format_args!("cannot start the browser {program}: {error}")),
        }
    }
}
