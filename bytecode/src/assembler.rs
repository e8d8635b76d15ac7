//! Generates small classes, so that building the agent needs no Java compiler.
//!
//! They have the version of Java 5, the last that needs no stack map frames.

use crate::bytes::{Put, narrow};
use crate::class::{Attribute, MAGIC, Method};
use crate::error::{Error, Result};
use crate::opcodes::{GETSTATIC, INVOKESTATIC, LDC_W, NOP, PUTSTATIC, RETURN};
use crate::pool::Pool;

pub const PUBLIC: u16 = 0x1;
pub const PRIVATE: u16 = 0x2;
pub const STATIC: u16 = 0x8;
pub const FINAL: u16 = 0x10;
pub const VOLATILE: u16 = 0x40;
pub const NATIVE: u16 = 0x100;
const SUPER: u16 = 0x20;
const VERSION: u16 = 49;
pub(crate) const THREAD: &str = "java/lang/Thread";

/// A member's name and descriptor.
pub type Signature<'a> = (&'a str, &'a str);

/// A public final class whose members are all static.
pub struct ClassBuilder {
    name: String,
    pool: Pool<'static>,
    fields: Vec<Method<'static>>,
    methods: Vec<Method<'static>>,
    /// The first error, which `finish` gives.
    outcome: Result<()>,
}

