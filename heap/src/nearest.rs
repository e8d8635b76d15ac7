//! What the user may have meant by a class that the dump does not have.

use crate::Histogram;

/// Only so many characters are compared, since that takes time with the square of their number.
const COMPARED: usize = 200;

impl Histogram {
    /// Whether the dump has a class of this name, if only without instances.
    pub fn has_class(&self, name: &str) -> bool {
        self.kind(name).is_some()
    }

    /// First those with that name in some package, then those that contain it, then those with the fewest differences.
    pub fn nearest_classes(&self, name: &str, most: usize) -> Vec<&str> {
        let plain = |name: &str| -> String {
            let end = name.chars().skip(name.chars().count().saturating_sub(COMPARED));
            end.flat_map(char::to_lowercase).map(|c| if matches!(c, '/' | '$') { '.' } else { c }).collect()
        };
        let wanted = plain(name);
        let parts = wanted.split('.').count();
        let names = (0..self.kind_count()).map(|kind| self.name(kind as u32));
        let mut ranked: Vec<_> = names
            .map(|name| {
                let whole = plain(name);
                // As many parts of its name as the user gave.
                let end =
                    whole.rmatch_indices('.').nth(parts - 1).map_or(&*whole, |(dot, _)| &whole[dot + 1..]);
                let is_same_class = whole.rsplit('.').next() == wanted.rsplit('.').next();
                let distance = strsim::osa_distance(end, &wanted);
                let rank = if distance <= 1 {
                    distance
                } else if is_same_class {
                    2
                } else if whole.contains(&wanted) {
                    3
                } else {
                    2 + distance
                };
                (rank, std::cmp::Reverse(self.class(name).bytes), name)
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().take(most).map(|(.., name)| name).collect()
    }
}
