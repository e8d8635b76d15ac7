//! From the JVM's `Method` to a frame: its id, and a line.

use super::code::VmView;
use crate::frame::{FrameKind, Position, RawFrame};
use crate::jvmti::MethodId;
use crate::os::Memory;
use crate::vm::hotspot::metadata::Metadata;
use crate::vm::hotspot::reader::{Address, WORD};
use crate::vm::hotspot::stand_ins::is_stand_in;

/// Whether the frame's method has an id of the JVM's own.
pub fn has_id(frame: &RawFrame) -> bool {
    matches!(frame.kind(), FrameKind::Java(id, _) if !is_stand_in(id))
}

/// A method that has proved to be one.
#[derive(Clone, Copy)]
pub struct Method {
    /// A stand-in if the JVM has made none. Where the class has been redefined, that of the method's successor.
    id: Address,
    body: Address,
    bytecodes: Address,
    bytecode_count: usize,
}

impl Method {
    pub fn index_of(self, bytecode: Address) -> Option<usize> {
        Some(bytecode.since(self.bytecodes)).filter(|&index| index < self.bytecode_count)
    }

    pub fn is_native(self) -> bool {
        self.bytecode_count == 0
    }
}

impl<M: Memory> VmView<'_, M> {
    /// `None` unless the method's class knows it, or knows one that has replaced it.
    ///
    /// `last_id` is null or a true id, and becomes this method's. If it is that already, it spares five loads.
    pub fn method(&self, method: Address, last_id: Option<&mut Address>) -> Option<Method> {
        let layout = &self.layout.method;
        let body = self.read.address(method + layout.body)?;
        let id = match last_id {
            Some(&mut id) if self.read.address(id) == Some(method) => Some(id),
            Some(last_id) => self.metadata().id_of(method).inspect(|&id| *last_id = id),
            None => self.metadata().id_of(method),
        };
        Some(Method {
            id: id.or_else(|| self.namesake(body).map(|current| self.any_id(current)))?,
            body,
            bytecodes: body + layout.body_header_bytes,
            bytecode_count: self.read.u16(body + layout.code_bytes)?.into(),
        })
    }

    /// The JVM's id or a stand-in. It is null if the method cannot be read.
    pub fn any_id(&self, method: Address) -> Address {
        let stand_in = || self.metadata().issue_stand_in(method).map(|id| Address(id.0));
        self.metadata().id_of(method).or_else(stand_in).unwrap_or_default()
    }

    pub fn is_method_id(&self, id: Address) -> bool {
        self.read.address(id).and_then(|method| self.metadata().id_of(method)) == Some(id)
    }

    fn metadata(&self) -> Metadata<'_, M> {
        Metadata { read: &self.read, layout: &self.layout.method }
    }

    /// The method that the class has now under this one's name and signature.
    fn namesake(&self, body: Address) -> Option<Address> {
        let layout = &self.layout.method;
        let (name, signature) = (
            self.metadata().symbol(body, layout.name_index)?,
            self.metadata().symbol(body, layout.signature_index)?,
        );
        let methods = self.read.address(self.metadata().class_of(body)? + layout.class_methods)?;
        for index in 0..self.read.count(methods + layout.array_length)? {
            let other = self.read.address(methods + layout.array_elements + index * WORD)?;
            let body = self.read.address(other + layout.body)?;
            if self.metadata().symbol(body, layout.name_index)? == name
                && self.metadata().symbol(body, layout.signature_index)? == signature
            {
                return Some(other);
            }
        }
        None
    }

    pub fn name_starts_with<const N: usize>(&self, method: Method, text: &[u8; N]) -> bool {
        let layout = &self.layout.method;
        let name = self.metadata().symbol(method.body, layout.name_index);
        name.and_then(|name| self.read.bytes(name + layout.symbol_text)).as_ref() == Some(text)
    }

    /// The line is looked up now, because the class may be redefined before the resolver sees the frame.
    pub fn frame(&self, method: Method, bytecode_index: usize) -> Option<RawFrame> {
        let position = match method.is_native() {
            true => Position::Native,
            false => Position::Line(self.line(method, bytecode_index)?),
        };
        Some(RawFrame::java(MethodId(method.id.0), position))
    }

    /// 0 if the method has no lines.
    fn line(&self, method: Method, wanted: usize) -> Option<u16> {
        let mut nearest = (0, 0);
        self.metadata().for_each_line(method.body, method.bytecode_count, |start, line| {
            if usize::from(start) <= wanted && start >= nearest.0 {
                nearest = (start, line);
            }
        })?;
        Some(nearest.1)
    }
}
