//! Puts the page's files and its data together.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

const TEMPLATE: &str = include_str!("../page/index.html");
const STYLE: &str = concat!(include_str!("../page/style.css"), include_str!("../page/heap.css"));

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
    "labels",
    "memory",
    "methods",
    "patterns",
    "queries",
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

/// Likewise, for a heap dump.
const HEAP_MODULES: &[&str] = &modules![
    "colors",
    "data",
    "dom",
    "flame-layout",
    "flame-paint",
    "format",
    "graph",
    "heap-findings",
    "heap-parts",
    "heap-tables",
    "heap-tree",
    "patterns",
    "shell",
    "state",
    "table",
    "heap-main",
];

/// A page has one of these or both, each with its own data and script. It shows one at a time.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Profile,
    Heap,
}

/// One module of them all, which works as long as no import renames anything.
fn script(modules: &[&str]) -> String {
    let mut script = String::new();
    let mut in_import = false;
    for line in modules.iter().flat_map(|module| module.lines()) {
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

/// The page opens on the first part.
pub(crate) fn write(parts: &[(Part, &[u8])], out: &mut dyn Write) -> io::Result<()> {
    let parts = parts.iter().map(|&(part, payload)| {
        let (id, name, modules) = match part {
            Part::Profile => ("data", "profile", MODULES),
            Part::Heap => ("heap-data", "heap", HEAP_MODULES),
        };
        let (data, script) = (BASE64_STANDARD.encode(payload), script(modules));
        format!(
            "<script id=\"{id}\" type=\"application/octet-stream\" data-part=\"{name}\">{data}</script>\n\
             <script type=\"module\">\n{script}</script>\n"
        )
    });
    out.write_all(
        TEMPLATE.replace("{{style}}", STYLE).replace("{{parts}}", &String::from_iter(parts)).as_bytes(),
    )
}
