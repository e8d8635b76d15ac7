//! What is in one object, and who refers to it?

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::bail;
use hprofrs_heap::{Contents, Datum, Detail, Entry, Link, Literal, Node, Snapshot};
use serde_json::{Value, json};

use super::owners::owner_json;
use super::parts::{
    Answer, datum_json, id, more, object_json, object_words, site_frames, stack_json, write_contents,
    write_item, write_sites, write_title,
};
use crate::terminal::Table;
use crate::terminal::units::{bytes, count, counted};

const CLASS_ROWS: usize = 5;

/// What the user's digits may mean. Without `0x` they are hexadecimal, as in a text dump, or decimal.
#[derive(Clone)]
pub(super) struct Id(Vec<u64>);

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
        let meanings: Vec<u64> = u64::from_str_radix(digits, 16).into_iter().chain(text.parse()).collect();
        if meanings.is_empty() {
            Err("an id is a number such as 0x7151a3f08; --class lists ids")
        } else {
            Ok(Self(meanings))
        }
    }
}

pub(super) struct Object<'a> {
    snapshot: &'a Snapshot,
    node: Node,
    /// Of a collection or an array.
    contents: Option<Contents>,
    referrer_count: u64,
    referrers: Vec<(Node, Link<'a>)>,
    children: Vec<Node>,
}

impl<'a> Object<'a> {
    pub fn new(snapshot: &'a Snapshot, Id(meanings): &Id, top: usize) -> anyhow::Result<Self> {
        let Some(node) = meanings.iter().find_map(|&id| snapshot.find(id)) else {
            let near = meanings
                .iter()
                .flat_map(|&wanted| snapshot.neighbours(wanted).map(move |node| (node, wanted)));
            let (_, wanted) = near.min_by_key(|&(node, wanted)| snapshot.id(node).abs_diff(wanted)).unzip();
            let wanted = wanted.unwrap_or(meanings[0]);
            let nearest = snapshot
                .neighbours(wanted)
                .map(|node| format!("{} ({})", id(snapshot, node), snapshot.class_name(node)));
            let nearest = nearest.collect::<Vec<_>>().join(" and ");
            bail!("{} has no object {wanted:#x}; nearest to it: {nearest}", snapshot.source().origin);
        };
        let (referrer_count, referrers) = snapshot.referrers(node, top);
        let contents = snapshot.collection(node, top).or_else(|| snapshot.array(node, top));
        Ok(Self {
            snapshot,
            node,
            contents,
            referrer_count,
            referrers,
            children: snapshot.largest_children(Some(node), top),
        })
    }

    /// What it retains, and its words.
    fn cells(&self, datum: Datum) -> [String; 2] {
        match datum.object() {
            Some(node) => [bytes(self.snapshot.retained(node).bytes), object_words(self.snapshot, node)],
            None => [String::new(), self.snapshot.brief(datum)],
        }
    }

    fn roots(&self) -> Vec<String> {
        let roots =
            self.snapshot.root_kinds(self.node).map(|kind| self.snapshot.root_words(kind, Detail::Values));
        roots.collect::<hprofrs_model::Set<_>>().into_iter().collect()
    }

    fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let (snapshot, node) = (self.snapshot, self.node);
        let retained = snapshot.retained(node);
        write_title(&format!("{} {}", snapshot.class_name(node), id(snapshot, node)), out)?;
        let value = match snapshot.literal(node) {
            Some(Literal::Text { text, length }) => {
                let is_whole = text.encode_utf16().count() as u64 == length;
                Some(if is_whole {
                    format!("\"{text}\"")
                } else {
                    format!("\"{text}\"... ({length} in all)")
                })
            }
            _ => snapshot.preview(node),
        };
        write_item("value", value, out)?;
        write_item("size", [bytes(snapshot.bytes(node))], out)?;
        write_item(
            "allocated",
            snapshot.site(node).into_iter().flat_map(|stack| site_frames(snapshot, stack)),
            out,
        )?;
        if !snapshot.is_reachable(node) {
            return write_item(
                "held by",
                ["no root: it is garbage, or held only by soft, weak or final references".to_owned()],
                out,
            );
        }
        write_item("held by", snapshot.path_words(node, Detail::Values), out)?;
        write_item("root", self.roots(), out)?;
        write_item("retained by", snapshot.dominator(node).map(|above| object_words(snapshot, above)), out)?;
        write_item(
            "retains",
            [format!("{} in {}", bytes(retained.bytes), counted(retained.objects, "object"))],
            out,
        )?;
        if retained.objects == 1 {
            return Ok(());
        }
        write_contents(&snapshot.contents(node), retained.bytes, CLASS_ROWS, out)?;
        write_sites(snapshot, &snapshot.sites(node), retained.bytes, out)
    }

    fn write_entries(&self, Contents { size, entries }: &Contents, out: &mut dyn Write) -> io::Result<()> {
        let is_map = entries.iter().any(|entry| entry.key.is_some());
        let mut table = Table::new(&[if is_map { "key" } else { ">index" }, ">retained", "value"]);
        for (index, &Entry { key, value }) in entries.iter().enumerate() {
            let key = key.map_or_else(
                || size.map(|_| index.to_string()).unwrap_or_default(),
                |key| self.snapshot.brief(key),
            );
            table.row([key].into_iter().chain(self.cells(value)));
        }
        size.and_then(|size| more(size, entries.len()))
            .into_iter()
            .for_each(|more| table.row(["", "", &more]));
        let size = size.map_or_else(|| "the first".to_owned(), count);
        table.write(&format!("{} ({size})", if is_map { "Entries" } else { "Elements" }), out)
    }
}

impl Answer for Object<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let snapshot = self.snapshot;
        self.write_summary(out)?;
        let fields = snapshot.fields(self.node);
        if !fields.is_empty() {
            let mut table = Table::new(&["name", ">retained", "value"]);
            fields
                .into_iter()
                .for_each(|(name, datum)| table.row([name.to_owned()].into_iter().chain(self.cells(datum))));
            table.write(
                if snapshot.represented_class(self.node).is_some() { "Statics" } else { "Fields" },
                out,
            )?;
        }
        self.contents.iter().try_for_each(|contents| self.write_entries(contents, out))?;

        let mut table = Table::new(&["reference", "from"]);
        for &(from, link) in &self.referrers {
            table.row([snapshot.spell_link(from, link, Detail::Values), object_words(snapshot, from)]);
        }
        more(self.referrer_count, self.referrers.len()).into_iter().for_each(|more| table.row([more]));
        table.write(&format!("Referrers ({})", count(self.referrer_count)), out)?;
        let mut table = Table::new(&[">retained", "object"]);
        self.children.iter().for_each(|&child| table.row(self.cells(Datum::Object(child))));
        if self.children.is_empty() {
            Ok(())
        } else {
            table.write("Largest objects that it retains directly", out)
        }
    }

    fn add_to(&self, heap: &mut Value) {
        let (snapshot, node) = (self.snapshot, self.node);
        let mut object = owner_json(snapshot, node);
        object["reachable"] = snapshot.is_reachable(node).into();
        object["retained_instances"] = snapshot.retained(node).objects.into();
        object["roots"] = self.roots().into();
        object["dominator"] = snapshot.dominator(node).map(|above| object_json(snapshot, above)).into();
        object["site"] = snapshot.site(node).map(|stack| stack_json(snapshot, stack)).into();
        let field = |(name, datum)| json!({"name": name, "value": datum_json(snapshot, datum)});
        object["fields"] = snapshot.fields(node).into_iter().map(field).collect();
        if let Some(Contents { size, entries }) = &self.contents {
            let entry = |&Entry { key, value }: &Entry| {
                let key = key.map(|key| ("key", datum_json(snapshot, key)));
                key.into_iter().chain([("value", datum_json(snapshot, value))]).collect::<Value>()
            };
            (object["size"], object["entries"]) = ((*size).into(), entries.iter().map(entry).collect());
        }
        let referrer = |&(from, link)| {
            let mut row = object_json(snapshot, from);
            row["reference"] = snapshot.spell_link(from, link, Detail::Values).into();
            row
        };
        object["referrer_count"] = self.referrer_count.into();
        object["referrers"] = self.referrers.iter().map(referrer).collect();
        object["children"] = self.children.iter().map(|&child| object_json(snapshot, child)).collect();
        heap["object"] = object;
    }
}
