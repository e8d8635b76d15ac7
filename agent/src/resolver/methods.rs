//! Names each method once, and finds the lines of its frames.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use hprofrs_model::names::NATIVE_CLASS;
use hprofrs_model::{Line, Map};
use hprofrs_options::Defaults;

use crate::budget::Table;
use crate::context::Context;
use crate::frame::NativeFunction;
use crate::frame::{FrameKind, Marker, Position, RawFrame};
use crate::jvmti::{Description, Jvm, MethodId, MethodInfo, line_at};
use crate::method_ids::MethodIds;
use crate::writer::Record;

#[derive(Default)]
pub struct Methods {
    java: Map<MethodId, Named>,
    /// By a hash of the names, so that a class which is generated again and again has its numbers once.
    numbers: Map<u64, u32>,
    hasher: foldhash::quality::RandomState,
    /// How many rows `java` had after those of unloaded methods were last dropped.
    swept_length: usize,
    markers: Map<Marker, u32>,
    native: Map<u64, u32>,
    count: u32,
    line_bytes: usize,
}

struct Named {
    number: u32,
    /// First bytecode index and line, in order.
    lines: Box<[(u32, u32)]>,
    /// The version of the method that has these lines.
    version: usize,
    checked_at: Instant,
}

impl Named {
    /// A method that has been unloaded keeps its last lines.
    fn follow_redefinition(&mut self, jvm: Jvm<'_>, ids: &MethodIds, method: MethodId) {
        /// Asking may take a system call.
        const TRUSTED_FOR: Duration = Duration::from_millis(10);
        let now = Instant::now();
        if now - self.checked_at < TRUSTED_FOR {
            return;
        }
        self.checked_at = now;
        let version = ids.version(method);
        if std::mem::replace(&mut self.version, version) != version
            && let Some(Description { lines, .. }) = ids.describe(jvm, method)
        {
            self.lines = lines.into();
        }
    }
}

impl Methods {
    /// The writer's number for the frame's method, and its line. A new method is defined in `records`.
    pub fn resolve(
        &mut self,
        jvm: Jvm<'_>,
        context: &Context,
        frame: RawFrame,
        records: &mut Vec<Record>,
    ) -> (u32, Line) {
        let (method, position) = match frame.kind() {
            FrameKind::Java(method, position) => (method, position),
            FrameKind::Marker(marker) => return (self.marker(marker, records), Line::Unknown),
            FrameKind::Native(address) => return (self.native(context, address, records), Line::Unknown),
        };
        let named = match self
            .java
            .get_index_of(&method)
            .map_or_else(|| self.add_java(jvm, context, method, records), Ok)
        {
            Ok(place) => &mut self.java[place],
            Err(reason) => return (self.marker(reason, records), Line::Unknown),
        };
        if let Position::Bytecode(_) | Position::Unknown = position {
            named.follow_redefinition(jvm, &context.method_ids, method);
        }
        let Named { number, lines, .. } = named;
        let line = match position {
            _ if !context.options.line_numbers => Line::Unknown,
            Position::Line(0) => Line::Unknown,
            Position::Line(line) => Line::Number(line.into()),
            Position::Bytecode(index) => line_at(lines, index.into()),
            // Compiled code gives no index for a method's entry.
            Position::Unknown => line_at(lines, 0),
            Position::Native if context.options.defaults == Defaults::Original => Line::Unknown,
            Position::Native => Line::Native,
        };
        (*number, line)
    }

    fn native(&mut self, context: &Context, address: usize, records: &mut Vec<Record>) -> u32 {
        #[cfg(own_walker)]
        let function = crate::native::LIBRARIES.function_at(address, &|key| !self.native.contains_key(&key));
        #[cfg(not(own_walker))]
        let (function, _) = (None, address);
        match function {
            None => self.marker(Marker::UnknownCode, records),
            Some(NativeFunction { key, names: None }) => self.native[&key],
            Some(_) if context.budget.is_spent() => self.marker(Marker::OverMemoryCap, records),
            Some(NativeFunction { key, names: Some((name, library)) }) => {
                let (class, descriptor) = (NATIVE_CLASS.into(), String::new());
                let number =
                    self.define(MethodInfo { class, name, descriptor, source_file: Some(library) }, records);
                self.native.insert(key, number);
                self.report_bytes(context);
                number
            }
        }
    }

    /// Gives its place in the table, or the reason why it has none.
    fn add_java(
        &mut self,
        jvm: Jvm<'_>,
        context: &Context,
        method: MethodId,
        records: &mut Vec<Record>,
    ) -> Result<usize, Marker> {
        if context.budget.is_spent() {
            return Err(Marker::OverMemoryCap);
        }
        let version = context.method_ids.version(method);
        let Some(Description { info, lines }) = context.method_ids.describe(jvm, method) else {
            context.pace.hurry_for(Duration::from_secs(60));
            return Err(Marker::UnknownMethod);
        };
        context.method_ids.note_named(method);
        self.drop_unloaded(&context.method_ids);
        let hash = self.hasher.hash_one(&info);
        let number = self.numbers.get(&hash).copied().unwrap_or_else(|| self.define(info, records));
        self.numbers.insert(hash, number);
        let named = Named { number, lines: lines.into(), version, checked_at: Instant::now() };
        self.line_bytes += size_of_val(&*named.lines);
        let (place, _) = self.java.insert_full(method, named);
        self.report_bytes(context);
        Ok(place)
    }

    /// Each time that the table has doubled, so that it follows the methods that are loaded.
    fn drop_unloaded(&mut self, ids: &MethodIds) {
        const FEWEST_ROWS: usize = 1000;
        if self.java.len() >= FEWEST_ROWS.max(2 * self.swept_length) {
            self.java.retain(|&method, named| ids.is_current(method, named.version));
            self.line_bytes = self.java.values().map(|named| size_of_val(&*named.lines)).sum();
            self.swept_length = self.java.len();
        }
    }

    /// A new and empty table must do so too, to take back the last one's figure.
    pub fn report_bytes(&self, context: &Context) {
        /// Its key, its hash and its place in the index.
        const ROW_BYTES: usize = 3 * size_of::<u64>();
        let rows = self.java.capacity() * (ROW_BYTES + size_of::<Named>())
            + (self.native.capacity() + self.numbers.capacity()) * (ROW_BYTES + size_of::<u64>());
        context.budget.report(Table::Methods, rows + self.line_bytes);
    }

    fn marker(&mut self, marker: Marker, records: &mut Vec<Record>) -> u32 {
        if let Some(&number) = self.markers.get(&marker) {
            return number;
        }
        let (class, name) = marker.class_and_method();
        let number = self.define(MethodInfo::bare(class, name), records);
        *self.markers.entry(marker).or_insert(number)
    }

    pub fn define(&mut self, info: MethodInfo, records: &mut Vec<Record>) -> u32 {
        records.push(Record::Method(info));
        self.count += 1;
        self.count - 1
    }
}
