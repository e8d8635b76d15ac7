//! The hash tables that every crate uses.

/// A hash map that keeps its insertion order, so that output is repeatable.
pub type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
/// The set that goes with [`Map`].
pub type Set<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
