//! The grammar of the text format, which the old agent's files must pass as well as ours.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;

const DATE: &str = r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}";
const SHARES: &str = r"[ \d]{1,2}\d\.\d\d% [ \d]{1,2}\d\.\d\d%";

/// The forms that a line may have in each section, and outside of any under the empty name.
static GRAMMAR: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let ranked = |last| {
        format!(r"rank   self  accum   count trace {last}|[ \d]{{4}} {SHARES} [ \d]{{7,}} 3\d{{5}} \S.*")
    };
    let forms = [
        (
            "",
            [
                r#"THREAD START \(obj=[0-9a-f]+, id = \d+, name=".*", group=".*"\)|THREAD END \(id = 2\d{5}\)"#,
                r"TRACE \d+:( \(thread=\d+\))?|\t<empty>|\t\S+\.\S+\(.+:(\d+|Unknown line)\)",
                r"WAIT: MONITOR L\S+;, timeout=\d+, thread 2\d{5}|WAITED: MONITOR L\S+;, time_waited=\d+, thread 2\d{5}",
                r"MONITOR DUMP BEGIN",
                &format!(r"(CPU SAMPLES|CPU TIME \(ms\)) BEGIN \(total = \d+\) {DATE}"),
                &format!(r"(MONITOR TIME BEGIN \(total = \d+ ms\)|SITES BEGIN \(ordered by live bytes\)) {DATE}"),
                &format!(r"HEAP DUMP BEGIN \(\d+ objects, \d+ bytes\) {DATE}"),
            ]
            .join("|"),
        ),
        ("CPU SAMPLES", ranked("method")),
        ("CPU TIME (ms)", ranked("method")),
        ("MONITOR TIME", ranked("monitor")),
        (
            "SITES",
            format!(
                " {{10}}percent {{10}}live {{10}}alloc'ed  stack class| rank   self  accum     bytes objs     bytes  objs \
                 trace name|[ 0-9]{{5}} {SHARES} [ 0-9]{{9,}} [ 0-9]{{4,}} [ 0-9]{{9,}} [ 0-9]{{5,}} 3[0-9]{{5}} .+"
            ),
        ),
        (
            "MONITOR DUMP",
            [
                r"    THREAD 2\d{5}, trace 3\d{5}, status: (S\|)?(intr\|)?(native\|)?(R|MW|CW|SL|ZO)|    MONITOR [L\[]\S+",
                r"\towner: thread 2\d{5}, entry count: \d+|\twaiting to (enter|be notified):( thread 2\d{5},?)*",
            ]
            .join("|"),
        ),
        (
            "HEAP DUMP",
            [
                r"ROOT [0-9a-f]+ \(kind=<[a-zA-Z ]+>.*\)|CLS [0-9a-f]+ \(name=\S+, trace=\d+\)|\t\S.*\t[0-9a-f]+",
                r"OBJ [0-9a-f]+ \(sz=\d+, trace=\d+, class=\S+@[0-9a-f]+\)",
                r"ARR [0-9a-f]+ \(sz=\d+, trace=\d+, nelems=\d+, elem type=\S+\)",
            ]
            .join("|"),
        ),
        ("header", format!(r"JAVA PROFILE 1\.0\.1, created {DATE}")),
        ("call pairs", r"\d+ \S+\(\S*\)\S+ (\S+\(\S*\)\S+|<unknown caller>) \d+".into()),
    ];
    forms.map(|(section, forms)| (section, Regex::new(&format!("^(?:{forms})$")).unwrap())).into()
});

#[track_caller]
fn assert_fits(section: &str, line: &str) {
    let forms = &GRAMMAR.iter().find(|(name, _)| *name == section).expect("a known section").1;
    assert!(forms.is_match(line), "in {section:?}: {line:?}");
}

/// The sections of a file, in order. Every line must fit, and every row name a trace that came before.
pub fn sections(file: &[u8]) -> Vec<String> {
    const CALL_PAIRS: &str = "count callee caller time";
    if file.starts_with(b"JAVA PROFILE 1.0.") && file[18] == 0 {
        return binary_sections(file);
    }
    let text = String::from_utf8_lossy(file);
    if text.starts_with(CALL_PAIRS) {
        text.lines().filter(|&line| line != CALL_PAIRS).for_each(|line| assert_fits("call pairs", line));
        return text.matches(CALL_PAIRS).map(str::to_owned).collect();
    }
    let (preamble, body) = text.split_once("\n--------\n\n").expect("the dashes");
    assert_fits("header", preamble.lines().next().unwrap());
    let (mut found, mut open, mut traces) = (Vec::new(), "", HashSet::new());
    for line in body.lines() {
        if line.strip_suffix(" END") == Some(open) {
            found.push(std::mem::take(&mut open).to_owned());
            continue;
        }
        assert_fits(open, line);
        let words = Vec::from_iter(line.split_whitespace());
        match open {
            // Each heap dump numbers the stacks of its threads from 1.
            "" if line.starts_with("TRACE ") && words[1].len() < "300000:".len() => {}
            "" if line.starts_with("TRACE ") => {
                assert!(traces.insert(words[1].trim_end_matches(':')), "{line}")
            }
            "" => open = line.split_once(" BEGIN").map_or("", |(name, _)| name),
            _ if line.contains('%') => {
                assert!(traces.contains(words[if open == "SITES" { 7 } else { 4 }]), "undefined: {line}")
            }
            _ => {}
        }
    }
    assert_eq!(open, "");
    found
}

fn binary_sections(file: &[u8]) -> Vec<String> {
    let (mut rest, mut found) = (&file[31..], Vec::new());
    while let Some((&[tag, _, _, _, _, length @ ..], body)) = rest.split_first_chunk::<9>() {
        rest = &body[u32::from_be_bytes(length) as usize..];
        found.push(match tag {
            0x0C | 0x2C => "binary heap dump",
            0x06 => "binary sites",
            0x0D => "binary samples",
            _ => continue,
        });
    }
    found.into_iter().map(str::to_owned).collect()
}
