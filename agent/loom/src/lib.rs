//! The sample ring under `loom`, which tries the orders in which threads may see each other's memory accesses.
#![cfg(all(test, loom))]

#[path = "../../src/rings/ring.rs"]
mod ring;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use loom::cell::Cell;
use loom::thread;
use ring::Ring;

/// Stands in for the words of records, so that any two accesses that the ring leaves unordered fail the test.
struct PlainWord(Cell<u64>);

// SAFETY: loom runs one thread at a time, and reports each race.
unsafe impl Sync for PlainWord {}

impl PlainWord {
    fn new(value: u64) -> Self {
        Self(Cell::new(value))
    }

    fn load(&self, _: Ordering) -> u64 {
        self.0.get()
    }

    fn store(&self, value: u64, _: Ordering) {
        self.0.set(value);
    }
}

/// A record is a number and its negative, so that a torn or stale one shows.
fn push(ring: &Ring, number: u64) -> bool {
    ring.push(&[number], &[number], u64::wrapping_neg).is_some()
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

/// Both sides wait for each other, so that the consumer does read while the producer writes.
fn pass_through(words: usize, numbers: &'static [u64]) {
    let mut model = loom::model::Builder::new();
    // Threads that retry have endlessly many orders.
    model.preemption_bound = Some(3);
    model.check(move || {
        let (ring, mut arrived) = (Arc::new(Ring::new(words)), Vec::new());
        let shared = ring.clone();
        let producer = thread::spawn(move || {
            for &number in numbers {
                while !push(&shared, number) {
                    thread::yield_now();
                }
            }
        });
        while arrived.len() < numbers.len() {
            thread::yield_now();
            drain(&ring, &mut arrived);
        }
        producer.join().unwrap();
        assert_eq!(arrived, numbers);
    });
}

#[test]
fn a_record_is_seen_whole_and_in_order() {
    pass_through(8, &[1, 2]);
}

#[test]
fn room_is_reused_only_after_it_was_read() {
    pass_through(4, &[1, 2, 3]);
}

#[test]
fn producers_take_turns() {
    loom::model(|| {
        let (ring, mut arrived) = (Arc::new(Ring::new(8)), Vec::new());
        let producers = [1, 2].map(|number| {
            let ring = ring.clone();
            thread::spawn(move || push(&ring, number).then_some(number))
        });
        drain(&ring, &mut arrived);
        let taken: Vec<u64> = producers.into_iter().filter_map(|thread| thread.join().unwrap()).collect();
        drain(&ring, &mut arrived);
        arrived.sort();
        assert!(!taken.is_empty() && arrived == taken, "{arrived:?} of {taken:?}");
    });
}
