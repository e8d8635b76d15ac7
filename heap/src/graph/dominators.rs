//! Immediate dominators, by the algorithm of Lengauer and Tarjan with simple path compression.
//!
//! Nothing recurses, because a linked list is a path as long as the heap. Only the edges that the search
//! does not follow are stored a second time, and most objects have just one referrer. What is written in order
//! goes to the store at once, so that no step works in more than five numbers for each object.

use super::edges::Edges;
use crate::Error;
use crate::progress::Progress;
use crate::store::{Column, MOST_PARTS, Parts, Scratch, Sorter, Store};

/// A reachable node's number in depth-first order. 0 is a made-up node above all roots.
type Rank = u32;

/// So many cache misses are waited for at once.
const BATCH: usize = if cfg!(test) { 3 } else { 64 };

/// Loads these into the cache. In a loop this short, the processor asks for them all before the first has come.
#[inline]
fn warm(column: &[u32], indexes: impl Iterator<Item = u32>) {
    std::hint::black_box(indexes.take(BATCH).fold(0, |all, index| all | column[index as usize]));
}

/// The reachable nodes by rank. A node's dominator always has a lower rank than the node.
pub(super) struct Dominators {
    /// The entry for rank 0 means nothing.
    pub nodes: Column<u32>,
    pub above: Scratch<Rank>,
}

/// The result of the depth-first search, by rank.
pub(super) struct Search {
    nodes: Column<u32>,
    parents: Column<Rank>,
    /// The lowest rank with an edge to each node. It becomes the semidominator.
    semis: Scratch<Rank>,
    /// Edges to a lower rank: the target in the upper half, the source in the lower.
    backward: Parts<u64>,
    /// From a target's rank to its part of `backward`.
    shift: u32,
}

impl Dominators {
    pub fn new(search: Search, store: &Store, progress: Progress<'_>) -> Result<Self, Error> {
        let Search { nodes, parents, mut semis, backward, shift } = search;
        let count = nodes.len();
        let mut ancestors = store.scratch(count)?;
        ancestors.copy_from_slice(&parents);
        drop(parents);
        let (mut lowest, mut path, mut above) =
            (store.scratch(count)?, store.scratch(count)?, store.scratch(count)?);
        lowest.iter_mut().zip(0..).for_each(|(lowest, rank)| *lowest = rank);
        let mut forest =
            Forest { ancestors: &mut ancestors, semis: &mut semis, lowest: &mut lowest, path: &mut path };
        // A slot heads the list of the nodes that its node semidominates. Once its node has had its turn, it
        // links that node into such a list, and after that list's turn it holds the node's result.
        let slots = &mut *above;
        for part in (0..=(count - 1) >> shift).rev() {
            let edges = backward.sorted(part, store)?;
            let mut edges = &edges[..];
            for rank in ((part << shift) as Rank..count.min((part + 1) << shift) as Rank).rev() {
                let mut member = std::mem::take(&mut slots[rank as usize]);
                while member != 0 {
                    let lowest = forest.lowest_above(member, rank);
                    let result = if forest.semis[lowest as usize] < rank { lowest } else { rank };
                    member = std::mem::replace(&mut slots[member as usize], result);
                }
                let mut semi = forest.semis[rank as usize];
                while let Some(&edge) = edges.last().filter(|&&edge| (edge >> 32) as Rank == rank) {
                    if edges.len().is_multiple_of(BATCH) {
                        forest.warm(edges.iter().rev().map(|&edge| edge as Rank));
                    }
                    edges = &edges[..edges.len() - 1];
                    let lowest = forest.lowest_above(edge as Rank, rank);
                    semi = semi.min(forest.semis[lowest as usize]);
                }
                forest.semis[rank as usize] = semi;
                slots[rank as usize] = if semi == forest.ancestors[rank as usize] {
                    semi
                } else {
                    std::mem::replace(&mut slots[semi as usize], rank)
                };
            }
            progress.tell("Finding dominators", count - (part << shift), count);
        }
        for rank in 1..count {
            if slots[rank] != forest.semis[rank] {
                slots[rank] = slots[slots[rank] as usize];
            }
        }
        Ok(Self { nodes, above })
    }
}

