//! Pairs async-profiler's `malloc` and `free` events, which may lie chunks apart.

use foldhash::HashMap;
use hprofrs_model::{Map, Rows, Site, Values};

#[derive(Default)]
pub struct Ledger {
    blocks: HashMap<u64, (Site, u64)>,
    live: Map<Site, Values>,
    /// With `nofree`, every block would seem to live.
    pub sees_frees: bool,
}

impl Ledger {
    /// A block that is still listed at this address was freed unseen.
    pub fn allocate(&mut self, address: u64, site: Site, size: u64) {
        self.blocks.insert(address, (site, size));
        *self.live.entry(site).or_default() += Values::new(size, 1);
    }

    pub fn free(&mut self, address: u64) -> Option<(Site, Values)> {
        let (site, size) = self.blocks.remove(&address)?;
        let (block, live) = (Values::new(size, 1), self.live.get_mut(&site)?);
        *live = live.saturating_sub(block);
        Some((site, block))
    }

    pub fn live(&mut self) -> Rows {
        self.live.retain(|_, values| !values.is_zero());
        self.live.iter().map(|(&site, &values)| (site, values)).collect()
    }
}
