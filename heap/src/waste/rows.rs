//! Waste as plain data. It names objects, and holds none of their values.

use serde::{Deserialize, Serialize};

use crate::{Amount, HeldSite, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WasteKind {
    /// All but one of the strings with the same text.
    DuplicateStrings,
    /// All but one of the arrays of primitives with the same elements.
    DuplicateArrays,
    EmptyCollections,
    /// The spare room of those that have over twice what they need.
    OversizedCollections,
    /// What a box and the reference to it take more than the primitive.
    BoxedNumbers,
    ZeroArrays,
}

impl WasteKind {
    /// For scripts.
    pub fn key(self) -> &'static str {
        match self {
            Self::DuplicateStrings => "duplicate_strings",
            Self::DuplicateArrays => "duplicate_arrays",
            Self::EmptyCollections => "empty_collections",
            Self::OversizedCollections => "oversized_collections",
            Self::BoxedNumbers => "boxed_numbers",
            Self::ZeroArrays => "zero_arrays",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::DuplicateStrings => "duplicate strings",
            Self::DuplicateArrays => "duplicate arrays",
            Self::EmptyCollections => "empty collections",
            Self::OversizedCollections => "oversized collections",
            Self::BoxedNumbers => "boxed numbers",
            Self::ZeroArrays => "arrays of zeros",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waste {
    /// The most bytes first.
    pub rows: Vec<WasteRow>,
    /// The hundred values whose copies take the most.
    pub duplicates: Vec<Duplicate>,
}

/// The waste of one kind that one field holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WasteRow {
    pub kind: WasteKind,
    /// The nearest field on the way from the roots that is not inside a string, an array or a collection; or the root.
    pub held_by: String,
    /// The objects, and the bytes to be saved.
    pub amount: Amount,
    /// The one that wastes the most.
    pub example: Node,
    /// Where those bytes were allocated, with the most first.
    pub sites: Vec<HeldSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Duplicate {
    /// To be saved.
    pub bytes: u64,
    pub copies: u64,
    /// A string or an array.
    pub example: Node,
}

impl Waste {
    /// The most bytes first.
    pub fn by_kind(&self) -> Vec<(WasteKind, Amount)> {
        let mut kinds: hprofrs_model::Map<WasteKind, Amount> = Default::default();
        self.rows
            .iter()
            .for_each(|row| kinds.entry(row.kind).or_default().add(row.amount.objects, row.amount.bytes));
        kinds.sort_by_key(|_, amount| std::cmp::Reverse(amount.bytes));
        kinds.into_iter().collect()
    }
}
