//! The sample ring under `loom`, which tries the orders in which threads may see each other's memory accesses.
#![cfg(all(test, loom))]

#[path = "../../src/sources/cpu/ring.rs"]
mod ring;

use std::sync::Arc;

use loom::thread;
use ring::Ring;

/// A record is a number and its negative, so that a torn or stale one shows.
fn push(ring: &Ring, number: u64) -> Option<u64> {
    ring.push(&[number], &[number], u64::wrapping_neg).map(|_| number)
}

fn drain(ring: &Ring, into: &mut Vec<u64>) {
    ring.drain(&mut Vec::new(), |record| {
        assert!(
            matches!(*record, [number @ (1..), negative] if negative == number.wrapping_neg()),
            "{record:?}"
        );
        into.push(record[0]);
    });
}

/// Each producer pushes its numbers while the consumer drains. All that the ring took must arrive once, whole.
fn check(words: usize, producers: &'static [&'static [u64]]) {
    loom::model(move || {
        let (ring, mut arrived) = (Arc::new(Ring::new(words)), Vec::new());
        let produce = |numbers: &'static &[u64]| {
            let ring = ring.clone();
            thread::spawn(move || {
                numbers.iter().filter_map(|&number| push(&ring, number)).collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = producers.iter().map(produce).collect();
        drain(&ring, &mut arrived);
        let mut taken: Vec<u64> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
        drain(&ring, &mut arrived);
        assert!(!taken.is_empty());
        if producers.len() > 1 {
            taken.sort();
            arrived.sort();
        }
        assert_eq!(arrived, taken);
    });
}

#[test]
fn a_record_is_seen_whole_and_in_order() {
    check(8, &[&[1, 2]]);
}

#[test]
fn room_is_reused_only_after_it_was_read() {
    check(4, &[&[1, 2, 3]]);
}

#[test]
fn producers_take_turns() {
    check(8, &[&[1], &[2]]);
}
