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
    "columns",
    "data",
    "dom",
    "facts",
    "findings",
    "flame",
    "flame-layout",
    "flame-paint",
    "format",
    "graph",
    "inflate",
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
    "tree",
    "weights",
    "main",
];

/// Likewise, for a heap dump.
const HEAP_MODULES: &[&str] = &modules![
    "colors",
    "dom",
    "flame-layout",
    "flame-paint",
    "format",
    "graph",
    "heap-findings",
    "heap-parts",
    "heap-tables",
    "heap-tree",
    "inflate",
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

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Profile => "profile",
            Self::Heap => "heap",
        }
    }

    fn modules(self) -> &'static [&'static str] {
        match self {
            Self::Profile => MODULES,
            Self::Heap => HEAP_MODULES,
        }
    }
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

/// The page opens on the first part. The `pieces` of a profile's stacks come last, and no script waits for the browser to
/// read them.
pub(crate) fn write(parts: &[(Part, &[u8])], pieces: &[Vec<u8>], out: &mut dyn Write) -> io::Result<()> {
    let (start, end) = TEMPLATE.split_once("{{parts}}").expect("the template has a place for the parts");
    out.write_all(start.replace("{{style}}", STYLE).as_bytes())?;
    for &(part, data) in parts {
        write_data(&format!("data-part=\"{}\"", part.name()), data, out)?;
    }
    for (part, _) in parts {
        write!(out, "<script type=\"module\" async>\n{}</script>\n", script(part.modules()))?;
    }
    pieces.iter().try_for_each(|piece| write_data("data-piece", piece, out))?;
    out.write_all(end.as_bytes())
}

fn write_data(attribute: &str, data: &[u8], out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<script type=\"application/octet-stream\" {attribute}>{}</script>",
        BASE64_STANDARD.encode(data)
    )
}
