//! For each instruction of a library, how to find the caller of the frame that is at it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::cpu::Rule;

/// Rules by offset from the start of the code.
pub struct Table {
    /// In order. Each holds up to the next.
    rows: Vec<(u32, Rule)>,
    /// How many rows start before each page, which spares a search most of its cache misses.
    pages: Vec<u32>,
    /// By a hash of an offset: the row that was last found for one. Most frames have been seen before.
    recent: [AtomicU32; 1 << RECENT_BITS],
}

impl Default for Table {
    fn default() -> Self {
        Self { rows: Vec::new(), pages: Vec::new(), recent: [const { AtomicU32::new(0) }; _] }
    }
}

const PAGE_BITS: u32 = 11;
const RECENT_BITS: u32 = 8;

impl Table {
    /// Makes the rule hold from here on. An offset before the last is ignored.
    pub fn add(&mut self, offset: u32, rule: Rule) {
        match self.rows.last() {
            Some(&(last, _)) if last > offset => return,
            Some(&(last, _)) if last == offset => _ = self.rows.pop(),
            _ => {}
        }
        if self.rows.last().is_none_or(|&(_, last)| last != rule) {
            let pages = (offset >> PAGE_BITS) as usize + 1;
            self.pages.resize(pages.max(self.pages.len()), self.rows.len() as u32);
            self.rows.push((offset, rule));
        }
    }

    pub fn shrink_to_fit(&mut self) {
        self.rows.shrink_to_fit();
        self.pages.shrink_to_fit();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows) + size_of_val(&*self.pages)
    }

    /// Safe in a signal handler.
    #[inline(always)]
    pub fn rule(&self, offset: u32) -> Rule {
        let recent = &self.recent[(offset.wrapping_mul(0x9E37_79B1) >> (u32::BITS - RECENT_BITS)) as usize];
        match self.rows.get(recent.load(Relaxed) as usize..) {
            Some(&[(start, rule), (end, _), ..]) if (start..end).contains(&offset) => rule,
            _ => {
                let row = self.search(offset);
                recent.store(row as u32, Relaxed);
                self.rows.get(row).map_or(Rule::Unknown, |&(_, rule)| rule)
            }
        }
    }

    /// Gives no row's place if the offset comes before the first.
    #[inline(never)]
    fn search(&self, offset: u32) -> usize {
        let page = (offset >> PAGE_BITS) as usize;
        let rows_before = |page| self.pages.get(page).map_or(self.rows.len(), |&rows: &u32| rows as usize);
        let first = rows_before(page);
        let in_page = self.rows.get(first..rows_before(page + 1)).unwrap_or_default();
        let up_to = first + in_page.partition_point(|&(start, _)| start <= offset);
        up_to.wrapping_sub(1)
    }
}
