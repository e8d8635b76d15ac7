//! From the JVM's `Method` to a frame: an id that JVMTI will accept, and a line.

use super::code::Vm;
use super::reader::{Address, WORD};
use crate::frame::{Position, RawFrame};
use crate::jvmti::MethodId;
use crate::os::Memory;

/// A method that has proved to be one.
#[derive(Clone, Copy)]
pub struct Method {
    /// Null if the JVM has made none. Where the class has been redefined, that of the method's successor.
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

impl<M: Memory> Vm<'_, M> {
    /// `None` unless the method's class knows it, or knows one that has replaced it.
    ///
    /// `last_id` is null or a true id, and becomes this method's. If it is that already, it spares five loads.
    pub fn method(&self, method: Address, last_id: Option<&mut Address>) -> Option<Method> {
        let layout = &self.layout.method;
        let body = self.read.address(method + layout.body)?;
        let id = match last_id {
            Some(&mut id) if self.read.address(id) == Some(method) => Some(id),
            Some(last_id) => self.id_of(method).inspect(|&id| *last_id = id),
            None => self.id_of(method),
        };
        Some(Method {
            id: id.or_else(|| Some(self.id_of(self.namesake(body)?).unwrap_or_default()))?,
            body,
            bytecodes: body + layout.body_header_bytes,
            bytecode_count: self.read.u16(body + layout.code_bytes)?.into(),
        })
    }

    pub fn is_method_id(&self, id: Address) -> bool {
        self.read.address(id).and_then(|method| self.id_of(method)) == Some(id)
    }

    fn class_of(&self, body: Address) -> Option<Address> {
        let layout = &self.layout.method;
        self.read.address(self.read.address(body + layout.pool)? + layout.pool_class)
    }

    /// A wrong id would crash the JVM later, so it counts only if it points back to the method.
    fn id_of(&self, method: Address) -> Option<Address> {
        let layout = &self.layout.method;
        let body = self.read.address(method + layout.body)?;
        // The array starts with its length.
        let ids = self.read.address(self.class_of(body)? + layout.class_ids)?;
        let number = usize::from(self.read.u16(body + layout.number)?);
        if number >= self.read.word(ids)? {
            return None;
        }
        self.read.address(ids + (number + 1) * WORD).filter(|&id| self.read.address(id) == Some(method))
    }

    /// The JVM interns its symbols, so equal ones have one address.
    fn symbol(&self, body: Address, index_field: usize) -> Option<Address> {
        let layout = &self.layout.method;
        let constants = self.read.address(body + layout.pool)? + layout.pool_header_bytes;
        self.read.address(constants + usize::from(self.read.u16(body + index_field)?) * WORD)?.non_null()
    }

    /// The method that the class has now under this one's name and signature.
    fn namesake(&self, body: Address) -> Option<Address> {
        let layout = &self.layout.method;
        let (name, signature) =
            (self.symbol(body, layout.name_index)?, self.symbol(body, layout.signature_index)?);
        let methods = self.read.address(self.class_of(body)? + layout.class_methods)?;
        for index in 0..self.read.count(methods + layout.array_length)? {
            let other = self.read.address(methods + layout.array_elements + index * WORD)?;
            let body = self.read.address(other + layout.body)?;
            if self.symbol(body, layout.name_index)? == name
                && self.symbol(body, layout.signature_index)? == signature
            {
                return Some(other);
            }
        }
        None
    }

    pub fn name_starts_with<const N: usize>(&self, method: Method, text: &[u8; N]) -> bool {
        let layout = &self.layout.method;
        let name = self.symbol(method.body, layout.name_index);
        name.and_then(|name| self.read.bytes(name + layout.symbol_text)).as_ref() == Some(text)
    }

    /// The line is looked up now, because the class may be redefined before the resolver sees the frame.
    pub fn frame(&self, method: Method, bytecode_index: usize) -> Option<RawFrame> {
        let position = match method.is_native() {
            true => Position::Native,
            false => Position::Line(self.line(method, bytecode_index)?),
        };
        // SAFETY: `id_of` has checked the id, and null makes a frame without one.
        Some(RawFrame::java(unsafe { MethodId::from_address(method.id.0) }, position))
    }

    /// The table is in no particular order, and holds steps: small ones in a byte, others after an escape.
    fn line(&self, method: Method, wanted: usize) -> Option<u16> {
        const END: u8 = 0;
        const ESCAPE: u8 = 0xFF;
        let (layout, bias) = (&self.layout.method, self.layout.number_bias);
        if self.read.u16(method.body + layout.body_flags)? & layout.has_lines_flag == 0 {
            return Some(0);
        }
        let mut table = self.read.stream(method.bytecodes + method.bytecode_count);
        let (mut start, mut line, mut nearest) = (0u16, 0u16, (0, 0));
        loop {
            let (bytecodes, lines) = match table.byte()? {
                END => return Some(nearest.1),
                ESCAPE => (table.signed(bias)? as u16, table.signed(bias)? as u16),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            (start, line) = (start.wrapping_add(bytecodes), line.wrapping_add(lines));
            if usize::from(start) <= wanted && start >= nearest.0 {
                nearest = (start, line);
            }
        }
    }
}
