//! Every question, for dumps whose answers nobody knows. The fuzzer asks them too.

use hprofrs_heap::{Detail, Heap, Naming, Options, Progress};

/// Checks that the answers fit together, and gives the bytes of the largest owners.
pub fn ask_everything(heap: &Heap) -> u64 {
    const FEW: usize = 5;
    let snapshot = heap.analyse(&Options::default()).unwrap();
    let (total, reachable) = (heap.histogram().total(), snapshot.reachable());
    assert!(reachable.objects <= total.objects && reachable.bytes <= total.bytes);
    for node in snapshot.beneath(None).take(40) {
        assert!(!snapshot.path_words(node, Detail::Values).is_empty());
        let referrers = snapshot.referrers(node, usize::MAX).1;
        assert!(
            snapshot.referrer(node).is_none_or(|nearest| referrers.iter().any(|&(from, _)| from == nearest))
        );
        _ = (snapshot.fields(node), snapshot.preview(node), snapshot.array(node, FEW), snapshot.core(node));
        _ = (snapshot.sites(node), snapshot.contents(node), snapshot.collection(node, FEW));
    }
    for (class, _) in heap.histogram().classes().into_iter().take(FEW) {
        assert_eq!(
            snapshot.paths_to_class(class, Detail::Values, 0).total.bytes,
            snapshot.retained_by_class(class)
        );
    }
    _ = (snapshot.threads(), snapshot.loaders(), snapshot.threads_without_roots(), snapshot.unreached());
    _ = snapshot.waste(Progress::default()).unwrap();
    let holdings = snapshot.holdings(Naming { class: str::to_owned, method: str::to_owned }).list;
    assert_eq!(holdings.iter().map(|holding| holding.own_bytes).sum::<u64>(), reachable.bytes);
    assert!(
        snapshot.groups(1000, Detail::Values).iter().map(|group| group.own_bytes).sum::<u64>()
            <= reachable.bytes
    );
    assert!(snapshot.suspects().iter().map(|suspect| suspect.retained_bytes).sum::<u64>() <= reachable.bytes);
    let owned = snapshot.largest_owners(FEW).into_iter().map(|owner| snapshot.retained(owner).bytes).sum();
    assert!(owned <= reachable.bytes);
    owned
}
