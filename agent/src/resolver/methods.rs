//! Names each method once, and finds the lines of its frames.

use std::time::Duration;

use hprofrs_model::{Line, Map};

use crate::frame::{FrameKind, Marker, Position, RawFrame};
use crate::jvmti::{Jvm, MethodId, MethodInfo};
use crate::options::Defaults;
use crate::session::Context;
use crate::writer::Record;

#[derive(Default)]
pub struct Methods {
    java: Map<MethodId, Named>,
    markers: Map<Marker, u32>,
    count: u32,
}

struct Named {
    number: u32,
    /// First bytecode index and line, in order.
    lines: Box<[(u32, u32)]>,
    /// The version of the method that has these lines.
    version: usize,
}

impl Named {
    /// A method that has been unloaded keeps its last lines.
    fn follow_redefinition(&mut self, jvm: Jvm<'_>, method: MethodId, version: usize) {
        if std::mem::replace(&mut self.version, version) != version
            && let Ok((_, lines)) = jvm.describe_method(method)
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
        };
        let known = self.java.get_index_of(&method).unwrap_or_else(|| {
            let version = context.vm.method_version(method);
            let (number, lines) = match jvm.describe_method(method) {
                Ok((info, lines)) => (self.define(info, records), lines.into()),
                Err(_) => {
                    context.pace.hurry_for(Duration::from_secs(60));
                    (self.marker(Marker::UnknownMethod, records), Box::default())
                }
            };
            self.java.insert_full(method, Named { number, lines, version }).0
        });
        let named = &mut self.java[known];
        if let Position::Bytecode(_) | Position::Unknown = position {
            named.follow_redefinition(jvm, method, context.vm.method_version(method));
        }
        let Named { number, lines, .. } = named;
        let line = match position {
            _ if !context.options.line_numbers => Line::Unknown,
            Position::Line(0) => Line::Unknown,
            Position::Line(line) => Line::Number(line.into()),
            Position::Bytecode(index) => line_at(lines, index),
            // Compiled code gives no index for a method's entry.
            Position::Unknown => line_at(lines, 0),
            Position::Native if context.options.defaults == Defaults::Original => Line::Unknown,
            Position::Native => Line::Native,
        };
        (*number, line)
    }

    fn marker(&mut self, marker: Marker, records: &mut Vec<Record>) -> u32 {
        if let Some(&number) = self.markers.get(&marker) {
            return number;
        }
        let (class, name) = marker.class_and_method();
        let info = MethodInfo {
            class: class.into(),
            name: name.into(),
            descriptor: String::new(),
            source_file: None,
        };
        let number = self.define(info, records);
        *self.markers.entry(marker).or_insert(number)
    }

    pub fn define(&mut self, info: MethodInfo, records: &mut Vec<Record>) -> u32 {
        records.push(Record::Method(info));
        self.count += 1;
        self.count - 1
    }
}

fn line_at(lines: &[(u32, u32)], index: u16) -> Line {
    let entries_before = lines.partition_point(|&(start, _)| start <= index.into());
    match lines[..entries_before].last() {
        Some(&(_, line)) if line > 0 => Line::Number(line),
        _ => Line::Unknown,
    }
}
