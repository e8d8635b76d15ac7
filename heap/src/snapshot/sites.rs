//! Which lines allocated some objects.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Node, Snapshot, Stack};
use crate::histogram::Kind;

/// Memory that was allocated at one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldSite {
    pub class: String,
    pub stack: Stack,
    pub bytes: u64,
}

/// Weighted bytes by class and stack.
pub(crate) type SiteTally = HashMap<(Kind, Stack), f64>;

impl Snapshot {
    /// Whether any object in the dump says where it was allocated.
    pub fn has_sites(&self) -> bool {
        !self.facts.stacks.sites.is_empty()
    }

    /// Whether the bytes of sites are scaled up from samples.
    pub fn sites_are_estimates(&self) -> bool {
        self.facts.stacks.sites.iter().any(|site| site.factor.is_some())
    }

    /// Where this very object was allocated.
    pub fn site(&self, node: Node) -> Option<Stack> {
        Some(self.facts.stacks.sites[self.site_index(node)?].stack)
    }

    /// Where what it retains was allocated, with the most bytes first.
    pub fn sites(&self, node: Node) -> Vec<HeldSite> {
        let (span, traced) = (self.span(node), &*self.graph.traced);
        let index = |position| traced.partition_point(|entry| (entry[0] as usize) < position);
        let mut tally = SiteTally::default();
        for &[position, site] in &traced[index(span.start)..index(span.end)] {
            self.weigh(
                site as usize,
                self.amount(position as usize..position as usize + 1).bytes,
                &mut tally,
            );
        }
        self.held_sites(tally, self.amount(span).bytes)
    }

    /// Where the reachable instances of a class were allocated, with the most bytes first.
    pub fn sites_of_class(&self, class: &str) -> Vec<HeldSite> {
        let (kind, mut tally) = (self.histogram().kind(class), SiteTally::default());
        for &[position, site] in self.graph.traced.iter() {
            let position = position as usize;
            let is_of_class = Some(self.facts.stacks.sites[site as usize].kind) == kind;
            if is_of_class && !self.graph.tree.span(position).is_empty() {
                self.weigh(site as usize, self.amount(position..position + 1).bytes, &mut tally);
            }
        }
        self.held_sites(tally, self.histogram().class(class).bytes)
    }

    /// Adds what so many of an object's bytes stand for, if it has a site.
    #[inline]
    pub(crate) fn add_to_sites(&self, node: Node, bytes: u64, tally: &mut SiteTally) {
        if let Some(site) = self.site_index(node) {
            self.weigh(site, bytes, tally);
        }
    }

    /// The largest first. Estimates that add up to more than the whole are scaled down to that.
    pub(crate) fn held_sites(&self, tally: SiteTally, whole: u64) -> Vec<HeldSite> {
        let mut tally = Vec::from_iter(tally);
        tally.sort_by_key(|&((kind, stack), _)| (stack, self.histogram().name(kind)));
        let scale = (whole as f64 / tally.iter().map(|(_, weight)| weight).sum::<f64>()).min(1.0);
        let mut left = whole;
        let sites = tally.into_iter().map(|((kind, stack), weight)| {
            let bytes = ((weight * scale).round() as u64).min(left);
            left -= bytes;
            HeldSite { class: self.histogram().name(kind).to_owned(), stack, bytes }
        });
        let mut sites: Vec<HeldSite> = sites.filter(|site| site.bytes > 0).collect();
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }

    #[inline]
    fn site_index(&self, node: Node) -> Option<usize> {
        let traced = Some(&*self.graph.traced).filter(|traced| !traced.is_empty())?;
        let position = self.graph.tree.positions[node.0 as usize];
        Some(traced[traced.binary_search_by_key(&position, |entry| entry[0]).ok()?][1] as usize)
    }

    fn weigh(&self, site: usize, bytes: u64, tally: &mut SiteTally) {
        let site = &self.facts.stacks.sites[site];
        *tally.entry((site.kind, site.stack)).or_default() += bytes as f64 * site.factor.unwrap_or(1.0);
    }
}
