//! Roots for a dump that lists none.
//!
//! After a collection, whatever no class leads to is held by a stack or by native code, unless a soft reference
//! keeps it. The fewest objects that lead to all of that stand in for those roots.

type Node = u32;

/// `held` are the nodes that are known to be alive.
pub(super) fn unknown_roots<'a>(
    node_count: usize,
    targets: impl Fn(Node) -> &'a [Node],
    held: impl Iterator<Item = Node>,
) -> Vec<Node> {
    let mut pending = Vec::new();
    // Marks what a node leads to, and says whether the node itself was unmarked.
    let mut mark = |start: Node, is_marked: &mut [bool]| {
        let is_new = !std::mem::replace(&mut is_marked[start as usize], true);
        pending.extend(is_new.then_some(start));
        while let Some(node) = pending.pop() {
            let next = targets(node).iter().copied();
            pending.extend(next.filter(|&next| !std::mem::replace(&mut is_marked[next as usize], true)));
        }
        is_new
    };
    let mut is_held = vec![false; node_count];
    held.for_each(|node| _ = mark(node, &mut is_held));
    let mut is_seen = is_held.clone();
    let starts: Vec<Node> = (0..node_count as Node).filter(|&node| mark(node, &mut is_seen)).collect();
    // A later start may lead to an earlier one, but never the other way round.
    starts.into_iter().rev().filter(|&node| mark(node, &mut is_held)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unheld_cycle_or_chain_gets_one_root_at_its_head() {
        // 0 holds 1. The chain 4, 3, 2 ends in the cycle 5, 6. Nothing refers to the cycle 7, 8.
        let lists: [&[Node]; 9] = [&[1], &[], &[5, 1], &[2], &[3], &[6], &[5], &[8], &[7, 6]];
        assert_eq!(unknown_roots(lists.len(), |node| lists[node as usize], [0].into_iter()), [7, 4]);
    }
}
