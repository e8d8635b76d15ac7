//! For each instruction of a library, how to find the caller of the frame that is at it.

use super::cpu::Rule;

/// Rules by offset from the start of the code.
#[derive(Default)]
pub struct Table {
    /// In order. Each holds up to the next.
    rows: Vec<(u32, Rule)>,
    /// How many rows start before each page, which spares a search most of its cache misses.
    pages: Vec<u32>,
}

const PAGE_BITS: u32 = 11;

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
    pub fn rule(&self, offset: u32) -> Rule {
        let page = (offset >> PAGE_BITS) as usize;
        let rows_before = |page| self.pages.get(page).map_or(self.rows.len(), |&rows: &u32| rows as usize);
        let first = rows_before(page);
        let in_page = self.rows.get(first..rows_before(page + 1)).unwrap_or_default();
        let up_to = first + in_page.partition_point(|&(start, _)| start <= offset);
        self.rows.get(up_to.wrapping_sub(1)).map_or(Rule::Unknown, |&(_, rule)| rule)
    }
}
