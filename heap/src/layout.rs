//! How a JVM lays objects out. A dump lists fields and elements, but no sizes.

use std::cmp::Reverse;

use hprofrs_model::format::BasicType;
use serde::{Deserialize, Serialize};

/// The widest object alignment for which sizes come out right.
pub(crate) const MAX_ALIGNMENT: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Bytes before the first field.
    pub header: u64,
    /// Bytes before the first element of a `byte[]`.
    pub array_header: u64,
    pub reference: u64,
    pub alignment: u64,
    /// The dump shows the sizes of headers and references. Otherwise they are a guess.
    pub is_known: bool,
    /// Fields may fill the gaps between inherited ones, as in HotSpot 15 and later.
    pub(crate) fills_gaps: bool,
}

/// What a dump gives away about its JVM.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LayoutEvidence {
    pub id_size: usize,
    pub objects: u64,
    /// All object ids, or-ed together.
    pub id_bits: u64,
    /// The highest id less the lowest.
    pub id_span: u64,
    /// `Unsafe.ARRAY_BYTE_BASE_OFFSET`
    pub array_header: Option<u64>,
    /// `Unsafe.ARRAY_OBJECT_INDEX_SCALE`
    pub reference: Option<u64>,
    /// `java.lang.Object` has fields, which is how Android lists the header.
    pub header_is_fields: bool,
    pub fills_gaps: bool,
}

/// Of how many kinds of object the size is just the gap to the next address, and of how many it is more.
pub(crate) struct Fit {
    pub exact: usize,
    pub overlapping: usize,
}

/// The header and the array header of each HotSpot: with compressed class pointers; without them, before and since
/// JDK 22; and with compact headers or 32 bits.
const HEADERS: [(u64, u64); 4] = [(12, 16), (16, 24), (16, 20), (8, 12)];

impl Layout {
    /// A 64-bit HotSpot with its default options and a heap under 32 GB.
    pub(crate) const USUAL: Self =
        Self { header: 12, array_header: 16, reference: 4, alignment: 8, is_known: false, fills_gaps: false };

    pub(crate) fn infer(evidence: LayoutEvidence, fit: impl FnMut(&Self) -> Fit) -> Self {
        const COMPRESSIBLE_HEAP: u64 = 32 << 30;
        // Agents number objects one by one, and addresses lie at least 8 apart.
        let ids_are_addresses = evidence.id_span / 4 >= evidence.objects;
        let alignment = (1 << evidence.id_bits.trailing_zeros().min(MAX_ALIGNMENT.ilog2())).max(8);
        let usual = Self { fills_gaps: evidence.fills_gaps, ..Self::USUAL };
        let guess = match (evidence.array_header, evidence.reference) {
            _ if evidence.header_is_fields => {
                return Self { header: 0, array_header: 12, fills_gaps: true, ..usual };
            }
            (Some(array_header @ (8 | 12 | 16 | 20 | 24)), Some(reference @ (4 | 8))) => {
                // An array has its length after the header, and before JDK 22 padding to a whole word.
                let header = (array_header - 4).min(16);
                return Self { header, array_header, reference, alignment, is_known: true, ..usual };
            }
            _ if !ids_are_addresses => return usual,
            _ if evidence.id_size == 4 => Self { header: 8, array_header: 12, ..usual },
            _ if evidence.id_span > COMPRESSIBLE_HEAP => {
                Self { header: 16, array_header: 24, reference: 8, ..usual }
            }
            _ => usual,
        };
        let are_aligned = evidence.id_bits.is_multiple_of(alignment);
        are_aligned.then(|| Self { alignment, ..guess }.best_fit(fit)).flatten().unwrap_or(guess)
    }

    /// The layout under which most objects end where the next begins. Of equals it is this one, or the likeliest.
    fn best_fit(self, mut fit: impl FnMut(&Self) -> Fit) -> Option<Self> {
        let all = HEADERS.into_iter().flat_map(|(header, array_header)| {
            [4, 8].map(|reference| Self { header, array_header, reference, ..self })
        });
        let mut fits: Vec<(usize, Self)> = all
            .filter_map(|layout| {
                // Objects never overlap, but our packing of fields may be wrong for a few classes.
                let Fit { exact, overlapping } = fit(&layout);
                (exact > 20 * overlapping).then(|| (exact - overlapping, layout))
            })
            .collect();
        fits.sort_by_key(|&(score, layout)| (Reverse(score), layout != self));
        let &(best, layout) = fits.first()?;
        Some(Self { is_known: fits.get(1).is_none_or(|&(second, _)| second < best), ..layout })
    }

    pub(crate) fn value_bytes(&self, kind: BasicType) -> u64 {
        kind.size(self.reference as usize) as u64
    }

    pub(crate) fn aligned(&self, bytes: u64) -> u64 {
        (bytes + self.alignment - 1) & !(self.alignment - 1)
    }

    pub(crate) fn array_bytes(&self, element: BasicType, length: u64) -> u64 {
        // Padding before 8-byte elements needs no term: alignment adds the same amount.
        self.aligned(self.array_header + self.value_bytes(element) * length)
    }

    /// Where a class's own fields end, given where those of its superclass do.
    pub(crate) fn end_of_fields(&self, start: u64, fields: impl Iterator<Item = BasicType> + Clone) -> u64 {
        let total: u64 = fields.clone().map(|kind| self.value_bytes(kind)).sum();
        if self.fills_gaps {
            return start + total;
        }
        // Wide fields come first. Ints, or else narrower fields, or else one reference fill a gap before them.
        let mut padding = 0;
        if !start.is_multiple_of(8) && fields.clone().any(|kind| self.value_bytes(kind) == 8) {
            let narrow = fields.clone().filter(|&kind| kind != BasicType::Object);
            let narrow: u64 = narrow.map(|kind| self.value_bytes(kind)).filter(|&bytes| bytes < 8).sum();
            let reference_fits = self.reference == 4 && fields.clone().any(|kind| kind == BasicType::Object);
            padding = if narrow == 0 && reference_fits { 0 } else { 4 - narrow.min(4) };
        }
        (start + padding + total).next_multiple_of(self.reference)
    }
}
