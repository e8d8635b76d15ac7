//! What the answers have in common.

use std::io::{self, Write};

use console::style;
use hprofrs_heap::{Amount, Datum, Detail, HeldSite, Literal, Node, Snapshot, Stack};
use serde_json::{Value, json};

use crate::terminal::escape;
use crate::terminal::units::{bytes, count, counted, percent};

/// Of the classes and the sites beneath one object.
pub(super) const FEW_ROWS: usize = 3;
/// Enough to get from a collection's insides to the code that filled it.
const FRAMES_PER_SITE: usize = 6;

pub(super) trait Answer {
    /// Whatever comes from the dump is escaped.
    fn write(&self, out: &mut dyn Write) -> io::Result<()>;

    /// Sets its keys in the document's `heap`.
    fn add_to(&self, heap: &mut Value);
}

pub(super) fn id(snapshot: &Snapshot, node: Node) -> String {
    format!("{:#x}", snapshot.id(node))
}

/// `java.lang.String 0x7f30 "text"`
pub(super) fn object_words(snapshot: &Snapshot, node: Node) -> String {
    let value = snapshot.preview(node).map(|value| format!(" {value}")).unwrap_or_default();
    format!("{} {}{value}", snapshot.class_name(node), id(snapshot, node))
}

pub(super) fn write_title(title: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{}", style(escape(title)).bold())
}

pub(super) fn write_item(
    label: &str,
    lines: impl IntoIterator<Item = String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(lines)
        .try_for_each(|(label, line)| writeln!(out, "  {:16}  {}", style(label).dim(), escape(&line)))
}

pub(super) fn write_contents(
    classes: &[(&str, Amount)],
    whole: u64,
    rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let line = |(class, amount): &(&str, Amount)| {
        part(amount.bytes, whole, &format!("{class} ({})", count(amount.objects)))
    };
    write_item("made of", classes.iter().take(rows).map(line), out)
}

/// Nothing, if the dump has no sites.
pub(super) fn write_sites(
    snapshot: &Snapshot,
    sites: &[HeldSite],
    whole: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    if !snapshot.has_sites() {
        return Ok(());
    }
    let (shown, rest) = sites.split_at(sites.len().min(FEW_ROWS));
    let mut lines = Vec::new();
    for site in shown {
        lines.push(part(site.bytes, whole, &site.class));
        lines.extend(site_frames(snapshot, site.stack).map(|frame| format!("{:22}{frame}", "")));
    }
    if !rest.is_empty() {
        lines.push(part(site_bytes(rest), whole, &counted(rest.len() as u64, "other site")));
    }
    lines.push(part(whole - site_bytes(sites), whole, "no known site"));
    write_item(if snapshot.sites_are_estimates() { "allocated (est.)" } else { "allocated" }, lines, out)
}

pub(super) fn site_frames(snapshot: &Snapshot, stack: Stack) -> impl Iterator<Item = String> {
    snapshot.frames(stack).take(FRAMES_PER_SITE).map(|frame| format!("at {frame}"))
}

pub(super) fn site_bytes(sites: &[HeldSite]) -> u64 {
    sites.iter().map(|site| site.bytes).sum()
}

pub(super) fn part(size: u64, whole: u64, what: &str) -> String {
    format!("{:>11} {:>6}  {what}", bytes(size), percent(size, whole))
}

/// `... and 5 more`, if there are any.
pub(super) fn more(total: u64, shown: usize) -> Option<String> {
    (total > shown as u64).then(|| format!("... and {} more", count(total - shown as u64)))
}

pub(super) fn class_json(name: &str, amount: Amount) -> Value {
    json!({"name": name, "instances": amount.objects, "bytes": amount.bytes})
}

/// A string, a box or an enum has its `value`, and a collection, an array or a class a `preview`.
pub(super) fn object_json(snapshot: &Snapshot, node: Node) -> Value {
    let mut object = json!({
        "class": snapshot.class_name(node),
        "id": id(snapshot, node),
        "bytes": snapshot.bytes(node),
        "retained_bytes": snapshot.retained(node).bytes,
    });
    match snapshot.literal(node) {
        Some(Literal::Text { text, length }) => {
            (object["value"], object["length"]) = (text.into(), length.into())
        }
        Some(Literal::Boxed(datum)) => object["value"] = datum_json(snapshot, datum),
        Some(Literal::Constant(name)) => object["value"] = name.into(),
        None => snapshot.preview(node).into_iter().for_each(|preview| object["preview"] = preview.into()),
    }
    object
}

pub(super) fn held_json(snapshot: &Snapshot, node: Node) -> Value {
    let mut object = object_json(snapshot, node);
    object["path"] = snapshot.path_words(node, Detail::Values).into();
    object
}

pub(super) fn datum_json(snapshot: &Snapshot, datum: Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Object(node) => object_json(snapshot, node),
        Datum::Absent(id) => json!({"class": null, "id": format!("{id:#x}")}),
        Datum::Boolean(value) => value.into(),
        Datum::Char(unit) => String::from_utf16_lossy(&[unit]).into(),
        Datum::Integer(number) => number.into(),
        // By way of its digits, which keeps a float short. JSON has no number for NaN or infinity.
        Datum::Float(_) | Datum::Double(_) => {
            let digits = snapshot.brief(datum);
            digits
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map_or_else(|| digits.into(), Value::Number)
        }
    }
}

pub(super) fn stack_json(snapshot: &Snapshot, stack: Stack) -> Value {
    let frames = snapshot.frames(stack);
    json!({
        "stack": frames.clone().map(|frame| &*frame.method).collect::<Value>(),
        "lines": frames.map(|frame| frame.line).collect::<Value>(),
    })
}

pub(super) fn sites_json(snapshot: &Snapshot, sites: &[HeldSite]) -> Value {
    let estimated = !sites.is_empty() && snapshot.sites_are_estimates();
    let site = |site: &HeldSite| {
        let mut row = stack_json(snapshot, site.stack);
        (row["class"], row["bytes"], row["estimated"]) =
            (json!(site.class), site.bytes.into(), estimated.into());
        row
    };
    sites.iter().map(site).collect()
}
