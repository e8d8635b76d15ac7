//! What commands print. Data goes to stdout and all else to stderr.
//!
//! Colours come from `console::style`, which leaves them out under `NO_COLOR` and where there is no terminal.

mod progress;
mod table;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Context;
use console::style;

pub use hprofrs_analysis::units;
pub use hprofrs_model::names::escape;
pub use progress::Progress;
pub use table::Table;

/// The exit code for bad usage, or nothing readable. clap exits with the same.
pub const FAILURE: u8 = 2;

/// Writes to stdout. A reader that has gone, as `head` does, is no error and leaves the exit code alone.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(|out| {
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, InertJson))?;
        writeln!(out)
    })
}

/// JSON itself escapes only ASCII's controls, and terminals act on more.
struct InertJson;

impl serde_json::ser::Formatter for InertJson {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        match escape(text) {
            Cow::Borrowed(plain) => out.write_all(plain.as_bytes()),
            Cow::Owned(_) => text.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}")),
        }
    }
}

/// One line on stderr, escaped.
pub fn note(message: impl Display) {
    say("", message);
}

pub fn warn(message: impl Display) {
    say(style("warning: ").for_stderr().yellow().bold(), message);
}

/// A job's worth of warnings would bury its report, so only the first are printed.
pub fn warn_all(messages: &[String]) {
    const MOST: usize = 20;
    messages.iter().take(MOST).for_each(warn);
    if messages.len() > MOST {
        warn(format_args!("and {} more, which `hprofrs report --json` lists", messages.len() - MOST));
    }
}

pub fn error(message: impl Display) {
    say(style("error: ").for_stderr().red().bold(), message);
}

fn say(kind: impl Display, message: impl Display) {
    let line = format!("hprofrs: {kind}{}\n", escape(&message.to_string()));
    // There is nowhere to report that stderr is closed.
    let _ = io::stderr().write_all(line.as_bytes());
}