pub(super) fn search(
    edges: &Edges,
    roots: &[u32],
    store: &Store,
    progress: Progress<'_>,
) -> Result<Search, Error> {
    const UNSEEN: Rank = 0;
    const UNSEEN_ROOT: Rank = Rank::MAX;
    /// A small graph is not worth dividing, except to test that.
    const LEAST_SHIFT: u32 = if cfg!(test) { 2 } else { 16 };
    let (count, starts, targets) = (edges.node_count(), &*edges.starts, &*edges.targets);
    let shift = (count / MOST_PARTS + 1).next_power_of_two().ilog2().max(LEAST_SHIFT);
    let (mut nodes, mut parents, mut backward) =
        (store.spill()?, store.spill()?, Sorter::new((count >> shift) + 1, store)?);
    let (mut all_ranks, mut all_semis) = (store.scratch(count)?, store.scratch(count + 1)?);
    // The nodes that have edges left to follow, each with the next of those.
    let mut all_pending = store.scratch::<[u32; 2]>(count)?;
    let (ranks, semis, pending) = (&mut *all_ranks, &mut *all_semis, &mut *all_pending);
    roots.iter().for_each(|&root| ranks[root as usize] = UNSEEN_ROOT);
    nodes.push(0);
    parents.push(0);

    // The edges to nodes that were seen before: the rank of each source and target.
    let mut crossing: Vec<[Rank; 2]> = Vec::with_capacity(BATCH);
    let mut note_crossing = |crossing: &mut Vec<[Rank; 2]>, semis: &mut [Rank]| {
        warm(semis, crossing.iter().map(|edge| edge[1]));
        for [source, target] in crossing.drain(..) {
            let semi = &mut semis[target as usize];
            if source < target {
                *semi = source.min(*semi);
            } else if source > target && *semi != 0 {
                backward.add((target >> shift) as usize, u64::from(target) << 32 | u64::from(source));
            }
        }
    };

    let (mut roots, mut depth) = (roots.iter(), 0);
    // The node whose edges are being followed, its rank, and those that are left.
    let (mut from, mut source, mut left) = (0, 0, 0..0);
    loop {
        let node = if let Some(edge) = left.next() {
            // A collector lays objects out much as this search meets them, so the next edges are likely to follow.
            if (edge as usize).is_multiple_of(BATCH) {
                warm(ranks, targets[edge as usize..].iter().copied());
            }
            targets[edge as usize]
        } else if depth > 0 {
            depth -= 1;
            let [node, edge] = pending[depth];
            (from, source, left) = (node, ranks[node as usize], edge..starts[node as usize + 1]);
            continue;
        } else if let Some(&root) = roots.next() {
            source = 0;
            root
        } else {
            break;
        };
        let target = ranks[node as usize];
        if target == UNSEEN || target == UNSEEN_ROOT {
            let rank = nodes.len();
            ranks[node as usize] = rank as Rank;
            semis[rank] = if target == UNSEEN_ROOT { 0 } else { source };
            nodes.push(node);
            parents.push(source);
            if !left.is_empty() {
                pending[depth] = [from, left.start];
                depth += 1;
            }
            (from, source, left) = (node, rank as Rank, starts[node as usize]..starts[node as usize + 1]);
            progress.tick("Following references", rank, count);
            continue;
        }
        crossing.push([source, target]);
        if crossing.len() == BATCH {
            note_crossing(&mut crossing, semis);
        }
    }
    note_crossing(&mut crossing, semis);
    let (nodes, parents, backward) = (nodes.finish()?, parents.finish()?, backward.finish()?);
    Ok(Search { nodes, parents, semis: all_semis, backward, shift })
}

/// The part of the search tree that has had its turn, with its paths compressed.
struct Forest<'a> {
    ancestors: &'a mut [Rank],
    semis: &'a mut [Rank],
    /// The node with the lowest semidominator on the way to the ancestor.
    lowest: &'a mut [Rank],
    path: &'a mut [Rank],
}

