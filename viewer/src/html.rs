//! Puts the page's files and its data together.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

const TEMPLATE: &str = include_str!("../page/index.html");
const STYLE: &str = include_str!("../page/style.css");

macro_rules! modules {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("../page/", $name, ".js"))),*] };
}

/// They share one scope in the page. Only `main` does anything as it loads, so it comes last.
const MODULES: &[&str] = &modules![
    "boxes",
    "changes",
    "clock",
    "colors",
    "data",
    "dom",
    "facts",
    "findings",
    "flame",
    "flame-layout",
    "flame-paint",
    "format",
    "graph",
    "job",
    "memory",
    "methods",
    "patterns",
    "selection",
    "shell",
    "state",
    "strip",
    "table",
    "toolbar",
    "tracks",
    "weights",
    "main",
];

/// One module of them all, which works as long as no import renames anything.
fn script() -> String {
    let mut script = String::new();
    let mut in_import = false;
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if in_import || line.starts_with("import ") {
            in_import = !line.ends_with(';');
        } else {
            script.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
    script
}

/// Whether a file that starts like this is one of our pages.
pub fn is_page(file: impl Read) -> bool {
    let mut head = Vec::new();
    file.take(512).read_to_end(&mut head).is_ok()
        && String::from_utf8_lossy(&head).contains(r#"<meta name="generator" content="hprofrs""#)
}

pub(crate) fn write(payload: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let page = TEMPLATE.replace("{{style}}", STYLE).replace("{{script}}", &script());
    out.write_all(page.replace("{{data}}", &BASE64_STANDARD.encode(payload)).as_bytes())
}
