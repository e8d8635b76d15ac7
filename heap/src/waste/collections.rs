//! Collections that are empty, or have far more room than they need.

use hprofrs_model::format::BasicType;

use super::rows::WasteKind;
use super::tally::Tally;
use crate::jdk::{Collection, Role, Storage};
use crate::{Layout, Node, Snapshot};

/// `size` is what its field says, if it has one.
pub(super) fn judge(
    snapshot: &Snapshot,
    layout: &Layout,
    node: Node,
    collection: Collection,
    size: Option<u64>,
    tally: &mut Tally<'_>,
) {
    let storage = collection.storage;
    let array = storage.array().and_then(|array| snapshot.field(node, array));
    let filled = array.map_or(0, |array| snapshot.graph.edges.range(array.0).len() as u64);
    let size = match (size, storage) {
        // A `ConcurrentHashMap` may keep a part of its count elsewhere.
        (Some(_), Storage::Buckets) if snapshot.field(node, "counterCells").is_some() => {
            snapshot.stated_size(node, collection)
        }
        (None, Storage::Ring(..)) => Some(filled),
        (size, _) => size,
    };
    // A redactor zeroes the counts.
    let Some(size) = size.filter(|&size| size > 0 || filled == 0) else { return };
    // Empty collections share one array, which a static holds.
    let array = array.filter(|&array| snapshot.referrer(array) == Some(node));
    if size == 0 {
        let is_wrapper = |&above: &Node| {
            matches!(
                snapshot.role(above),
                Role::Collection(Collection { storage: Storage::Keys(_) | Storage::Same(_), .. })
            )
        };
        let wrapper = snapshot.referrer(node).filter(is_wrapper);
        let parts =
            [Some(node), array, wrapper].map(|part| part.map_or((node, 0), |it| (it, snapshot.bytes(it))));
        return tally.add(WasteKind::EmptyCollections, wrapper.unwrap_or(node), &parts);
    }
    let needed = match storage {
        Storage::List(_) | Storage::Ring(..) => size,
        Storage::Pairs => 2 * (3 * size / 2).next_power_of_two(),
        _ if storage.is_hashed() => (4 * size).div_ceil(3).next_power_of_two(),
        _ => return,
    };
    let bytes = |length| layout.array_bytes(BasicType::Object, length);
    if let Some(array) = array.filter(|&array| snapshot.bytes(array) > bytes(2 * needed)) {
        tally.add(WasteKind::OversizedCollections, node, &[(array, snapshot.bytes(array) - bytes(needed))]);
    }
}
