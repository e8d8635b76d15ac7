//! Fields, elements, strings, boxes and enums.

use hprofrs_model::format::BasicType;

use crate::binary::{Record, Value};
use crate::jdk::Role;
use crate::{Link, Node, Snapshot};

/// What a field or an element holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum {
    Null,
    Object(Node),
    /// The id of an object that the dump lacks.
    Absent(u64),
    Boolean(bool),
    Char(u16),
    Integer(i64),
    Float(f32),
    Double(f64),
}

/// An object that reads as one value.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// Of a long string only the start: `length` counts all its UTF-16 units.
    Text {
        text: String,
        length: u64,
    },
    Boxed(Datum),
    /// The name of an enum's constant.
    Constant(String),
}

impl Datum {
    pub fn object(self) -> Option<Node> {
        if let Self::Object(node) = self { Some(node) } else { None }
    }
}

impl From<Option<Node>> for Datum {
    fn from(node: Option<Node>) -> Self {
        node.map_or(Self::Null, Self::Object)
    }
}

impl Snapshot {
    /// The values of an instance's fields, its own class's first, or of a class's statics. A dump without values
    /// gives the strong references that are not null.
    pub fn fields(&self, node: Node) -> Vec<(&str, Datum)> {
        let Some(lookup) = &self.lookup else {
            let field = |(link, to)| {
                if let Link::Field(name) = link { Some((name, Datum::Object(to))) } else { None }
            };
            return self.references(node).filter_map(field).collect();
        };
        let fields = self.record(node, |record| lookup.fields(record)).into_iter().flatten();
        fields.map(|(name, value)| (&*self.facts.field_names[name as usize], self.datum(value))).collect()
    }

    /// An array's length, and the values of at most so many of its first elements.
    pub(crate) fn elements(&self, array: Node, most: usize) -> Option<(u64, Vec<Datum>)> {
        self.record(array, |record| {
            let Record::Array(array) = record else { return None };
            Some((array.length.into(), array.values().take(most).map(|value| self.datum(value)).collect()))
        })
    }

    /// The value of a string, a string builder, a box or an enum.
    pub fn literal(&self, node: Node) -> Option<Literal> {
        match self.role(node) {
            Role::String | Role::Builder => self.string(node),
            Role::Boxed => {
                self.value_of(node, "value").filter(|it| it.object().is_none()).map(Literal::Boxed)
            }
            Role::Enum => self.text(self.field(node, "name")?).map(Literal::Constant),
            _ => None,
        }
    }

    /// A string's or a `char[]`'s.
    pub(crate) fn text(&self, node: Node) -> Option<String> {
        let literal =
            if self.role(node) == Role::Array { self.units(node, false, 0, None) } else { self.string(node) };
        if let Literal::Text { text, .. } = literal? { Some(text) } else { None }
    }

    /// Of fields with one name it is that of the highest class.
    pub(crate) fn value_of(&self, node: Node, field: &str) -> Option<Datum> {
        self.fields(node).into_iter().rfind(|&(name, _)| name == field).map(|(_, datum)| datum)
    }

    pub(crate) fn integer(&self, node: Node, field: &str) -> Option<i64> {
        if let Datum::Integer(number) = self.value_of(node, field)? { Some(number) } else { None }
    }

    /// Before JDK 9 a string is a `char[]`, and before 7 a part of one. Since then it is bytes: Latin-1, or UTF-16 if
    /// it has a coder.
    fn string(&self, node: Node) -> Option<Literal> {
        let fields = self.fields(node);
        let field = |wanted| fields.iter().find(|&&(name, _)| name == wanted).map(|&(_, datum)| datum);
        let number =
            |name| if let Datum::Integer(number) = field(name)? { u64::try_from(number).ok() } else { None };
        let is_wide = number("coder").is_some_and(|coder| coder != 0);
        self.units(field("value")?.object()?, is_wide, number("offset").unwrap_or(0), number("count"))
    }

    fn units(&self, array: Node, is_wide: bool, offset: u64, count: Option<u64>) -> Option<Literal> {
        self.record(array, |record| {
            let Record::Array(array) = record else { return None };
            let (length, units): (u32, Vec<u16>) = match array.element {
                BasicType::Byte if is_wide => {
                    let units = array.bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
                    (array.length / 2, units.collect())
                }
                BasicType::Byte | BasicType::Char => {
                    (array.length, array.values().map(|unit| unit.bits as u16).collect())
                }
                _ => return None,
            };
            let length = u64::from(length).saturating_sub(offset).min(count.unwrap_or(u64::MAX));
            let units = units.get(offset as usize..).unwrap_or_default();
            Some(Literal::Text {
                text: String::from_utf16_lossy(&units[..units.len().min(length as usize)]),
                length,
            })
        })
    }

    fn record<T>(&self, node: Node, read: impl Fn(Record<'_>) -> Option<T>) -> Option<T> {
        self.lookup.as_ref()?.record(&self.graph.places, node.0, read)
    }

    fn datum(&self, Value { kind, bits }: Value) -> Datum {
        match kind {
            BasicType::Object if bits == 0 => Datum::Null,
            BasicType::Object => self.find(bits).map_or(Datum::Absent(bits), Datum::Object),
            BasicType::Boolean => Datum::Boolean(bits != 0),
            BasicType::Char => Datum::Char(bits as u16),
            BasicType::Float => Datum::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Datum::Double(f64::from_bits(bits)),
            BasicType::Byte => Datum::Integer((bits as i8).into()),
            BasicType::Short => Datum::Integer((bits as i16).into()),
            BasicType::Int => Datum::Integer((bits as i32).into()),
            BasicType::Long => Datum::Integer(bits as i64),
        }
    }
}
