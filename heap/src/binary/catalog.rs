//! The classes of a dump: their names, the sizes of their instances, and where their references lie.

use foldhash::HashMap;
use hprofrs_model::format::BasicType;
use hprofrs_model::names::{UNKNOWN, java_class_name};
use hprofrs_model::{Map, Set};

use super::census::{Census, Form, Gaps, primitive_index};
use super::names::Names;
use super::record::{Array, Class, Instance};
use crate::histogram::{CLASS_CLASS, Kind};
use crate::layout::{Fit, LayoutEvidence};
use crate::objects::{Object, REFERENCE_CLASS, WEAK_FIELDS};
use crate::{Damages, Histogram, Layout};

pub(super) struct Shape {
    pub class: Class,
    pub kind: Kind,
    /// Bytes that its own fields take in an instance record.
    pub own_length: usize,
    /// Its own strong references: offset among its fields, and index into the field names.
    pub references: Vec<(usize, u32)>,
    /// The nearest superclass that has fields, as an index into the shapes.
    pub inherits: Option<usize>,
    /// Where the last field ends in memory. Only `None` while the catalog is being made.
    end: Option<u64>,
}

pub(super) struct Catalog {
    pub histogram: Histogram,
    pub shapes: Map<u64, Shape>,
    /// The ids of the names of all fields and statics.
    pub field_names: Set<u64>,
    layout: Layout,
    /// The classes that have instances but no record, as in a dump that was cut short.
    undescribed: HashMap<u64, Kind>,
    object_arrays: HashMap<u64, Kind>,
    primitive_arrays: [Kind; 8],
    class_kind: Kind,
    /// Where a class object's statics start.
    class_end: u64,
}

impl Catalog {
    pub fn new(mut census: Census, damage: Damages, names: &Names, id_size: usize) -> Self {
        let mut histogram = Histogram::default();
        let classes = std::mem::take(&mut census.classes);
        let mut shapes = Map::with_capacity_and_hasher(classes.len(), Default::default());
        let mut field_names = Set::default();
        for class in classes {
            field_names.extend(class.statics.iter().map(|&(name, _)| name));
            let id = class.id;
            shapes
                .entry(id)
                .or_insert_with(|| Shape::new(class, names, id_size, &mut histogram, &mut field_names));
        }
        let named = |name: &str| {
            let kind = histogram.kind(name)?;
            shapes.values().position(|shape: &Shape| shape.kind == kind)
        };
        let evidence = LayoutEvidence {
            id_size,
            objects: census.objects(),
            id_bits: census.ids.bits,
            id_span: census.ids.highest.saturating_sub(census.ids.lowest),
            ..evidence(|name| Some(&shapes[named(name)?].class), names)
        };
        let class_shape = named(CLASS_CLASS);
        let layout = Layout::infer(evidence, |layout| fit(layout, &mut shapes, &census.gaps));
        inherit(&mut shapes, &layout);
        histogram.layout = Some(layout);
        histogram.damage = damage;
        let mut catalog = Self {
            class_kind: histogram.intern(CLASS_CLASS),
            class_end: class_shape.and_then(|index| shapes[index].end).unwrap_or(layout.header),
            primitive_arrays: BasicType::PRIMITIVES
                .map(|element| histogram.intern(&format!("{}[]", element.java_name()))),
            undescribed: HashMap::default(),
            object_arrays: HashMap::default(),
            histogram,
            shapes,
            field_names,
            layout,
        };
        catalog.count(&census, names);
        catalog
    }

    fn count(&mut self, census: &Census, names: &Names) {
        for (&class, instances) in &census.instances {
            if !self.shapes.contains_key(&class) {
                self.undescribed.insert(class, self.histogram.intern(&class_name(names, class)));
                self.histogram.undescribed += instances.count;
            }
            let sample = Instance { id: 0, trace: 0, class, length: instances.length, values: &[] };
            let Object { kind, bytes, .. } = self.instance(&sample, self.shapes.get(&class));
            self.histogram.add(kind, instances.count, bytes.saturating_mul(instances.count));
        }
        for (&class, arrays) in &census.object_arrays {
            // The first JVMs that could dump their heap gave the class of the elements.
            let name = class_name(names, class);
            let kind = self.histogram.intern(&if name.ends_with("[]") { name } else { name + "[]" });
            self.object_arrays.insert(class, kind);
            self.histogram.add(kind, arrays.count(), arrays.bytes(BasicType::Object, &self.layout));
        }
        for (index, arrays) in census.primitive_arrays.iter().enumerate() {
            let bytes = arrays.bytes(BasicType::PRIMITIVES[index], &self.layout);
            self.histogram.add(self.primitive_arrays[index], arrays.count(), bytes);
        }
        let bytes = self.shapes.values().map(|shape| self.class_object(&shape.class, names).bytes).sum();
        self.histogram.add(self.class_kind, self.shapes.len() as u64, bytes);
    }

    /// `shape` is that of the instance's class.
    #[inline]
    pub fn instance(&self, instance: &Instance<'_>, shape: Option<&Shape>) -> Object {
        let kind = shape.map(|shape| shape.kind).or_else(|| self.undescribed.get(&instance.class).copied());
        let end =
            shape.and_then(|shape| shape.end).unwrap_or(self.layout.header + u64::from(instance.length));
        let kind = kind.unwrap_or(self.class_kind);
        Object { id: instance.id, kind, bytes: self.layout.aligned(end), trace: instance.trace }
    }

