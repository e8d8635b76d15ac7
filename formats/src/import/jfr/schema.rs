//! The types that a chunk describes in its metadata. Fields are found by name, since every JDK moves some.

use std::sync::Arc;

use hprofrs_model::Map;

use super::cursor::{Cursor, Text};

/// No real type comes near these, and one that holds itself must end.
const MOST_STEPS: usize = 256;
const MOST_NESTED: usize = 8;

/// The wanted fields of a value, in the order in which they were named. A string or an array is its position, and a
/// field that the type lacks is 0. The last one takes whatever is not wanted.
pub type Fields = [u64; 8];
const UNWANTED: usize = 7;

#[derive(Default)]
pub struct Schema {
    types: Map<u64, Type>,
    /// What it was parsed from.
    source: Vec<u8>,
}

struct Type {
    name: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    kind: u64,
    is_pooled: bool,
    is_array: bool,
}

#[derive(Clone)]
pub enum Shape {
    Number,
    /// A key in the pool of this type.
    Key(u64),
    Bytes(u8),
    Text,
    /// Of this type.
    Array(u64, Box<Layout>),
}

/// How to read a value of one type.
#[derive(Clone, Default)]
pub struct Layout {
    steps: Vec<(Shape, usize)>,
    /// The slots of its steps, if they are all numbers.
    numbers: Option<Vec<u8>>,
}

impl Schema {
    /// From the body of a metadata record: a tree like XML's, whose strings are numbered. Mostly a chunk has
    /// that of the one before.
    pub fn parse(mut cursor: Cursor<'_>, before: Option<&Arc<Self>>) -> Option<Arc<Self>> {
        cursor.skip_numbers(3)?;
        let source = &cursor.bytes[cursor.at..];
        if let Some(same) = before.filter(|before| before.source == source) {
            return Some(same.clone());
        }
        let strings = (0..cursor.number()?)
            .map(|_| cursor.text().map(|text| if let Text::Inline(text) = text { text } else { "".into() }));
        let strings: Vec<_> = strings.collect::<Option<_>>()?;
        let string = |cursor: &mut Cursor<'_>| strings.get(cursor.number()? as usize).map(|it| &**it);
        let (mut types, mut elements) = (Vec::<(u64, Type)>::new(), 1u64);
        while elements > 0 {
            let element = string(&mut cursor)?;
            let mut field = Field { name: String::new(), kind: 0, is_pooled: false, is_array: false };
            for _ in 0..cursor.number()? {
                match (string(&mut cursor)?, string(&mut cursor)?) {
                    _ if element != "class" && element != "field" => {}
                    // One long string may be named any number of times, and those that we look for are short.
                    (_, value) if value.len() > 100 => {}
                    ("name", name) => field.name = name.to_owned(),
                    ("id" | "class", id) => field.kind = id.parse::<i64>().ok()? as u64,
                    ("constantPool", value) => field.is_pooled = value == "true",
                    ("dimension", value) => field.is_array = value != "0",
                    _ => {}
                }
            }
            match element {
                "class" => types.push((field.kind, Type { name: field.name, fields: Vec::new() })),
                "field" => types.last_mut()?.1.fields.push(field),
                _ => {}
            }
            elements = (elements - 1).checked_add(cursor.number()?)?;
        }
        Some(Arc::new(Self { types: types.into_iter().collect(), source: source.to_vec() }))
    }

    pub fn id_of(&self, name: &str) -> Option<u64> {
        self.types.iter().find(|(_, kind)| kind.name == name).map(|(&id, _)| id)
    }

    pub fn name_of(&self, id: u64) -> &str {
        self.types.get(&id).map_or("", |kind| &kind.name)
    }

    /// A value that has no fields, such as a string, is its own first field.
    pub fn layout(&self, id: u64, wanted: &[&str]) -> Option<Layout> {
        let mut steps = Vec::new();
        self.add_steps(id, Err(wanted), &mut steps, &mut { MOST_STEPS }, 0)?;
        Some(Layout::of(steps))
    }

