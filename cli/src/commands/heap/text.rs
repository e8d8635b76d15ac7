//! The findings for people.

use std::cmp::Reverse;
use std::io::{self, Write};

use console::style;
use hprofrs_heap::{Amount, Layout, Owner, Retained};
use hprofrs_model::Symbols;

use super::findings::Findings;
use crate::terminal::units::{bytes, count, counted, percent};
use crate::terminal::{Table, escape};

/// Of each owner's classes and sites.
const ROWS_PER_OWNER: usize = 3;
/// Enough to get from a collection's insides to the code that filled it.
const FRAMES_PER_SITE: usize = 6;

pub(super) fn write(findings: &Findings<'_>, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let total = findings.histogram.total();
    let origin = findings.parsed.origin.to_string();
    writeln!(out, "{}: {}, {}", escape(&origin), counted(total.objects, "object"), bytes(total.bytes))?;
    if let Some(Layout { header, reference, alignment, is_known, .. }) = findings.histogram.layout {
        let verb = if is_known { "are for" } else { "assume" };
        let header = if header == 0 { String::new() } else { format!("{header}-byte headers, ") };
        writeln!(out, "Sizes {verb} {header}{reference}-byte references and {alignment}-byte alignment.")?;
    }
    let Some(retained) = findings.retained else { return write_classes(findings, top, out) };

    let rest = total.bytes.saturating_sub(retained.reachable.bytes);
    let lacks_roots = retained.threads_without_roots > 0;
    let parked = if lacks_roots { "held by virtual threads whose roots are missing, or " } else { "" };
    writeln!(
        out,
        "{} is strongly reachable; {} ({}) is {parked}garbage, or held only by soft, weak or final references.",
        bytes(retained.reachable.bytes),
        bytes(rest),
        percent(rest, total.bytes)
    )?;
    if lacks_roots {
        write_contents(&retained.unreached, rest, out)?;
    }
    write_classes(findings, top, out)?;
    write_owners(retained, &findings.parsed.profile.symbols, out)
}

fn write_classes(findings: &Findings<'_>, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let total = findings.histogram.total().bytes;
    let mut classes: Vec<_> = findings.classes().collect();
    classes.sort_by_key(|&(_, _, retained)| Reverse(retained));
    let mut table = Table::new(&[">retained", ">bytes", ">share", ">instances", "class"]);
    for &(name, amount, retained) in classes.iter().take(top) {
        let retained = retained.map(bytes).unwrap_or_default();
        table.row([
            &retained,
            &bytes(amount.bytes),
            &percent(amount.bytes, total),
            &count(amount.objects),
            name,
        ]);
    }
    if let Some(rest @ [_, ..]) = classes.get(top..) {
        let size = rest.iter().fold(0, |sum: u64, (_, amount, _)| sum.saturating_add(amount.bytes));
        let instances = rest.iter().map(|(_, amount, _)| amount.objects).sum();
        let name = format!("({} more)", count(rest.len() as u64));
        table.row([String::new(), bytes(size), percent(size, total), count(instances), name]);
    }
    table.write(
        if findings.retained.is_some() { "Classes by retained bytes" } else { "Classes by bytes" },
        out,
    )
}

fn write_owners(retained: &Retained, symbols: &Symbols, out: &mut dyn Write) -> io::Result<()> {
    for (number, owner) in (1..).zip(&retained.owners) {
        let size = owner.object.retained_bytes;
        let share = percent(size, retained.reachable.bytes);
        let title = format!("Owner {number}: {} retains {} ({share})", owner.object.class, bytes(size));
        writeln!(out, "\n{}", style(escape(&title)).bold())?;
        write_item("held by", owner.object.path.iter().cloned(), out)?;
        if let Some(core) = &owner.core {
            // Whatever leads to the core leads through its owner.
            let way = core.path.strip_prefix(owner.object.path.as_slice()).unwrap_or(&core.path);
            let heading = format!("{} ({}), by way of", core.class, bytes(core.retained_bytes));
            write_item(
                "mostly in",
                [heading].into_iter().chain(way.iter().map(|step| format!("  {step}"))),
                out,
            )?;
        }
        write_contents(&owner.contents, size, out)?;
        if retained.has_sites {
            let label = if retained.sites_are_estimates { "allocated (est.)" } else { "allocated" };
            write_item(label, site_lines(owner, symbols), out)?;
        }
    }
    if !retained.has_sites && !retained.owners.is_empty() {
        writeln!(
            out,
            "\nNo object in this dump says where it was allocated. The agent's heap=all records that."
        )?;
    }
    Ok(())
}

fn write_contents(classes: &[(String, Amount)], whole: u64, out: &mut dyn Write) -> io::Result<()> {
    let line = |(class, amount): &(String, Amount)| {
        part(amount.bytes, whole, &format!("{class} ({})", count(amount.objects)))
    };
    write_item("made of", classes.iter().take(ROWS_PER_OWNER).map(line), out)
}

fn site_lines(owner: &Owner, symbols: &Symbols) -> Vec<String> {
    let size = owner.object.retained_bytes;
    let (shown, rest) = owner.sites.split_at(owner.sites.len().min(ROWS_PER_OWNER));
    let mut lines = Vec::new();
    for site in shown {
        lines.push(part(site.bytes, size, &site.class));
        let frames = symbols.stack(site.stack).iter().take(FRAMES_PER_SITE);
        lines.extend(frames.map(|&frame| format!("{:22}at {}", "", symbols.frame_label(frame))));
    }
    if !rest.is_empty() {
        let sum = rest.iter().map(|site| site.bytes).sum();
        lines.push(part(sum, size, &counted(rest.len() as u64, "other site")));
    }
    lines.push(part(owner.bytes_without_site(), size, "no known site"));
    lines
}

fn part(size: u64, whole: u64, what: &str) -> String {
    format!("{:>11} {:>6}  {what}", bytes(size), percent(size, whole))
}

fn write_item(label: &str, lines: impl IntoIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(lines)
        .try_for_each(|(label, line)| writeln!(out, "  {:16}  {}", style(label).dim(), escape(&line)))
}
