//! Strings and arrays with the same elements, told by their digests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::rows::{Duplicate, WasteKind};
use super::tally::Tally;
use crate::jdk::Role;
use crate::store::Parts;
use crate::{Error, Node, Progress, Snapshot, parallel};

/// How many of the most copied values are named.
const LISTED: usize = 100;
/// How many words of the marks one core takes at a time.
const JOB: usize = 1 << 13;

/// A digest, then an array's form in the upper half and its node in the lower.
pub(super) type Print = [u64; 2];

/// Strings are compared with strings, and other arrays with each other.
#[inline]
pub(super) fn print(snapshot: &Snapshot, array: Node, length: u32, digest: u64) -> Print {
    let is_text = string_of(snapshot, array).is_some();
    let form = snapshot.graph.forms[array.0 as usize];
    let digest = digest.wrapping_add(u64::from(length) << 1 | u64::from(is_text));
    [digest, u64::from(form) << 32 | u64::from(array.0)]
}

#[inline]
pub(super) fn string_of(snapshot: &Snapshot, array: Node) -> Option<Node> {
    snapshot.referrer(array).filter(|&above| snapshot.role(above) == Role::String)
}

/// Of equal arrays the first in the dump is no waste.
pub(super) fn find<'a>(
    snapshot: &'a Snapshot,
    prints: Parts<Print>,
    tally: &mut Tally<'a>,
    progress: Progress<'_>,
) -> Result<Vec<Duplicate>, Error> {
    // Marked first and visited in order, since to jump about the columns would take all their pages at once.
    let mut marks = vec![0_u64; snapshot.graph.forms.len().div_ceil(64)];
    let mut most_copied = BinaryHeap::new();
    let sorted = |part| prints.sorted(part, &snapshot.store);
    parallel::in_order(prints.count(), sorted, |part, sorted| {
        for equals in
            sorted?.chunk_by(|a, b| a[0] == b[0] && a[1] >> 32 == b[1] >> 32).filter(|it| it.len() > 1)
        {
            equals[1..]
                .iter()
                .map(|print| print[1] as u32)
                .for_each(|node| marks[node as usize / 64] |= 1 << (node % 64));
            let (example, copies) = (Node(equals[0][1] as u32), equals.len() as u64);
            let bytes = snapshot.graph.outline.forms[(equals[0][1] >> 32) as usize].bytes * (copies - 1);
            most_copied.push(Reverse(Duplicate { bytes, copies, example }));
            // Strings take more than their arrays, so the order is not final.
            if most_copied.len() > 10 * LISTED {
                most_copied.pop();
            }
        }
        progress.tell("Comparing arrays", part, prints.count());
        Ok::<(), Error>(())
    })?;

    let new_tally = tally.maker();
    let visit = |job: usize| {
        let mut tally = new_tally();
        for (index, &word) in
            marks.iter().enumerate().skip(job * JOB).take(JOB).filter(|&(_, &word)| word != 0)
        {
            for array in (0..64).filter(|bit| word >> bit & 1 == 1).map(|bit| Node(index as u32 * 64 + bit)) {
                let whole = |node| (node, snapshot.bytes(node));
                match string_of(snapshot, array) {
                    Some(string) => {
                        tally.add(WasteKind::DuplicateStrings, string, &[whole(string), whole(array)])
                    }
                    None => tally.add(WasteKind::DuplicateArrays, array, &[whole(array)]),
                }
            }
        }
        tally
    };
    parallel::in_order(marks.len().div_ceil(JOB), visit, |_, more| {
        tally.merge(more);
        snapshot.graph.release();
        Ok::<(), Error>(())
    })?;

    let with_string = |Reverse(Duplicate { bytes, copies, example })| match string_of(snapshot, example) {
        Some(example) => Duplicate { bytes: bytes + snapshot.bytes(example) * (copies - 1), copies, example },
        None => Duplicate { bytes, copies, example },
    };
    let mut most_copied: Vec<Duplicate> = most_copied.into_iter().map(with_string).collect();
    most_copied.sort_unstable_by_key(|&duplicate| Reverse(duplicate));
    most_copied.truncate(LISTED);
    Ok(most_copied)
}
