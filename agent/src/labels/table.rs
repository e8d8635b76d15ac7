//! Numbers the keys and values of labels, within limits that hold for each file.

use std::sync::Arc;

use hprofrs_model::{Map, Set};

pub const MOST_KEYS: usize = 32;
/// Of each key, so that one which runs away leaves the others whole.
const MOST_VALUES: usize = 50_000;
/// Of a key or a value, in Java's `char`s.
pub const LONGEST_TEXT: usize = 1000;
pub const OTHER_VALUES: &str = "<other values>";
/// What a value takes in the two maps, besides its text.
const ENTRY_BYTES: usize = 100;

/// A serial number, and below it the place of the key. Serial 0 stands for no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

impl LabelId {
    pub fn key(self) -> usize {
        self.0 as usize % MOST_KEYS
    }

    pub fn has_value(self) -> bool {
        self.0 as usize >= MOST_KEYS
    }
}

struct Key {
    name: Arc<str>,
    ids: Map<Arc<str>, LabelId>,
    /// How many of them the current file has had.
    fresh: usize,
}

struct Value {
    text: Arc<str>,
    /// The current file has had it.
    is_fresh: bool,
}

#[derive(Default)]
pub struct Table {
    /// For the fresh values.
    pub most_bytes: usize,
    keys: [Option<Key>; MOST_KEYS],
    values: Map<LabelId, Value>,
    last_serial: u32,
    fresh_bytes: usize,
    stale_bytes: usize,
    warnings: Set<String>,
    warned: usize,
}

impl Table {
    /// `None` for one key too many.
    pub fn intern(&mut self, key: &str, value: Option<&str>) -> Option<LabelId> {
        let Some(place) = self.place_of(key) else {
            self.warn(format!("labels with keys after the first {MOST_KEYS} were left out"));
            return None;
        };
        let Some(mut text) = value else { return Some(LabelId(place as u32)) };
        let Key { ids, fresh, .. } = self.keys[place].as_ref()?;
        if let Some(&id) = ids.get(text).filter(|&id| self.values[id].is_fresh) {
            return Some(id);
        }
        let is_many = *fresh >= MOST_VALUES;
        if is_many || self.fresh_bytes + bytes_of(text) > self.most_bytes {
            let limit =
                if is_many { format!("the first {MOST_VALUES}") } else { "a quarter of maxmemory=".into() };
            self.warn(format!("values of the label {key} past {limit} count as one, {OTHER_VALUES}"));
            text = OTHER_VALUES;
        }
        self.add(place, text)
    }

    fn place_of(&mut self, name: &str) -> Option<usize> {
        let known = self.keys.iter().position(|key| key.as_ref().is_some_and(|key| *key.name == *name));
        known.or_else(|| {
            let place = self.keys.iter().position(Option::is_none)?;
            self.keys[place] = Some(Key { name: name.into(), ids: Map::default(), fresh: 0 });
            Some(place)
        })
    }

    fn add(&mut self, place: usize, text: &str) -> Option<LabelId> {
        let key = self.keys[place].as_mut()?;
        let id = key.ids.get(text).copied().unwrap_or_else(|| {
            let id = loop {
                self.last_serial = self.last_serial % (u32::MAX / MOST_KEYS as u32) + 1;
                let id = LabelId(self.last_serial * MOST_KEYS as u32 + place as u32);
                if !self.values.contains_key(&id) {
                    break id;
                }
            };
            let text = Arc::<str>::from(text);
            self.stale_bytes += bytes_of(&text);
            key.ids.insert(text.clone(), id);
            self.values.insert(id, Value { text, is_fresh: false });
            id
        });
        if !std::mem::replace(&mut self.values[&id].is_fresh, true) {
            key.fresh += 1;
            self.stale_bytes -= bytes_of(text);
            self.fresh_bytes += bytes_of(text);
        }
        Some(id)
    }

    pub fn describe(&self, id: LabelId) -> Option<(Arc<str>, Arc<str>)> {
        Some((self.keys[id.key()].as_ref()?.name.clone(), self.values.get(&id)?.text.clone()))
    }

    /// Begins a file. It forgets the values that neither the last file has had nor a thread has.
    pub fn turn(&mut self, in_use: &Set<LabelId>) {
        // One that a thread has may be in a sample of the new file, and so must outlast the next turn too.
        self.values.retain(|id, value| {
            let is_in_use = in_use.contains(id);
            std::mem::replace(&mut value.is_fresh, is_in_use) || is_in_use
        });
        self.values.shrink_to_fit();
        for key in self.keys.iter_mut().flatten() {
            key.ids.retain(|_, id| self.values.contains_key(id));
            key.ids.shrink_to_fit();
            key.fresh = key.ids.values().filter(|&id| self.values[id].is_fresh).count();
        }
        self.keys.iter_mut().for_each(|key| _ = key.take_if(|key| key.ids.is_empty()));
        let bytes = |is_fresh| {
            self.values.values().filter(|it| it.is_fresh == is_fresh).map(|it| bytes_of(&it.text)).sum()
        };
        (self.fresh_bytes, self.stale_bytes) = (bytes(true), bytes(false));
        (self.warnings, self.warned) = Default::default();
    }

    pub fn bytes(&self) -> usize {
        self.fresh_bytes + self.stale_bytes
    }

    /// Once for each file.
    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        let warned = std::mem::replace(&mut self.warned, self.warnings.len());
        self.warnings.iter().skip(warned).cloned().collect()
    }
}

fn bytes_of(text: &str) -> usize {
    ENTRY_BYTES + text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(table: &mut Table, key: &str, value: &str) -> String {
        let id = table.intern(key, Some(value)).unwrap();
        table.describe(id).unwrap().1.to_string()
    }

    #[test]
    fn a_key_that_runs_away_leaves_the_others_whole_and_starts_afresh_in_the_next_file() {
        let mut table = Table { most_bytes: 16 << 20, ..Table::default() };
        for number in (0..MOST_VALUES).map(|number| number.to_string()) {
            assert_eq!(value(&mut table, "request", &number), number);
        }
        let found = [("request", "late"), ("request", "later"), ("request", "7"), ("tenant", "a")];
        assert_eq!(found.map(|it| value(&mut table, it.0, it.1)), [OTHER_VALUES, OTHER_VALUES, "7", "a"]);
        assert_eq!([table.take_warnings().len(), table.take_warnings().len()], [1, 0]);
        table.turn(&Set::default());
        assert_eq!(value(&mut table, "request", "late"), "late");
    }

    #[test]
    fn a_value_outlasts_by_one_file_the_last_that_had_it() {
        let mut table = Table { most_bytes: 1000, ..Table::default() };
        let ids = ["held", "dropped"].map(|key| table.intern(key, Some("x")).unwrap());
        let mut turn = |in_use: &[LabelId]| {
            table.turn(&in_use.iter().copied().collect());
            ids.map(|id| table.describe(id).is_some())
        };
        let kept = [turn(&ids[..1]), turn(&ids[..1]), turn(&[]), turn(&[])];
        assert_eq!(kept, [[true, true], [true, false], [true, false], [false, false]]);
        assert_eq!((table.bytes(), table.keys.iter().flatten().count()), (0, 0));
    }
}