impl ClassBuilder {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            pool: Pool::default(),
            fields: Vec::new(),
            methods: Vec::new(),
            outcome: Ok(()),
        }
    }

    fn or_note(&mut self, result: Result<u16>) -> u16 {
        self.outcome = self.outcome.and(result.map(drop));
        result.unwrap_or(0)
    }

    fn text(&mut self, text: &str) -> u16 {
        let index = self.pool.add_text(text);
        self.or_note(index)
    }

    fn member(&mut self, access: u16, (name, descriptor): Signature<'_>) -> Method<'static> {
        let (name, descriptor) = (self.text(name), self.text(descriptor));
        Method { access: access | STATIC, name, descriptor, attributes: Vec::new() }
    }

    pub fn field(&mut self, access: u16, signature: Signature<'_>) {
        let field = self.member(access, signature);
        self.fields.push(field);
    }

    pub fn native(&mut self, signature: Signature<'_>) {
        self.native_with_access(PRIVATE, signature);
    }

    pub fn native_with_access(&mut self, access: u16, signature: Signature<'_>) {
        let method = self.member(access | NATIVE, signature);
        self.methods.push(method);
    }

    /// `slots` are those that the code needs on the stack, and for its locals.
    pub fn method(
        &mut self,
        access: u16,
        signature: Signature<'_>,
        slots: [u16; 2],
        write: impl FnOnce(&mut CodeBuilder<'_>),
    ) {
        let mut code = CodeBuilder {
            class: self,
            bytes: Vec::new(),
            labels: Vec::new(),
            jumps: Vec::new(),
            handlers: Vec::new(),
        };
        write(&mut code);
        let handlers = std::mem::take(&mut code.handlers);
        let bytes = code.finish();
        let method = self.member(access, signature);
        self.methods.push(method);
        self.attach(|pool| Attribute::code(pool, slots, &bytes, &handlers));
    }

    /// Gives the latest method an annotation that has no values.
    pub fn annotate(&mut self, descriptor: &str) {
        self.attach(|pool| Attribute::annotations(pool, &[descriptor]));
    }

    /// To the latest method.
    fn attach(&mut self, make: impl FnOnce(&mut Pool<'_>) -> Result<Attribute<'static>>) {
        let attached = make(&mut self.pool).and_then(|attribute| {
            self.methods.last_mut().map(|method| method.attributes.push(attribute)).ok_or(Error::Malformed)
        });
        self.outcome = self.outcome.and(attached);
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.outcome?;
        let classes = [self.pool.add_class(&self.name)?, self.pool.add_class("java/lang/Object")?];
        let mut out = MAGIC.to_vec();
        out.put_u16(0);
        out.put_u16(VERSION);
        self.pool.write(&mut out);
        [PUBLIC | FINAL | SUPER, classes[0], classes[1], 0].into_iter().for_each(|field| out.put_u16(field));
        Method::write_all(&self.fields, &mut out);
        Method::write_all(&self.methods, &mut out);
        Attribute::write_all(&[], &mut out);
        Ok(out)
    }
}

pub struct CodeBuilder<'a> {
    class: &'a mut ClassBuilder,
    bytes: Vec<u8>,
    labels: Vec<(&'static str, usize)>,
    jumps: Vec<(&'static str, usize)>,
    /// Rows of the exception table.
    handlers: Vec<[u16; 4]>,
}

impl CodeBuilder<'_> {
    /// Opcodes, with any operands that need no pool.
    pub fn ops(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    /// Ends a `void` method, and makes its code at least this long.
    pub fn return_padded(&mut self, length: usize) {
        self.bytes.resize(self.bytes.len().max(length - 1), NOP);
        self.ops(&[RETURN]);
    }

    fn with_constant(&mut self, opcode: u8, add: impl FnOnce(&mut Pool<'_>) -> Result<u16>) -> &mut Self {
        let index = add(&mut self.class.pool);
        self.bytes.put_tagged(opcode, self.class.or_note(index));
        self
    }

    /// An instruction that names a field or a method.
    pub fn member(&mut self, opcode: u8, class: &str, (name, descriptor): Signature<'_>) -> &mut Self {
        self.with_constant(opcode, |pool| pool.add_member(class, name, descriptor))
    }

    /// Pushes `Thread.currentThread()`.
    pub(crate) fn current_thread(&mut self) -> &mut Self {
        self.member(INVOKESTATIC, THREAD, ("currentThread", "()Ljava/lang/Thread;"))
    }

    /// An instruction that names a class.
    pub fn class(&mut self, opcode: u8, class: &str) -> &mut Self {
        self.with_constant(opcode, |pool| pool.add_class(class))
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.with_constant(LDC_W, |pool| pool.add_string(text))
    }

    fn own(&mut self, opcode: u8, signature: Signature<'_>) -> &mut Self {
        self.member(opcode, &self.class.name.clone(), signature)
    }

    /// Calls a method of this class.
    pub fn call(&mut self, method: Signature<'_>) -> &mut Self {
        self.own(INVOKESTATIC, method)
    }

    /// Reads a field of this class.
    pub fn get(&mut self, field: Signature<'_>) -> &mut Self {
        self.own(GETSTATIC, field)
    }

    /// Writes a field of this class.
    pub fn put(&mut self, field: Signature<'_>) -> &mut Self {
        self.own(PUTSTATIC, field)
    }

    pub fn jump(&mut self, opcode: u8, label: &'static str) -> &mut Self {
        self.jumps.push((label, self.bytes.len()));
        self.ops(&[opcode, 0, 0])
    }

    pub fn label(&mut self, label: &'static str) -> &mut Self {
        self.labels.push((label, self.bytes.len()));
        self
    }

    /// What follows handles this exception, for all the code before it.
    pub fn catch(&mut self, exception: &str) -> &mut Self {
        let (here, class) = (self.bytes.len() as u16, self.class.pool.add_class(exception));
        self.handlers.push([0, here, here, self.class.or_note(class)]);
        self
    }

    fn finish(mut self) -> Vec<u8> {
        self.class.or_note(narrow(self.bytes.len()));
        for (wanted, from) in self.jumps {
            let label = self.labels.iter().find(|(label, _)| *label == wanted).ok_or(Error::Malformed);
            let distance = label
                .and_then(|&(_, to)| i16::try_from(to as isize - from as isize).map_err(|_| Error::TooLarge));
            let bits = self.class.or_note(distance.map(|distance| distance as u16));
            self.bytes[from + 1..from + 3].copy_from_slice(&bits.to_be_bytes());
        }
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::opcodes::{GOTO, IFEQ, ILOAD_0, RETURN};

    #[test]
    fn a_class_has_the_bytes_that_the_specification_gives_it() {
        let mut class = ClassBuilder::new("A");
        class.method(PUBLIC, ("f", "(I)V"), [1, 1], |code| {
            code.label("top").ops(&[ILOAD_0]).jump(IFEQ, "end").jump(GOTO, "top").label("end").ops(&[RETURN]);
        });
        let expected: [&[u8]; 7] = [
            b"\xCA\xFE\xBA\xBE\0\0\0\x31",
            b"\0\x08\x01\0\x01f\x01\0\x04(I)V\x01\0\x04Code\x01\0\x01A\x07\0\x04\x01\0\x10java/lang/Object\x07\0\x06",
            // Access, this, super, no interfaces and no fields.
            &[0, 0x31, 0, 5, 0, 7, 0, 0, 0, 0],
            // One method with one attribute.
            &[0, 1, 0, 9, 0, 1, 0, 2, 0, 1, 0, 3, 0, 0, 0, 20],
            &[0, 1, 0, 1, 0, 0, 0, 8],
            &[ILOAD_0, IFEQ, 0, 6, GOTO, 0xFF, 0xFC, RETURN],
            &[0; 6],
        ];
        assert_eq!(class.finish(), Ok(expected.concat()));
    }

    #[test]
    fn a_jump_to_no_label_spoils_the_class() {
        let mut class = ClassBuilder::new("A");
        class.method(PUBLIC, ("f", "()V"), [0, 0], |code| _ = code.jump(GOTO, "nowhere"));
        assert_eq!(class.finish(), Err(Error::Malformed));
    }
}
