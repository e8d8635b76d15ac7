//! Values in a few words.

use super::collections::Entry;
use super::literals::{Datum, Literal};
use crate::jdk::Role;
use crate::{Node, Snapshot};

/// Of a string inside a preview.
const CHARACTERS: usize = 60;
/// Of a collection or an array.
const ENTRIES: usize = 5;
/// An object with more is no mere value.
const FIELDS: usize = 4;

impl Snapshot {
    /// The value of a literal, a class, a collection or an array, in one short line.
    pub fn preview(&self, node: Node) -> Option<String> {
        self.preview_within(node, 1)
    }

    /// As a key or an element reads: `"text"`, `42`, `Point{x=1, y=2}`, or else its class and id.
    pub fn brief(&self, datum: Datum) -> String {
        self.brief_within(datum, 1)
    }

    /// `levels` of objects are looked into.
    fn brief_within(&self, datum: Datum, levels: usize) -> String {
        match datum {
            Datum::Null => "null".to_owned(),
            Datum::Absent(id) => format!("{id:#x} (not in the dump)"),
            Datum::Boolean(value) => value.to_string(),
            Datum::Char(unit) => format!("'{}'", String::from_utf16_lossy(&[unit])),
            Datum::Integer(number) => number.to_string(),
            Datum::Float(number) => format!("{number:?}"),
            Datum::Double(number) => format!("{number:?}"),
            Datum::Object(node) => self
                .preview_within(node, levels)
                .or_else(|| self.small_object(node, levels.checked_sub(1)?))
                .unwrap_or_else(|| format!("{} {:#x}", simple_name(self.class_name(node)), self.id(node))),
        }
    }

    fn preview_within(&self, node: Node, levels: usize) -> Option<String> {
        if let Some(class) = self.represented_class(node) {
            return Some(format!("class {class}"));
        }
        match self.literal(node) {
            Some(Literal::Text { text, length }) => return Some(quoted(&text, length)),
            Some(Literal::Boxed(datum)) => return Some(self.brief_within(datum, 0)),
            Some(Literal::Constant(name)) => return Some(name),
            None => {}
        }
        let levels = levels.checked_sub(1)?;
        let brief = |datum| self.brief_within(datum, levels);
        if self.role(node) == Role::Array {
            let (length, elements) = self.elements(node, CHARACTERS)?;
            return Some(self.as_text(node, &elements).map_or_else(
                || listed(elements.iter().copied().take(ENTRIES).map(brief), Some(length), ["[", "]"]),
                |text| quoted(&text, length),
            ));
        }
        let contents = self.collection(node, ENTRIES)?;
        let is_map = contents.entries.iter().any(|entry| entry.key.is_some());
        let entries = contents.entries.into_iter().map(|Entry { key, value }| match key {
            Some(key) => format!("{}={}", brief(key), brief(value)),
            None => brief(value),
        });
        Some(listed(entries, contents.size, if is_map { ["{", "}"] } else { ["[", "]"] }))
    }

    /// Characters, and bytes that are printable ASCII.
    fn as_text(&self, array: Node, elements: &[Datum]) -> Option<String> {
        let is_bytes = self.class_name(array) == "byte[]";
        let units = elements.iter().map(|&element| match element {
            Datum::Char(unit) if unit != 0 => Some(unit),
            Datum::Integer(byte @ 0x20..0x7F) if is_bytes => Some(byte as u16),
            _ => None,
        });
        let units: Vec<u16> = units.collect::<Option<_>>()?;
        (!units.is_empty()).then(|| String::from_utf16_lossy(&units))
    }

    fn small_object(&self, node: Node, levels: usize) -> Option<String> {
        let mut fields = Some(self.fields(node))
            .filter(|fields| self.has_values() && (1..=FIELDS).contains(&fields.len()))?;
        // JDKs differ in the order that they dump them in.
        fields.sort_by_key(|&(name, _)| name);
        let fields =
            fields.into_iter().map(|(name, datum)| format!("{name}={}", self.brief_within(datum, levels)));
        Some(format!("{}{{{}}}", simple_name(self.class_name(node)), fields.collect::<Vec<_>>().join(", ")))
    }
}

fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// `length` is in UTF-16 units.
fn quoted(text: &str, length: u64) -> String {
    let start: String = text.chars().take(CHARACTERS).collect();
    let is_whole = start.encode_utf16().count() as u64 >= length;
    let start = start.replace('\\', r"\\").replace('"', "\\\"");
    if is_whole { format!("\"{start}\"") } else { format!("\"{start}\"... ({length} in all)") }
}

fn listed(items: impl Iterator<Item = String>, size: Option<u64>, [open, close]: [&str; 2]) -> String {
    let mut items: Vec<String> = items.collect();
    match size {
        Some(size) if size <= items.len() as u64 => {}
        Some(size) => items.push(format!("... {size} in all")),
        None => items.push("...".to_owned()),
    }
    format!("{open}{}{close}", items.join(", "))
}
