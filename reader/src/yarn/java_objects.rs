//! Just enough of Java's serialization to list the objects in a stream with their strings and numbers.

use std::rc::Rc;

use super::tfile::java_utf;
use crate::limits::MOST_INDEX_VALUES;
use crate::source::Source;

const STREAM_HEADER: [u8; 4] = [0xac, 0xed, 0, 5];
const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const BLOCK: u8 = 0x77;
const END_OF_BLOCKS: u8 = 0x78;
const ENUM: u8 = 0x7e;
const FIRST_HANDLE: u64 = 0x7e_0000;
/// The flag of a class that writes more after its fields, as collections do.
const HAS_WRITE_METHOD: u8 = 1;
/// Far more than an index of logs needs, and far less than the stack holds.
const DEEPEST_NESTING: usize = 32;

#[derive(Clone)]
enum Value {
    Number(u64),
    Text(Rc<str>),
    /// A class and its superclasses, the topmost first.
    Classes(Rc<[Rc<Class>]>),
    EndOfBlocks,
    Other,
}

struct Class {
    flags: u8,
    /// Type letters and names.
    fields: Vec<(u8, Rc<str>)>,
}

pub struct Object(Vec<(Rc<str>, Value)>);

impl Object {
    pub fn text(&self, field: &str) -> Option<&str> {
        if let Value::Text(text) = self.field(field)? { Some(text) } else { None }
    }

    pub fn number(&self, field: &str) -> Option<u64> {
        if let Value::Number(number) = self.field(field)? { Some(*number) } else { None }
    }

    fn field(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|field| &*field.0 == name).map(|field| &field.1)
    }
}

/// Every object in the stream, each after those that it holds.
pub fn objects(mut source: Source<'_>) -> Option<Vec<Object>> {
    source.next_bytes(STREAM_HEADER.len()).filter(|&header| header == STREAM_HEADER)?;
    let mut stream =
        Stream { source, handles: Vec::new(), objects: Vec::new(), values_left: MOST_INDEX_VALUES };
    stream.value(DEEPEST_NESTING)?;
    Some(stream.objects)
}

struct Stream<'a> {
    source: Source<'a>,
    /// What back references point to.
    handles: Vec<Value>,
    objects: Vec<Object>,
    values_left: usize,
}

impl Stream<'_> {
    fn value(&mut self, room: usize) -> Option<Value> {
        let room = room.checked_sub(1)?;
        self.count_values(1)?;
        match self.number(1)? as u8 {
            NULL => Some(Value::Other),
            END_OF_BLOCKS => Some(Value::EndOfBlocks),
            REFERENCE => {
                let handle = self.number(4)?.checked_sub(FIRST_HANDLE)?;
                self.handles.get(handle as usize).cloned()
            }
            STRING => {
                self.handles.push(Value::Text(java_utf(&mut self.source)?.into()));
                self.handles.last().cloned()
            }
            BLOCK => {
                let length = self.number(1)?;
                self.source.next_bytes(length as usize).map(|_| Value::Other)
            }
            ENUM => {
                self.value(room)?;
                self.handles.push(Value::Other);
                self.value(room)
            }
            CLASS => self.class(room),
            OBJECT => self.object(room),
            _ => None,
        }
    }

    fn class(&mut self, room: usize) -> Option<Value> {
        let (_name, _version) = (java_utf(&mut self.source)?, self.number(8)?);
        let handle = self.handles.len();
        self.handles.push(Value::Other);
        let mut class = Class { flags: self.number(1)? as u8, fields: Vec::new() };
        for _ in 0..self.number(2)? {
            self.count_values(1)?;
            let letter = self.number(1)? as u8;
            class.fields.push((letter, java_utf(&mut self.source)?.into()));
            if primitive_bytes(letter).is_none() {
                self.value(room)?;
            }
        }
        self.pass_blocks(room)?;
        let mut classes =
            if let Value::Classes(above) = self.value(room)? { above.to_vec() } else { Vec::new() };
        if classes.len() >= DEEPEST_NESTING {
            return None;
        }
        self.count_values(classes.len())?;
        classes.push(Rc::new(class));
        self.handles[handle] = Value::Classes(classes.into());
        Some(self.handles[handle].clone())
    }

    fn object(&mut self, room: usize) -> Option<Value> {
        let Value::Classes(classes) = self.value(room)? else { return None };
        self.handles.push(Value::Other);
        let mut fields = Vec::new();
        for class in classes.iter() {
            for (letter, name) in &class.fields {
                let value = match primitive_bytes(*letter) {
                    Some(bytes) => Value::Number(self.count_values(1).and(self.number(bytes))?),
                    None => self.value(room)?,
                };
                fields.push((name.clone(), value));
            }
            if class.flags & HAS_WRITE_METHOD != 0 {
                self.pass_blocks(room)?;
            }
        }
        self.objects.push(Object(fields));
        Some(Value::Other)
    }

    /// A value of one byte in the file takes dozens in memory.
    fn count_values(&mut self, count: usize) -> Option<()> {
        self.values_left = self.values_left.checked_sub(count)?;
        Some(())
    }

    fn pass_blocks(&mut self, room: usize) -> Option<()> {
        while !matches!(self.value(room)?, Value::EndOfBlocks) {}
        Some(())
    }

    fn number(&mut self, bytes: usize) -> Option<u64> {
        Some(self.source.next_bytes(bytes)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

fn primitive_bytes(letter: u8) -> Option<usize> {
    use hprofrs_model::format::BasicType;
    BasicType::from_descriptor(letter).filter(|&kind| kind != BasicType::Object).map(|kind| kind.size(0))
}
