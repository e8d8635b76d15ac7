//! Instances and bytes by class.

use hprofrs_model::Map;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Damages, Layout};

/// The class of class objects.
pub(crate) const CLASS_CLASS: &str = "java.lang.Class";

/// A row of the histogram: all classes of one name.
pub(crate) type Kind = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

impl Amount {
    pub(crate) fn add(&mut self, objects: u64, bytes: u64) {
        self.objects += objects;
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

/// What a dump holds, by class name in Java syntax. Classes of one name from several loaders count as one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    #[serde(serialize_with = "write_rows", deserialize_with = "read_rows")]
    rows: Map<String, Amount>,
    /// What the sizes were worked out from. A text dump states its own.
    pub layout: Option<Layout>,
    /// Instances whose fields are unknown, because the dump does not describe their class.
    pub undescribed: u64,
    pub damage: Damages,
}

impl Histogram {
    /// The classes that have instances, with the most bytes first.
    pub fn classes(&self) -> Vec<(&str, Amount)> {
        largest_first(self.rows.iter().map(|(name, &amount)| (name.as_str(), amount)))
    }

    pub fn class(&self, name: &str) -> Amount {
        self.rows.get(name).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Amount {
        let mut total = Amount::default();
        self.rows.values().for_each(|row| total.add(row.objects, row.bytes));
        total
    }

    pub(crate) fn intern(&mut self, name: &str) -> Kind {
        let known = self.rows.get_index_of(name);
        known.unwrap_or_else(|| self.rows.insert_full(name.to_owned(), Amount::default()).0) as Kind
    }

    pub(crate) fn add(&mut self, kind: Kind, objects: u64, bytes: u64) {
        self.rows[kind as usize].add(objects, bytes);
    }

    pub(crate) fn kind(&self, name: &str) -> Option<Kind> {
        self.rows.get_index_of(name).map(|index| index as Kind)
    }

    pub(crate) fn kind_count(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn name(&self, kind: Kind) -> &str {
        self.rows.get_index(kind as usize).expect("kinds come from `intern`").0
    }
}

fn write_rows<S: Serializer>(rows: &Map<String, Amount>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rows)
}

fn read_rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Amount>, D::Error> {
    Vec::deserialize(deserializer).map(Map::from_iter)
}

pub(crate) fn largest_first<'a>(rows: impl Iterator<Item = (&'a str, Amount)>) -> Vec<(&'a str, Amount)> {
    let mut rows: Vec<_> = rows.filter(|(_, amount)| amount.objects > 0).collect();
    rows.sort_by_key(|&(name, amount)| (std::cmp::Reverse(amount.bytes), name));
    rows
}
