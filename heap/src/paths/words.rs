//! Paths and roots in words.

use super::steps::Step;
use crate::jdk::{Role, Storage};
use crate::objects::Via;
use crate::{Datum, Link, Node, RootKind, Snapshot};

/// Of a longer path, this many steps are shown at each end.
pub(super) const END_STEPS: usize = 12;

/// How much the words of a path tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Only classes, fields and methods, so it is the same for like objects, in any dump: `java.util.ArrayList[*]`.
    Shape,
    /// Also indexes and the serials of threads.
    Places,
    /// Also what the program stored: the keys of maps, and the names of threads.
    Values,
}

impl Link<'_> {
    pub(crate) fn of(self, class: &str, detail: Detail) -> String {
        match self {
            Self::Field(field) => format!("{class}.{field}"),
            Self::Element(index) if detail > Detail::Shape => class.replacen("[]", &format!("[{index}]"), 1),
            Self::Element(_) | Self::Unnamed if class.ends_with("[]") => class.replacen("[]", "[*]", 1),
            Self::Internal(link) => format!("{class}.<{link}>"),
            Self::Element(_) | Self::Unnamed => format!("{class}.<field>"),
        }
    }
}

impl Snapshot {
    /// A path of over 25 steps is shortened in the middle.
    pub fn path_words(&self, node: Node, detail: Detail) -> Vec<String> {
        let mut steps = self.path(node);
        let root = usize::from(matches!(steps.first(), Some(Step::Root(_))));
        if steps.len() > root + 2 * END_STEPS + 1 {
            let middle = steps.drain(root + END_STEPS..steps.len() - END_STEPS);
            let left_out = middle.map(|step| if let Step::Gap(count) = step { count } else { 1 }).sum();
            steps.insert(root + END_STEPS, Step::Gap(left_out));
        }
        steps.into_iter().map(|step| self.spell(step, detail)).collect()
    }

    pub fn spell(&self, step: Step, detail: Detail) -> String {
        match step {
            Step::Root(root) => self.spell_root(root, detail),
            Step::Reference { from, to } => {
                self.spell_link(from, self.link(self.via_in(from, to, detail)), detail)
            }
            Step::Member { collection, inner, holder, to } => {
                format!(
                    "{}{}",
                    self.class_name(collection),
                    self.spell_member([collection, inner, holder, to], detail)
                )
            }
            Step::Gap(_) if detail == Detail::Shape => "<more>".to_owned(),
            Step::Gap(count) => format!("<{count} more>"),
        }
    }

    /// `a.B.field`, or `a.B[3]`
    pub fn spell_link(&self, from: Node, link: Link<'_>, detail: Detail) -> String {
        link.of(self.represented_class(from).unwrap_or_else(|| self.class_name(from)), detail)
    }

    /// Spares the search of a long array where the index is not wanted.
    fn via_in(&self, from: Node, to: Node, detail: Detail) -> Via {
        let is_element = self.role(from) == Role::Array && self.graph.class(to.0).is_none();
        if is_element && detail == Detail::Shape { Via::Element(0) } else { self.via(from, to) }
    }

    fn spell_member(&self, [collection, inner, holder, to]: [Node; 4], detail: Detail) -> String {
        const KEY: &str = ".<key>";
        const ELEMENT: &str = ".<element>";
        let under = |key: &dyn Fn() -> Option<Datum>| match (detail == Detail::Values).then(key).flatten() {
            Some(key) => format!("[{}]", self.brief(key)),
            None => "[*]".to_owned(),
        };
        let storage = |node| self.as_collection(node).map(|collection| collection.storage);
        let is_set = matches!(storage(collection), Some(Storage::Keys(_)))
            || self.class_name(collection).ends_with("Set");
        if holder == to {
            return under(&|| self.key_of(holder)) + ".<entry>";
        }
        // Only its index tells a key from a value where they take turns.
        let needed = if storage(inner) == Some(Storage::Pairs) { Detail::Places } else { detail };
        match (storage(inner), self.link(self.via_in(holder, to, needed))) {
            _ if is_set => ELEMENT.to_owned(),
            (_, Link::Field("value" | "val")) => under(&|| self.key_of(holder)),
            (Some(Storage::Pair(key, value)), Link::Field(field)) if field == value => {
                under(&|| Some(self.field(holder, key).into()))
            }
            (Some(Storage::Pairs), Link::Element(index)) if index % 2 == 1 => {
                under(&|| Some(self.unmasked(self.slot(holder, index - 1)?)))
            }
            (Some(Storage::EnumMap), Link::Element(index)) => {
                under(&|| self.slot(self.field(inner, "keyUniverse")?, index).map(Datum::Object))
            }
            (Some(Storage::Pair(..) | Storage::Pairs), _) | (_, Link::Field("key")) => KEY.to_owned(),
            (Some(Storage::List(_)), Link::Element(index)) if detail > Detail::Shape => format!("[{index}]"),
            (Some(Storage::List(_)), _) => "[*]".to_owned(),
            _ => ELEMENT.to_owned(),
        }
    }

    fn spell_root(&self, root: Node, detail: Detail) -> String {
        let rank = |kind: &RootKind| match kind {
            RootKind::Thread { .. } => 0,
            RootKind::JavaFrame { .. } => 1,
            RootKind::Unknown => 3,
            _ => 2,
        };
        self.root_words(self.root_kinds(root).min_by_key(rank).unwrap_or(RootKind::SystemClass), detail)
    }

    /// `<local variable in a.B.run, thread "main">`
    pub fn root_words(&self, kind: RootKind, detail: Detail) -> String {
        let (what, thread, depth) = match kind {
            RootKind::Thread { thread, .. } => {
                return format!("<{}>", self.thread_words(thread, detail).as_deref().unwrap_or("thread"));
            }
            RootKind::JavaFrame { thread, depth } => ("local variable", Some(thread), Some(depth)),
            RootKind::JniLocal { thread, depth } => ("JNI local", Some(thread), Some(depth)),
            RootKind::NativeStack { thread } => ("native stack", Some(thread), None),
            RootKind::ThreadBlock { thread } => ("thread block", Some(thread), None),
            RootKind::JniGlobal => ("JNI global", None, None),
            RootKind::SystemClass => ("system class", None, None),
            RootKind::Monitor => ("held monitor", None, None),
            RootKind::Inferred => ("unknown root, such as a local variable", None, None),
            RootKind::Unknown => ("other root", None, None),
        };
        let frame =
            |(thread, depth)| self.frames(self.facts.stacks.threads.get(&thread)?.1).nth(depth as usize);
        let method = thread.zip(depth).and_then(frame).map(|frame| format!(" in {}", frame.method));
        let thread =
            thread.and_then(|thread| self.thread_words(thread, detail)).map(|thread| format!(", {thread}"));
        format!("<{what}{}{}>", method.unwrap_or_default(), thread.unwrap_or_default())
    }

    fn thread_words(&self, serial: u32, detail: Detail) -> Option<String> {
        let &(object, _) = self.facts.stacks.threads.get(&serial).filter(|_| detail > Detail::Shape)?;
        let name =
            object.filter(|_| detail == Detail::Values).and_then(|object| self.thread_name(Node(object)));
        Some(name.map_or_else(|| format!("thread {serial}"), |name| format!("thread \"{name}\"")))
    }
}
