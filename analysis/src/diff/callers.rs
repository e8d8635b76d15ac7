//! The method of the program's own behind a change in one of the JDK's or a library's.

use hprofrs_model::{FrameId, Map};

use super::comparison::Comparison;
use crate::OwnCode;

impl Comparison {
    /// For the methods that changed beyond their margin. A site has its caller in its name.
    pub(super) fn name_callers(&mut self) {
        let Self { rows, paths, symbols, .. } = self;
        let changed = rows.iter().enumerate().filter(|(_, row)| row.is_significant());
        let changed: Map<&str, usize> = changed.map(|(place, row)| (row.name.as_str(), place)).collect();
        if changed.is_empty() {
            return;
        }
        let name = |frame: FrameId| symbols.qualified_name(symbols.frame(frame).method);
        let (mut places, mut own_frames) = (Map::<FrameId, _>::default(), Map::<FrameId, bool>::default());
        let mut is_own = |frame: FrameId| {
            *own_frames.entry(frame).or_insert_with(|| OwnCode::default().has(symbols.class_at(frame)))
        };
        let mut growths: Map<(usize, FrameId), f64> = Map::default();
        for (&(stack, class), [before, after]) in paths.iter() {
            if let (None, Some((&method, callers))) = (class, symbols.stack(stack).split_first())
                && let Some(place) =
                    *places.entry(method).or_insert_with(|| changed.get(&*name(method)).copied())
                && !is_own(method)
                && let Some(&caller) = callers.iter().find(|&&frame| is_own(frame))
            {
                *growths.entry((place, caller)).or_default() += after - before;
            }
        }
        // Where some callers fell, several others may each have more than half.
        let mut parts =
            Vec::from_iter(growths.into_iter().map(|(key, growth)| (key, growth / rows[key.0].growth())));
        parts.sort_by(|a, b| a.1.total_cmp(&b.1));
        for ((place, caller), _) in parts.into_iter().filter(|part| part.1 > 0.5) {
            rows[place].mostly_from = Some(name(caller));
        }
    }
}
