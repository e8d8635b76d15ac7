//! The page of a heap dump. `page/heap-types.js` describes its data.
//!
//! Whatever the program stored in its objects reaches the page only through [`Parts::value`], [`Parts::detail`] and
//! the names of threads, each of which looks at `has_values`.

use std::borrow::Cow;
use std::io::{self, Write};

use hprofrs_analysis::is_jdk_class;
use hprofrs_heap::{
    Amount, Detail, Group, Node, Snapshot, Stack, Suspect, SuspectLoader, Suspicion, Thread, Waste,
};
use hprofrs_model::names;
use serde_json::{Value, json};

use crate::column::deflate;
use crate::html;

/// Before base64, which adds a third. It leaves a page of 10 MB room for the script, and for a profile beside the dump.
const MOST_PACKED_BYTES: usize = 4 << 20;
const LONGEST_TEXT: usize = 300;
const MOST_GROUPS: usize = 30_000;
const MOST_CLASSES: usize = 30_000;
const MOST_WASTE_ROWS: usize = 1000;
const MOST_THREADS: usize = 2000;
const MOST_FRAMES: usize = 100;
const MOST_PATHS: usize = 200;
const MOST_WARNINGS: usize = 20;
/// Of a suspect's classes and sites, a frame's locals, and class loaders.
const FEW_ROWS: usize = 5;
/// Enough to get from a collection's insides to the code that filled it.
const FRAMES_PER_SITE: usize = 6;

pub struct HeapRequest<'a> {
    pub title: &'a str,
    pub warnings: &'a [String],
    pub waste: Option<&'a Waste>,
    /// Whether the page may show what the program stored in its objects.
    pub has_values: bool,
}

/// What a page shows of a dump, ready to be put in one.
#[derive(Clone)]
pub struct HeapPage(pub(crate) Vec<u8>);

impl HeapPage {
    pub fn new(snapshot: &Snapshot, request: &HeapRequest<'_>) -> io::Result<Self> {
        let parts = Parts { snapshot, has_values: request.has_values };
        let mut data = parts.all(request);
        clip(&mut data);
        loop {
            let packed = deflate(&serde_json::to_vec(&data)?);
            if packed.len() <= MOST_PACKED_BYTES {
                return Ok(Self(packed));
            }
            // Each list has the largest first, and a branch comes after the one above it. All else is small.
            for list in ["branches", "classes", "threads", "waste"] {
                data[list].as_array_mut().into_iter().for_each(|list| list.truncate(list.len().div_ceil(2)));
            }
        }
    }

    /// A page with nothing else.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        html::write(&[(html::Part::Heap, &self.0)], &[], out)
    }
}

/// A name may be of any length, and a value may have marks that hide or reorder text. Warnings are our own, and name a file.
fn clip(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
                text.replace_range(end.., "…");
            }
            if let Cow::Owned(escaped) = names::escape(text) {
                *text = escaped;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(clip),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| *key != "warnings").for_each(|(_, field)| clip(field))
        }
        _ => {}
    }
}

fn is_primitive_array(class: &str) -> bool {
    ["boolean[", "byte[", "char[", "short[", "int[", "long[", "float[", "double["]
        .iter()
        .any(|start| class.starts_with(start))
}

fn amount(Amount { objects, bytes }: Amount) -> Value {
    json!({"objects": objects, "bytes": bytes})
}

struct Parts<'a> {
    snapshot: &'a Snapshot,
    has_values: bool,
}

