use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use hprofrs_analysis::Detail;
use hprofrs_formats::{Export, folded, jfr, otlp, pprof};
use hprofrs_model::Measure;

use crate::load::{self, Loaded};
use crate::output::Output;
use crate::selectors::{Selectors, one_of};
use crate::terminal;

/// Write profiles in another format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hprofrs convert app.hprof --to jfr -o app.jfr && visualvm --openfile app.jfr
  hprofrs convert app.hprof --to pprof -o app.pprof && go tool pprof -top app.pprof
  hprofrs convert app.hprof --to folded --group-by thread | inferno-flamegraph > app.svg
  hprofrs convert app.hprof --to text --since 30s -o warm.hprof.txt")]
pub struct Args {
    /// Profiles, folders, YARN logs, or - for standard input; several are added up
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// What folded stacks count, what pprof shows first, which samples or bytes jfr gets, or the only one for otlp [default: the first recorded]
    #[arg(long, value_parser = one_of(&Measure::ALL, Measure::name))]
    metric: Option<Measure>,
    /// Add line numbers to folded stacks, as in a.B.run:12; the other formats always have them
    #[arg(long)]
    lines: bool,
    #[command(flatten)]
    selectors: Selectors,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Text hprof
    Text,
    /// Binary hprof
    Binary,
    /// One line for each stack, for flame graph tools
    Folded,
    /// For go tool pprof and profiling services
    Pprof,
    /// A flight recording, for VisualVM, Mission Control and jfr
    Jfr,
    /// OpenTelemetry profiles, as the body of an OTLP/HTTP request
    Otlp,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = Output::new(&args.output, &args.inputs)?;
    if !matches!(args.to, Format::Text | Format::Folded) {
        output.refuse_terminal()?;
    }
    let selection = args.selectors.selection();
    let grouped = !selection.group_by.is_empty();
    ensure!(
        !matches!(args.to, Format::Text | Format::Binary) || !(grouped || args.metric.is_some()),
        "--group-by and --metric do not apply to hprof, which keeps every task, thread and metric"
    );
    ensure!(
        args.to != Format::Otlp || !grouped,
        "--group-by does not apply to otlp, which keeps every task and thread"
    );
    let loaded = load::read(&args.inputs, &selection)?;
    let export = |loaded: Loaded, detail| {
        anyhow::Ok(Export::new(loaded.into_aggregate(detail)?, args.metric, grouped)?)
    };
    let hprof =
        |loaded: Loaded, format| loaded.write_hprof(&output, format).map(|said| terminal::warn_all(&said));
    match args.to {
        Format::Text => hprof(loaded, hprofrs_writer::Format::Text),
        Format::Binary => hprof(loaded, hprofrs_writer::Format::Binary),
        Format::Otlp => loaded
            .write_runs(&output, |outline, runs, out| otlp::write(&outline, runs, args.metric, out))
            .map(|said| terminal::warn_all(&said)),
        Format::Folded => {
            let export = export(loaded, Detail::Totals)?;
            output.write(|out| folded::write(&export, args.lines, out))
        }
        Format::Pprof => {
            let export = export(loaded, Detail::Totals)?;
            output.write(|out| pprof::write(&export, out))
        }
        Format::Jfr => {
            let export = export(loaded, Detail::Timeline)?;
            let recording = jfr::encode(&export)?;
            jfr::warning(&export).into_iter().for_each(terminal::warn);
            output.write(|out| out.write_all(&recording))
        }
    }?;
    Ok(ExitCode::SUCCESS)
}