impl Forest<'_> {
    /// For the first steps of [`Self::lowest_above`] from each of these.
    fn warm(&self, starts: impl Iterator<Item = Rank> + Clone) {
        [&self.ancestors, &self.lowest, &self.semis]
            .into_iter()
            .for_each(|column| warm(column, starts.clone()));
    }

    /// Of `start` and its ancestors that rank above `turn`, the one with the lowest semidominator.
    #[inline]
    fn lowest_above(&mut self, start: Rank, turn: Rank) -> Rank {
        let (mut top, mut depth) = (start as usize, 0);
        while self.ancestors[top] > turn {
            self.path[depth] = top as Rank;
            depth += 1;
            top = self.ancestors[top] as usize;
        }
        let (ancestor, mut lowest) = (self.ancestors[top], self.lowest[top]);
        for &below in self.path[..depth].iter().rev() {
            let own = self.lowest[below as usize];
            if self.semis[own as usize] <= self.semis[lowest as usize] {
                lowest = own;
            }
            (self.ancestors[below as usize], self.lowest[below as usize]) = (ancestor, lowest);
        }
        lowest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Node = u32;

    fn dominators(lists: &[Vec<Node>], roots: &[Node]) -> Dominators {
        let (mut starts, mut targets) = (vec![0], Vec::new());
        for list in lists {
            targets.extend(list);
            starts.push(targets.len() as u32);
        }
        let [starts, targets, labels] = [starts, targets, Vec::new()].map(Column::Owned);
        let (store, progress) = Default::default();
        let search = search(&Edges { starts, targets, labels }, roots, &store, progress).unwrap();
        Dominators::new(search, &store, progress).unwrap()
    }

    fn reachable(lists: &[Vec<Node>], roots: &[Node], without: Option<Node>) -> Vec<bool> {
        let mut seen = vec![false; lists.len()];
        let mut pending = roots.to_vec();
        while let Some(node) = pending.pop() {
            if Some(node) != without && !std::mem::replace(&mut seen[node as usize], true) {
                pending.extend(&lists[node as usize]);
            }
        }
        seen
    }

    /// By the definition: a node dominates those that cannot be reached without it.
    fn naive_dominators(lists: &[Vec<Node>], roots: &[Node]) -> Vec<Option<Vec<Node>>> {
        let mut all: Vec<_> = reachable(lists, roots, None).iter().map(|seen| seen.then(Vec::new)).collect();
        for removed in 0..lists.len() as Node {
            for (dominators, seen) in all.iter_mut().zip(reachable(lists, roots, Some(removed))) {
                dominators.iter_mut().filter(|_| !seen).for_each(|dominators| dominators.push(removed));
            }
        }
        all
    }

    #[test]
    fn the_tree_agrees_with_the_definition_on_random_graphs() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.u32(1..60);
            // Short edges make deep trees with loops; long ones make flat trees.
            let (degree, reach) = (random.usize(1..5), random.u32(1..=count));
            let mut targets = |node: Node| {
                let near = node.saturating_sub(reach)..count.min(node + reach + 1);
                (0..random.usize(0..=degree) + random.usize(0..2)).map(|_| random.u32(near.clone())).collect()
            };
            let lists: Vec<Vec<Node>> = (0..count).map(&mut targets).collect();
            let roots: Vec<Node> = (0..random.usize(0..4)).map(|_| random.u32(0..count)).collect();

            let tree = dominators(&lists, &roots);
            let mut found = vec![None; lists.len()];
            for (rank, &node) in tree.nodes.iter().enumerate().skip(1) {
                let above = std::iter::successors(Some(rank), |&rank| Some(tree.above[rank] as usize));
                let mut above: Vec<Node> =
                    above.take_while(|&rank| rank > 0).map(|rank| tree.nodes[rank]).collect();
                above.sort_unstable();
                found[node as usize] = Some(above);
            }
            assert_eq!(found, naive_dominators(&lists, &roots), "seed {seed}");
        }
    }

    #[test]
    fn a_long_doubly_linked_list_needs_no_stack() {
        const LAST: Node = 300_000;
        let mut lists: Vec<Vec<Node>> = vec![vec![1, LAST]];
        lists.extend((1..=LAST).map(|node| vec![(node + 1).min(LAST), (node - 1).max(1)]));
        let tree = dominators(&lists, &[0]);
        assert_eq!(tree.above.iter().filter(|&&above| above == 1).count(), LAST as usize);
    }
}