impl Parts<'_> {
    fn value(&self, node: Node) -> Option<String> {
        self.has_values.then(|| self.snapshot.preview(node))?
    }

    fn detail(&self) -> Detail {
        if self.has_values { Detail::Values } else { Detail::Places }
    }

    fn all(&self, request: &HeapRequest<'_>) -> Value {
        let snapshot = self.snapshot;
        let groups = snapshot.groups(MOST_GROUPS, self.detail());
        let (mut classes, threads) = (snapshot.histogram().classes(), snapshot.threads());
        classes.sort_by_cached_key(|(name, own)| {
            std::cmp::Reverse(snapshot.retained_by_class(name).max(own.bytes))
        });
        let class = |&(name, own): &(&str, Amount)| json!({"name": name, "objects": own.objects, "bytes": own.bytes, "retained": snapshot.retained_by_class(name)});
        let kinds = request.waste.map(Waste::by_kind).unwrap_or_default();
        let loaders = snapshot.loaders().suspects;
        let warnings = request.warnings.iter().take(MOST_WARNINGS);
        json!({
            "title": request.title,
            "hasValues": self.has_values,
            "warnings": warnings.map(|text| text.chars().take(4 * LONGEST_TEXT).collect::<String>()).collect::<Value>(),
            "whole": amount(snapshot.histogram().total()),
            "reachable": amount(snapshot.reachable()),
            "sites": snapshot.has_sites().then(|| if snapshot.sites_are_estimates() { "estimated" } else { "exact" }),
            "suspects": snapshot.suspects().iter().map(|suspect| self.suspect(suspect, &groups)).collect::<Value>(),
            "loaders": loaders.iter().take(FEW_ROWS).map(|loader| self.loader(loader)).collect::<Value>(),
            "loaderCount": loaders.len(),
            "branches": groups.iter().enumerate().map(|(place, group)| self.branch(place, group)).collect::<Value>(),
            "classes": classes.iter().take(MOST_CLASSES).map(class).collect::<Value>(),
            "classCount": classes.len(),
            "waste": request.waste.map(|waste| self.waste(waste)),
            "wasteKinds": kinds.iter().map(|(kind, sum)| json!({"kind": kind.words(), "bytes": sum.bytes})).collect::<Value>(),
            "threads": threads.iter().take(MOST_THREADS).map(|thread| self.thread(thread)).collect::<Value>(),
            "threadCount": threads.len(),
        })
    }

    fn site_frames(&self, stack: Stack) -> Value {
        self.snapshot.frames(stack).take(FRAMES_PER_SITE).map(ToString::to_string).collect()
    }

    fn suspect(&self, suspect: &Suspect<'_>, groups: &[Group]) -> Value {
        let snapshot = self.snapshot;
        let is_it = |group: &Group| {
            group.above == 0 && (group.largest, group.count) == (Some(suspect.largest), suspect.count)
        };
        // Of many owners, one from the largest group shows how most are held.
        let class = snapshot.class_name(suspect.largest);
        let alike = groups.iter().filter(|group| group.above == 0 && group.count > 1 && suspect.count > 1);
        let example =
            alike.filter_map(|group| group.largest).find(|&node| snapshot.class_name(node) == class);
        let contents = suspect
            .contents
            .iter()
            .take(FEW_ROWS)
            .map(|&(name, own)| json!({"name": name, "objects": own.objects, "bytes": own.bytes}));
        let sites = suspect.sites.iter().take(FEW_ROWS).map(|site| {
            let caller = snapshot.frames(site.stack).find(|frame| !is_jdk_class(&frame.method));
            let line = caller.or(snapshot.frames(site.stack).next()).map(ToString::to_string);
            json!({"class": site.class, "bytes": site.bytes, "line": line, "frames": self.site_frames(site.stack)})
        });
        json!({
            "class": class,
            "count": suspect.count,
            "bytes": suspect.retained_bytes,
            "branch": groups.iter().position(is_it),
            "path": snapshot.path_words(example.unwrap_or(suspect.largest), self.detail()),
            "contents": contents.collect::<Value>(),
            "sites": sites.collect::<Value>(),
        })
    }

    fn loader(&self, loader: &SuspectLoader) -> Value {
        json!({
            "class": self.snapshot.class_name(loader.object),
            "reason": match loader.suspicion {
                Suspicion::Closed => "was closed, but is still alive",
                Suspicion::Stopped => "was stopped, but is still alive",
                Suspicion::Repeated => "has the same classes as other loaders",
            },
            "bytes": loader.retained_bytes,
            "path": self.snapshot.path_words(loader.object, self.detail()),
        })
    }

    fn branch(&self, place: usize, group: &Group) -> Value {
        let snapshot = self.snapshot;
        let class = group.largest.map_or("", |node| snapshot.class_name(node));
        let mut branch = json!({
            "above": group.above,
            "class": class,
            "isOwn": !is_jdk_class(class) && !is_primitive_array(class),
            "via": group.via,
            "count": group.count,
            "objects": group.retained.objects,
            "bytes": group.retained.bytes,
            "ownBytes": group.own_bytes,
        });
        let Some(node) = group.largest else { return branch };
        if group.count == 1 {
            branch["id"] = format!("{:#x}", snapshot.id(node)).into();
            let value = snapshot.represented_class(node).map(|class| format!("class {class}"));
            value.or_else(|| self.value(node)).into_iter().for_each(|value| branch["value"] = value.into());
        }
        if group.above == 0 && place <= MOST_PATHS {
            branch["path"] = snapshot
                .path_words(node, if group.count == 1 { self.detail() } else { Detail::Shape })
                .into();
        }
        branch
    }

    fn waste(&self, waste: &Waste) -> Value {
        let rows = waste.rows.iter().take(MOST_WASTE_ROWS).map(|row| {
            json!({
                "kind": row.kind.words(),
                "class": self.snapshot.class_name(row.example),
                "count": row.amount.objects,
                "bytes": row.amount.bytes,
                "heldBy": row.held_by,
                "value": self.value(row.example),
                "frames": row.sites.first().map_or(json!([]), |site| self.site_frames(site.stack)),
            })
        });
        rows.collect()
    }

    fn thread(&self, thread: &Thread) -> Value {
        let snapshot = self.snapshot;
        let locals = |depth: Option<u32>| -> Vec<Value> {
            let held = thread.locals.iter().filter(|local| local.depth == depth).take(FEW_ROWS);
            let local = |node| json!({"class": snapshot.class_name(node), "bytes": snapshot.retained(node).bytes, "value": self.value(node)});
            held.map(|held| local(held.object)).collect()
        };
        // Of a deep stack both ends are kept: the outer frames tend to hold the most.
        let count = snapshot.frames(thread.stack).len();
        let left_out = MOST_FRAMES / 2..count.saturating_sub(MOST_FRAMES / 2);
        let frames = snapshot.frames(thread.stack).enumerate().filter_map(|(depth, frame)| {
            match left_out.contains(&depth) {
                false => Some(json!({"name": frame.to_string(), "locals": locals(Some(depth as u32))})),
                true => (depth == left_out.start)
                    .then(|| json!({"name": format!("<{} more>", left_out.len()), "locals": []})),
            }
        });
        let native = Some(locals(None)).filter(|locals| !locals.is_empty());
        let name = thread.object.filter(|_| self.has_values).and_then(|object| snapshot.thread_name(object));
        json!({
            "name": name.unwrap_or_else(|| format!("thread {}", thread.serial)),
            "class": thread.object.map_or("", |object| snapshot.class_name(object)),
            "bytes": thread.retained_bytes,
            "frames": frames.chain(native.map(|locals| json!({"name": "<native code>", "locals": locals}))).collect::<Value>(),
        })
    }
}
