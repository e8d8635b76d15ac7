//! A binary dump as objects and references.

use hprofrs_model::format::BasicType;

use super::record::{Class, Record, uint};
use super::scanner::Contents;
use super::{Dump, Value};
use crate::objects::{Objects, Via, Visitor};
use crate::{Error, Histogram};

impl Objects for Dump {
    fn histogram(&self) -> &Histogram {
        &self.catalog.histogram
    }

    fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    fn walk<V: Visitor>(&self, piece: usize, visitor: &mut V) -> Result<(), Error> {
        let contents = if V::WANTS_REFERENCES { Contents::References } else { Contents::Nothing };
        self.scan_piece(&self.pieces[piece], contents, |record| match record {
            Record::Instance(instance) => {
                let shape = self.catalog.shapes.get(&instance.class);
                visitor.object(self.catalog.instance(&instance, shape));
                if V::WANTS_REFERENCES {
                    for (shape, values) in self.catalog.parts(shape, instance.values) {
                        for (offset, name) in &shape.references {
                            link(visitor, uint(&values[*offset..][..self.id_size]), Via::Field(name));
                        }
                    }
                    link(visitor, instance.class, Via::Class);
                }
            }
            Record::Array(array) => {
                visitor.object(self.catalog.array(&array));
                if V::WANTS_REFERENCES && array.element == BasicType::Object {
                    for (value, index) in array.values().zip(0..=u32::MAX) {
                        link(visitor, value.bits, Via::Element(index));
                    }
                    link(visitor, array.class, Via::Class);
                }
            }
            Record::Class(class) => {
                visitor.object(self.catalog.class_object(&class, &self.names));
                if V::WANTS_REFERENCES {
                    self.link_class(&class, visitor);
                }
            }
            Record::Root(root) => visitor.root(root),
        })
    }

    fn class_loaders(&self) -> impl Iterator<Item = (u64, u64)> {
        self.catalog.shapes.values().map(|shape| (shape.class.id, shape.class.loader))
    }

    fn name_of_class(&self, id: u64) -> Option<&str> {
        self.catalog.shapes.contains_key(&id).then(|| self.class_name(id))
    }

    fn thread_name(&self, id: u64) -> Option<String> {
        let name = self.field(id, "java.lang.Thread", "name")?.object()?;
        // Before JDK 8 the name is a `char[]`. Since 9 a string is bytes: Latin-1, or UTF-16 if it has a coder.
        let text = self.field(name, "java.lang.String", "value").map_or(Some(name), Value::object)?;
        let is_wide = self.field(name, "java.lang.String", "coder").is_some_and(|coder| coder.bits != 0);
        let units: Vec<u16> = self.find(text, |record| match record {
            Record::Array(array) if array.element == BasicType::Byte && is_wide => {
                Some(array.bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect())
            }
            Record::Array(array) => Some(array.values().map(|unit| unit.bits as u16).collect()),
            _ => None,
        })?;
        Some(String::from_utf16_lossy(&units)).filter(|name| !name.is_empty())
    }
}

impl Dump {
    fn link_class(&self, class: &Class, visitor: &mut impl Visitor) {
        for &(name, value) in &class.statics {
            link(visitor, value.object().unwrap_or(0), Via::Field(self.string(name)));
        }
        link(visitor, class.superclass, Via::Internal("super"));
        link(visitor, class.loader, Via::Internal("loader"));
        link(visitor, class.signers, Via::Internal("signers"));
        link(visitor, class.domain, Via::Internal("domain"));
        class.constants.iter().for_each(|&constant| link(visitor, constant, Via::Internal("constant")));
    }

    fn field(&self, object: u64, class: &str, name: &str) -> Option<Value> {
        self.find(object, |record| {
            let Record::Instance(instance) = record else { return None };
            self.fields(&instance)
                .find(|field| field.class == class && field.name == name)
                .map(|field| field.value)
        })
    }

    /// What `read` makes of the instance or array with this id.
    fn find<T>(&self, id: u64, read: impl Fn(Record<'_>) -> Option<T>) -> Option<T> {
        let mut pieces =
            self.pieces.iter().filter(|piece| (piece.ids.lowest..=piece.ids.highest).contains(&id));
        let found = pieces.find_map(|piece| {
            let mut found = None;
            let scanned = self.scan_piece(piece, Contents::Of(id), |record| match record {
                Record::Instance(instance) if instance.id == id => found = Some(read(record)),
                Record::Array(array) if array.id == id => found = Some(read(record)),
                _ => {}
            });
            scanned.ok().and(found)
        });
        found.flatten()
    }
}

#[inline]
fn link(visitor: &mut impl Visitor, target: u64, via: Via<'_>) {
    if target != 0 {
        visitor.reference(target, via);
    }
}
