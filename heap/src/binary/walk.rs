//! A binary dump as objects and references.

use hprofrs_model::format::BasicType;

use super::dump::{Dump, changed};
use super::record::{Class, Record, uint};
use super::scanner::{Contents, Scanner};
use super::window::Window;
use crate::objects::{Objects, Via, Visitor};
use crate::{Error, Histogram};

/// To read one object again takes a scan of about this many bytes.
const STRETCH_BYTES: u64 = 4 << 10;

impl Objects for Dump {
    fn histogram(&self) -> &Histogram {
        &self.catalog.histogram
    }

    fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    fn walk<V: Visitor>(&self, piece: usize, visitor: &mut V) -> Result<(), Error> {
        let contents = if V::WANTS_REFERENCES { Contents::References } else { Contents::Nothing };
        let mut scanner = Scanner::new(Window::new(&self.file), self.id_size, contents);
        for range in &self.pieces[piece] {
            let mut start = range.start;
            while start < range.end {
                let starts = start..range.end.min(start + STRETCH_BYTES);
                let end =
                    scanner.scan(starts, range.end, |record| self.visit(record, visitor)).map_err(changed)?;
                visitor.stretch(std::mem::replace(&mut start, end), end);
            }
        }
        Ok(())
    }

    fn class_loaders(&self) -> impl Iterator<Item = (u64, u64)> {
        self.catalog.shapes.values().map(|shape| (shape.class.id, shape.class.loader))
    }

    fn name_of_class(&self, id: u64) -> Option<&str> {
        self.catalog.shapes.contains_key(&id).then(|| self.class_name(id))
    }

    fn field_names(&self) -> impl Iterator<Item = &str> {
        self.catalog.field_names.iter().map(|&name| self.string(name))
    }
}

impl Dump {
    #[inline]
    fn visit<V: Visitor>(&self, record: Record<'_>, visitor: &mut V) {
        match record {
            Record::Instance(instance) => {
                let shape = self.catalog.shapes.get(&instance.class);
                visitor.object(self.catalog.instance(&instance, shape));
                if V::WANTS_REFERENCES {
                    for (shape, values) in self.catalog.parts(shape, instance.values) {
                        for (offset, name) in &shape.references {
                            link(visitor, uint(&values[*offset..][..self.id_size]), Via::Field(*name));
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
        }
    }

    fn link_class(&self, class: &Class, visitor: &mut impl Visitor) {
        for &(name, value) in &class.statics {
            let name = self.catalog.field_names.get_index_of(&name);
            link(
                visitor,
                value.object().unwrap_or(0),
                name.map_or(Via::Unnamed, |name| Via::Field(name as u32)),
            );
        }
        // In the order of `CLASS_LINKS`.
        let links = [class.superclass, class.loader, class.signers, class.domain];
        let constants = class.constants.iter().map(|&constant| (links.len() as u8, constant));
        (0..)
            .zip(links)
            .chain(constants)
            .for_each(|(kind, target)| link(visitor, target, Via::Internal(kind)));
    }
}

#[inline]
fn link(visitor: &mut impl Visitor, target: u64, via: Via) {
    if target != 0 {
        visitor.reference(target, via);
    }
}
