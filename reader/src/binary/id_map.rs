//! Values by a file's ids, in the order in which those came.

use crate::HashMap;

/// The array has room for so many ids, and for so many more with each value.
const FREE_SLOTS: usize = 4 << 10;
const SLOTS_PER_VALUE: usize = 4;

/// Our ids count up from a multiple of 2^32, so they are found in an array. All others are hashed.
pub struct IdMap<V> {
    base: u64,
    /// By an id's distance from `base`: its number plus one, or 0.
    near: Vec<u32>,
    /// The numbers of the ids that lie outside `near`.
    far: HashMap<u64, u32>,
    values: Vec<V>,
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self { base: 0, near: Vec::new(), far: HashMap::default(), values: Vec::new() }
    }
}

impl<V> IdMap<V> {
    pub fn values(&self) -> &[V] {
        &self.values
    }

    /// The id's place in [`Self::values`], if the array has it. Small enough for the innermost loop.
    #[inline(always)]
    pub fn number_near(&self, id: u64) -> Option<usize> {
        Some(self.near.get(self.distance(id))?.checked_sub(1)? as usize)
    }

    #[inline]
    fn number_of(&self, id: u64) -> Option<usize> {
        self.number_near(id).or_else(|| Some(*self.far.get(&id)? as usize))
    }

    #[inline]
    pub fn get(&self, id: u64) -> Option<&V> {
        self.number_of(id).map(|number| &self.values[number])
    }

    /// Replaces any earlier value, and gives the id's number.
    #[inline(never)]
    pub fn insert(&mut self, id: u64, value: V) -> usize {
        if let Some(number) = self.number_of(id) {
            self.values[number] = value;
            return number;
        }
        let number = self.values.len();
        if number == 0 {
            self.base = id >> 32 << 32;
        }
        self.values.push(value);
        let distance = self.distance(id);
        if (self.near.len()..FREE_SLOTS + SLOTS_PER_VALUE * number).contains(&distance) {
            self.widen(distance);
        }
        match self.near.get_mut(distance) {
            Some(slot) => *slot = number as u32 + 1,
            None => _ = self.far.insert(id, number as u32),
        }
        number
    }

    #[inline(always)]
    fn distance(&self, id: u64) -> usize {
        id.wrapping_sub(self.base).try_into().unwrap_or(usize::MAX)
    }

    #[cold]
    fn widen(&mut self, distance: usize) {
        let Self { base, near, far, .. } = self;
        near.resize((distance + 1).next_power_of_two(), 0);
        far.retain(|id, number| {
            let slot = usize::try_from(id.wrapping_sub(*base)).ok().and_then(|at| near.get_mut(at));
            slot.map(|slot| *slot = *number + 1).is_none()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_wherever_the_ids_lie() {
        let mut random = fastrand::Rng::with_seed(1);
        for base in [0, 7 << 32, u64::MAX - 20_000] {
            let (mut ours, mut plain) = (IdMap::default(), hprofrs_model::Map::default());
            for value in 0..30_000 {
                let id =
                    if value % 9 == 8 { random.u64(..) } else { base.wrapping_add(random.u64(..50_000)) };
                assert_eq!(ours.get(id), plain.get(&id));
                assert_eq!(ours.insert(id, value), plain.insert_full(id, value).0);
            }
            assert!(plain.iter().all(|(&id, value)| ours.get(id) == Some(value)));
            assert!(ours.near.len() <= 2 * (FREE_SLOTS + SLOTS_PER_VALUE * plain.len()));
        }
    }
}
