//! From ids to nodes in bulk, for the pass that resolves every reference.
//!
//! Where ids are addresses, a bit for each possible one gives an object's rank without any search.

use super::ids::Ids;
use crate::Error;
use crate::store::{Scratch, Store};

/// For an id that the dump lacks.
pub(super) const ABSENT: u32 = u32::MAX;
/// Ids may lie so far apart that the bits take this many bytes for each object.
const MOST_BYTES: u64 = 16;

pub(super) struct Ranks<'a> {
    ids: &'a Ids,
    bitmap: Option<Bitmap>,
}

struct Bitmap {
    /// For each 64 possible ids: which are taken, and how many lower ones are.
    cells: Scratch<[u64; 2]>,
    lowest: u64,
    /// All ids lie a multiple of two to this power apart.
    shift: u32,
}

impl<'a> Ranks<'a> {
    pub fn new(ids: &'a Ids, store: &Store) -> Result<Self, Error> {
        let bitmap = Bitmap::new(ids, store)?;
        ids.release();
        Ok(Self { ids, bitmap })
    }

    /// Two short loops, so that the processor waits for many cache misses at once.
    pub fn nodes(&self, ids: &[u64]) -> Vec<u32> {
        let Some(Bitmap { cells, lowest, shift }) = &self.bitmap else {
            let find = self.ids.finder();
            return ids.iter().map(|&id| find(id).1.unwrap_or(ABSENT)).collect();
        };
        let (cells, sorted) = (&**cells, &*self.ids.sorted);
        let rank = |&id: &u64| {
            // An id that is too low or off the grid ends up beyond all cells.
            let slot = id.wrapping_sub(*lowest).rotate_right(*shift);
            let [taken, below] = cells.get((slot / 64) as usize).copied().unwrap_or_default();
            let bit = 1 << (slot % 64);
            if taken & bit == 0 { ABSENT } else { below as u32 + (taken & (bit - 1)).count_ones() }
        };
        let mut nodes: Vec<u32> = ids.iter().map(rank).collect();
        nodes.iter_mut().for_each(|rank| *rank = sorted.get(*rank as usize).copied().unwrap_or(ABSENT));
        nodes
    }
}

impl Bitmap {
    /// `None` if the ids are too sparse, or one comes twice.
    fn new(ids: &Ids, store: &Store) -> Result<Option<Self>, Error> {
        let (all, sorted) = (&*ids.by_node, &*ids.sorted);
        let (Some(&first), Some(&last)) = (sorted.first(), sorted.last()) else { return Ok(None) };
        let (lowest, highest) = (all[first as usize], all[last as usize]);
        let shift = all.iter().fold(0, |bits, id| bits | (id - lowest)).trailing_zeros().min(8);
        let count = ((highest - lowest) >> shift) / 64 + 1;
        if count > MOST_BYTES * all.len() as u64 / size_of::<[u64; 2]>() as u64 {
            return Ok(None);
        }
        let mut cells = store.scratch::<[u64; 2]>(count as usize)?;
        let (bits, mut below) = (&mut *cells, 0);
        for slot in all.iter().map(|id| (id - lowest) >> shift) {
            bits[(slot / 64) as usize][0] |= 1 << (slot % 64);
        }
        for cell in bits.iter_mut().filter(|cell| cell[0] != 0) {
            cell[1] = below;
            below += u64::from(cell[0].count_ones());
        }
        Ok((below == all.len() as u64).then_some(Self { cells, lowest, shift }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Column;

    #[test]
    fn each_id_gives_its_first_node_however_the_ids_lie() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (start, step) = (random.u64(..) >> random.u32(1..64), 1 << random.u32(0..10));
            let span = [100, 3000, 1 << 50][random.usize(..3)];
            let all: Vec<u64> = (0..random.usize(..60)).map(|_| start + step * random.u64(..span)).collect();
            let ids = Ids::new(Column::Owned(all.clone()), &Store::default()).unwrap();
            let near = all.iter().flat_map(|&id| [id, id + 1, id + step, id.wrapping_sub(step)]);
            let wanted: Vec<u64> = near.chain([0, u64::MAX]).collect();
            let node = |id| all.iter().position(|other| other == id).map_or(ABSENT, |node| node as u32);
            let found = Ranks::new(&ids, &Store::default()).unwrap().nodes(&wanted);
            assert_eq!(found, Vec::from_iter(wanted.iter().map(node)), "seed {seed}");
        }
    }
}