    /// `slot` is that of the value's first step, or the names of the fields that get one.
    fn add_steps(
        &self,
        id: u64,
        slot: Result<usize, &[&str]>,
        steps: &mut Vec<(Shape, usize)>,
        left: &mut usize,
        depth: usize,
    ) -> Option<()> {
        let kind = self.types.get(&id).filter(|_| depth < MOST_NESTED)?;
        let shape = match &*kind.name {
            "boolean" | "byte" => Some(Shape::Bytes(1)),
            "float" => Some(Shape::Bytes(4)),
            "double" => Some(Shape::Bytes(8)),
            "char" | "short" | "int" | "long" => Some(Shape::Number),
            "java.lang.String" => Some(Shape::Text),
            _ => None,
        };
        if let Some(shape) = shape {
            steps.push((shape, slot.unwrap_or(0)));
            return Some(());
        }
        for (index, field) in kind.fields.iter().enumerate() {
            *left = left.checked_sub(1)?;
            let slot = match slot {
                Ok(slot) => Some(slot).filter(|_| index == 0),
                Err(wanted) => {
                    wanted.iter().position(|&name| name == field.name || name == "*" && index == 0)
                }
            };
            let (slot, mut element) = (slot.unwrap_or(UNWANTED), Vec::new());
            let (into, own) = if field.is_array { (&mut element, UNWANTED) } else { (&mut *steps, slot) };
            match field.is_pooled {
                true => into.push((Shape::Key(field.kind), own)),
                false => self.add_steps(field.kind, Ok(own), into, left, depth + 1)?,
            }
            if field.is_array {
                steps.push((Shape::Array(field.kind, Box::new(Layout::of(element))), slot));
            }
        }
        Some(())
    }
}

impl Layout {
    fn of(steps: Vec<(Shape, usize)>) -> Self {
        let number = |(shape, slot): &(Shape, usize)| {
            matches!(shape, Shape::Number | Shape::Key(_)).then_some(*slot as u8)
        };
        Self { numbers: steps.iter().map(number).collect(), steps }
    }

    /// For an event, whose end is known without reading all of it.
    pub fn up_to_last_wanted(mut self) -> Self {
        self.steps
            .truncate(self.steps.iter().rposition(|step| step.1 != UNWANTED).map_or(0, |last| last + 1));
        Self::of(self.steps)
    }

    /// The slot of each field, if all are numbers.
    pub fn numbers(&self) -> Option<&[u8]> {
        self.numbers.as_deref()
    }

    pub fn shape(&self, slot: usize) -> Option<&Shape> {
        self.steps.iter().find(|step| step.1 == slot).map(|step| &step.0)
    }

    #[inline(always)]
    pub fn read(&self, cursor: &mut Cursor<'_>) -> Option<Fields> {
        let Some(slots) = &self.numbers else {
            let (fields, at) = Self::read_steps(&self.steps, *cursor)?;
            cursor.at = at;
            return Some(fields);
        };
        let mut fields = Fields::default();
        for &slot in slots {
            fields[usize::from(slot) & UNWANTED] = cursor.number()?;
        }
        Some(fields)
    }

    #[inline(always)]
    pub fn skip(&self, cursor: &mut Cursor<'_>) -> Option<()> {
        self.steps.iter().try_for_each(|(shape, _)| shape.read(cursor).map(drop))
    }

    /// Does not pass over an array that comes last.
    pub fn read_up_to_array(&self, cursor: Cursor<'_>) -> Option<Fields> {
        let Some(((Shape::Array(..), slot), before)) = self.steps.split_last() else {
            return self.read(&mut { cursor });
        };
        let (mut fields, position) = Self::read_steps(before, cursor)?;
        fields[*slot] = position as u64;
        Some(fields)
    }

    fn read_steps(steps: &[(Shape, usize)], mut cursor: Cursor<'_>) -> Option<(Fields, usize)> {
        let mut fields = Fields::default();
        for (shape, slot) in steps {
            fields[*slot] = shape.read(&mut cursor)?;
        }
        Some((fields, cursor.at))
    }

    #[inline(never)]
    fn skip_array(&self, mut cursor: Cursor<'_>) -> Option<usize> {
        let length = cursor.number()?;
        match &self.numbers {
            Some(slots) => cursor.skip_numbers(length.checked_mul(slots.len() as u64)?)?,
            None => (0..length).try_for_each(|_| self.skip(&mut cursor))?,
        }
        Some(cursor.at)
    }
}

impl Shape {
    #[inline(always)]
    fn read(&self, cursor: &mut Cursor<'_>) -> Option<u64> {
        let position = cursor.at as u64;
        match self {
            Self::Number | Self::Key(_) => return cursor.number(),
            Self::Bytes(length) => return Some(cursor.take((*length).into())?[0].into()),
            Self::Text => cursor.skip_text()?,
            Self::Array(_, element) => cursor.at = element.skip_array(*cursor)?,
        }
        Some(position)
    }
}
