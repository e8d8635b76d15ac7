//! The files that one JVM wrote under `rotate=`, which count as one run.

use hprofrs_model::{Fact, Map, Run};

use crate::collection::Entry;
use crate::{Collection, task};

impl Collection {
    pub(crate) fn join_series(&mut self) {
        let mut groups: Map<_, Vec<Entry>> = Map::default();
        for (index, entry) in self.entries.drain(..).enumerate() {
            let key = [Fact::Series, Fact::Host, Fact::Pid, Fact::Container]
                .map(|fact| entry.head.fact(fact).map(str::to_owned));
            groups.entry(if key[0].is_some() { Ok(key) } else { Err(index) }).or_default().push(entry);
        }
        for mut parts in groups.into_values() {
            if parts.len() == 1 {
                self.entries.append(&mut parts);
                continue;
            }
            let start_ms = parts.iter().map(|part| part.start_ms).min().unwrap_or(0);
            let first_slice_ms =
                |part: &Entry| Some(part.sections.iter().find_map(|head| head.span)?.start_ms);
            parts.sort_by_key(|part| first_slice_ms(part).unwrap_or(part.start_ms));
            // The chunks of a flight recording may all be in one file.
            let is_one_file = parts.iter().all(|part| part.head.is_imported() && part.name == parts[0].name);
            let name = if is_one_file { parts[0].name.clone() } else { task::name_of_series(&parts[0].head) };
            let window = self.selection.window(start_ms);
            // Figures without time slices cannot be divided, but those of other periods can be left out.
            let is_wanted = |part: &Entry| {
                let sections = part.sections.iter().filter_map(|head| head.span);
                let mut spans = sections.chain(part.head.gauges.iter().map(|gauge| gauge.span));
                !self.selection.narrows_time() || spans.any(|span| window.overlap(span).is_some())
            };
            let mut head = Run { facts: parts[0].head.facts.clone(), ..Run::default() };
            parts.retain(is_wanted);
            parts.iter().for_each(|part| append(&mut head, part.head.clone()));
            head.facts.insert(Fact::Started, start_ms.to_string());
            self.entries.push(Entry::joining(name, head, start_ms, parts));
        }
    }
}

/// Adds all of the next period but its sections and gauges to a run.
fn append(whole: &mut Run, next: Run) {
    (whole.facts, whole.labels) = (next.facts, next.labels);
    for warning in next.warnings {
        if !whole.warnings.contains(&warning) {
            whole.warnings.push(warning);
        }
    }
    for deadlock in next.deadlocks {
        if !whole.deadlocks.contains(&deadlock) {
            whole.deadlocks.push(deadlock);
        }
    }
    for (kind, count) in next.losses {
        let sum = whole.losses.entry(kind).or_default();
        *sum = sum.saturating_add(count);
    }
    whole.spark.absorb(&next.spark);
}