    #[inline]
    pub fn array(&self, array: &Array<'_>) -> Object {
        let kind = match array.element {
            BasicType::Object => self.object_arrays.get(&array.class).copied().unwrap_or(self.class_kind),
            primitive => self.primitive_arrays[primitive_index(primitive)],
        };
        let bytes = self.layout.array_bytes(array.element, array.length.into());
        Object { id: array.id, kind, bytes, trace: array.trace }
    }

    pub fn class_object(&self, class: &Class, names: &Names) -> Object {
        // HotSpot lists some of its own links as statics with names like `<init_lock>`.
        let is_real = |name| !names.string(name).is_some_and(|name| name.starts_with('<'));
        let statics = class.statics.iter().filter(|&&(name, _)| is_real(name));
        let statics: u64 = statics.map(|(_, value)| self.layout.value_bytes(value.kind)).sum();
        let bytes = self.layout.aligned(self.layout.aligned(self.class_end) + statics);
        Object { id: class.id, kind: self.class_kind, bytes, trace: class.trace }
    }

    /// The classes that have fields in an instance record, each with the values of its own.
    #[inline]
    pub fn parts<'a>(
        &'a self,
        shape: Option<&'a Shape>,
        mut values: &'a [u8],
    ) -> impl Iterator<Item = (&'a Shape, &'a [u8])> {
        std::iter::successors(shape, |shape| Some(&self.shapes[shape.inherits?])).map_while(move |shape| {
            let own = values.split_off(..shape.own_length)?;
            Some((shape, own))
        })
    }
}

impl Shape {
    fn new(
        class: Class,
        names: &Names,
        id_size: usize,
        histogram: &mut Histogram,
        field_names: &mut Set<u64>,
    ) -> Self {
        let name = class_name(names, class.id);
        let mut references = Vec::new();
        let mut own_length = 0;
        for &(field, kind) in &class.fields {
            let index = field_names.insert_full(field).0 as u32;
            let field = names.string(field).unwrap_or(UNKNOWN);
            if kind == BasicType::Object && !(name == REFERENCE_CLASS && WEAK_FIELDS.contains(&field)) {
                references.push((own_length, index));
            }
            own_length += kind.size(id_size);
        }
        Self { class, kind: histogram.intern(&name), own_length, references, inherits: None, end: None }
    }
}

fn class_name(names: &Names, id: u64) -> String {
    java_class_name(names.class(id).unwrap_or(UNKNOWN)).into_owned()
}

/// What the JDK's own classes say about the JVM.
fn evidence<'a>(named: impl Fn(&str) -> Option<&'a Class>, names: &Names) -> LayoutEvidence {
    let constant = |wanted: &str| {
        let classes = ["jdk.internal.misc.Unsafe", "sun.misc.Unsafe"].into_iter().filter_map(&named);
        let mut statics = classes.flat_map(|class| &class.statics);
        statics.find(|(name, _)| names.string(*name) == Some(wanted)).map(|(_, value)| value.bits)
    };
    let has_field = |class: &str, wanted: &str| {
        named(class)
            .is_some_and(|class| class.fields.iter().any(|field| names.string(field.0) == Some(wanted)))
    };
    LayoutEvidence {
        array_header: constant("ARRAY_BYTE_BASE_OFFSET"),
        reference: constant("ARRAY_OBJECT_INDEX_SCALE"),
        header_is_fields: has_field("java.lang.Object", "shadow$_klass_"),
        // This field came with JDK 15, as did the new way to lay out fields.
        fills_gaps: has_field(CLASS_CLASS, "classData"),
        ..LayoutEvidence::default()
    }
}

/// Holds the sizes under a layout against the gaps between addresses.
fn fit(layout: &Layout, shapes: &mut Map<u64, Shape>, gaps: &Gaps) -> Fit {
    inherit(shapes, layout);
    let size = |form| match form {
        Form::Instance { class } => Some(layout.aligned(shapes.get(&class)?.end?)),
        Form::Array { element, length } => Some(layout.array_bytes(element, length.into())),
    };
    let sizes = gaps.least.iter().filter_map(|(&form, &gap)| Some((size(form)?, gap)));
    Fit {
        exact: sizes.clone().filter(|(size, gap)| size == gap).count(),
        overlapping: sizes.filter(|(size, gap)| size > gap).count(),
    }
}

/// Works out `inherits` and `end`, superclasses first. A loop among superclasses is cut.
fn inherit(shapes: &mut Map<u64, Shape>, layout: &Layout) {
    shapes.values_mut().for_each(|shape| shape.end = None);
    let mut is_seen = vec![false; shapes.len()];
    let mut chain = Vec::new();
    for first in 0..shapes.len() {
        let mut above = Some(first);
        while let Some(index) = above.filter(|&index| !is_seen[index]) {
            is_seen[index] = true;
            chain.push(index);
            above = shapes.get_index_of(&shapes[index].class.superclass);
        }
        above = above.filter(|&index| shapes[index].end.is_some());
        while let Some(index) = chain.pop() {
            let start = above.and_then(|parent| shapes[parent].end).unwrap_or(layout.header);
            let inherits = above.and_then(|parent| {
                if shapes[parent].own_length > 0 { Some(parent) } else { shapes[parent].inherits }
            });
            let shape = &mut shapes[index];
            shape.end = Some(layout.end_of_fields(start, shape.class.fields.iter().map(|field| field.1)));
            shape.inherits = inherits;
            above = Some(index);
        }
    }
}
