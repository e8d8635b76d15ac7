//! From an object's id to its node, and back.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::store::{Column, Store, open_column};

/// Ids per bucket at the least, on average, where they are spread evenly.
const BUCKET_FILL: usize = 2;

/// Which bucket an id is in.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Scale {
    lowest: u64,
    shift: u32,
}

impl Scale {
    #[inline]
    fn bucket(self, id: u64) -> usize {
        (id.saturating_sub(self.lowest) >> self.shift) as usize
    }
}

/// Nodes sorted by id, with a table over the high bits. Where ids cluster, a look-up falls back on bisection.
pub(crate) struct Ids {
    pub by_node: Column<u64>,
    pub sorted: Column<u32>,
    /// Where each bucket starts among the sorted, and at the end their count.
    buckets: Column<u32>,
    pub scale: Scale,
}

impl Ids {
    pub fn new(by_node: Column<u64>, store: &Store) -> Result<Self, Error> {
        let ids = &by_node[..];
        let (lowest, highest) =
            ids.iter().fold((u64::MAX, 0), |(low, high), &id| (id.min(low), id.max(high)));
        let width = highest.saturating_sub(lowest) / (ids.len() / BUCKET_FILL + 1) as u64;
        let scale = Scale { lowest, shift: width.checked_ilog2().map_or(0, |bits| (bits + 1).min(63)) };

        // A counting sort, which runs through memory in order where the ids do.
        let (mut buckets, mut sorted) =
            (store.scratch(scale.bucket(highest) + 2)?, store.scratch(ids.len())?);
        let (starts, nodes): (&mut [u32], &mut [u32]) = (&mut buckets, &mut sorted);
        ids.iter().for_each(|&id| starts[scale.bucket(id)] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        for (node, &id) in ids.iter().enumerate().rev() {
            let start = &mut starts[scale.bucket(id)];
            *start -= 1;
            nodes[*start as usize] = node as u32;
        }
        if !ids.is_sorted() {
            for bucket in starts.windows(2).filter(|bucket| bucket[1] - bucket[0] > 1) {
                let bucket = &mut nodes[bucket[0] as usize..bucket[1] as usize];
                bucket.sort_unstable_by_key(|&node| (ids[node as usize], node));
            }
        }
        let (sorted, buckets) = (store.keep("sorted", nodes)?, store.keep("buckets", starts)?);
        Ok(Self { by_node, sorted, buckets, scale })
    }

    pub fn open(folder: &Path, scale: Scale) -> Option<Self> {
        let (sorted, buckets) = (open_column(folder, "sorted")?, open_column(folder, "buckets")?);
        Some(Self { by_node: open_column(folder, "ids")?, sorted, buckets, scale })
    }

    /// How many objects have a lower id, and the node of the first with this one.
    #[inline]
    pub fn finder(&self) -> impl Fn(u64) -> (usize, Option<u32>) + Copy {
        let (ids, sorted, buckets, scale) = (&*self.by_node, &*self.sorted, &*self.buckets, self.scale);
        move |id| {
            let Some(&[start, end]) = buckets.get(scale.bucket(id)..).and_then(<[u32]>::first_chunk) else {
                return (sorted.len(), None);
            };
            let bucket = &sorted[start as usize..end as usize];
            let below = bucket.partition_point(|&node| ids[node as usize] < id);
            (start as usize + below, bucket.get(below).copied().filter(|&node| ids[node as usize] == id))
        }
    }

    pub fn node(&self, id: u64) -> Option<u32> {
        self.finder()(id).1
    }

    pub fn release(&self) {
        self.by_node.release();
        self.sorted.release();
        self.buckets.release();
    }
}
