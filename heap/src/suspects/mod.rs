//! Leak suspects: an owner that retains much of the heap, or the smaller owners of one class that do so together.

mod groups;

use std::cmp::Reverse;

pub use self::groups::Group;
use crate::histogram::largest_first;
use crate::snapshot::SiteTally;
use crate::{Amount, HeldSite, Node, Snapshot};

/// A suspect retains one part in so many of what is reachable.
const SHARE: u64 = 10;
/// In a smaller heap the JDK's own tables would be suspects.
const LEAST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Suspect<'a> {
    /// The owner, or of several the one that retains the most.
    pub largest: Node,
    pub count: u64,
    pub retained_bytes: u64,
    /// What they retain by class, with the most bytes first.
    pub contents: Vec<(&'a str, Amount)>,
    pub sites: Vec<HeldSite>,
}

impl Snapshot {
    /// The largest first. No byte is in two of them.
    pub fn suspects(&self) -> Vec<Suspect<'_>> {
        let enough = (self.reachable().bytes / SHARE).max(LEAST_BYTES);
        let (mut suspects, mut small) = (Vec::new(), vec![0_u64; self.histogram().kind_count()]);
        for owner in self.owners() {
            match self.retained(owner).bytes {
                bytes if bytes >= enough => suspects.extend(self.suspect([owner].into_iter())),
                bytes => small[self.kind(owner) as usize] += bytes,
            }
        }
        for (kind, _) in (0..).zip(small).filter(|&(_, bytes)| bytes >= enough) {
            let is_one = |&owner: &Node| self.kind(owner) == kind && self.retained(owner).bytes < enough;
            suspects.extend(self.suspect(self.owners().filter(is_one)));
        }
        suspects.sort_by_key(|suspect| Reverse(suspect.retained_bytes));
        suspects
    }

    fn suspect(&self, owners: impl Iterator<Item = Node>) -> Option<Suspect<'_>> {
        let mut amounts = vec![Amount::default(); self.histogram().kind_count()];
        let (mut count, mut retained_bytes, mut largest, mut sites) = (0, 0_u64, None, SiteTally::default());
        for owner in owners {
            let bytes = self.retained(owner).bytes;
            (count, retained_bytes) = (count + 1, retained_bytes.saturating_add(bytes));
            largest = largest.max(Some((bytes, Reverse(owner))));
            for node in self.beneath(Some(owner)) {
                amounts[self.kind(node) as usize].add(1, self.bytes(node));
                self.add_to_sites(node, self.bytes(node), &mut sites);
            }
        }
        let contents =
            largest_first((0..).zip(amounts).map(|(kind, amount)| (self.histogram().name(kind), amount)));
        let sites = self.held_sites(sites, retained_bytes);
        Some(Suspect { largest: largest?.1.0, count, retained_bytes, contents, sites })
    }
}
