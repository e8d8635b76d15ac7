//! What can be settled only once every input has been seen.

use hprofrs_model::{Fact, Map, Set, Span};

use crate::collection::Entry;
use crate::{Collection, identity, task};

impl Collection {
    /// Call it after the last [`Self::add`].
    pub fn conclude(&mut self) {
        self.leave_out_parts_of_wholes();
        self.leave_out_repeats_in_other_formats();
        self.leave_out_unreadable_chunks();
        self.join_series();
        self.tell_executors_apart();
    }

    fn leave_out_parts_of_wholes(&mut self) {
        let ids: Set<String> = self.entries.iter().map(|entry| entry.id.clone()).collect();
        self.entries.retain(|entry| !identity::wholes(&entry.id).any(|whole| ids.contains(whole)));
        self.duplicates += ids.len() - self.entries.len();

        let mut parts: Map<&str, Vec<(Span, &str)>> = Map::default();
        for Entry { id, name, sections, .. } in &self.entries {
            let Some(whole) = identity::wholes(id).next() else { continue };
            let span = sections.iter().filter_map(|head| head.span).reduce(Span::union);
            parts
                .entry(whole)
                .or_default()
                .push((span.unwrap_or(Span { start_ms: 0, end_ms: u64::MAX }), name));
        }
        let overlap = parts.into_values().find_map(|mut parts| {
            parts.sort_by_key(|part| part.0.start_ms);
            parts.windows(2).find(|pair| pair[1].0.start_ms < pair[0].0.end_ms).map(|pair| pair[0].1)
        });
        self.overlaps.extend(overlap.map(|name| {
            format!(
                "several inputs were selected from the same time of one run ({name}), so what they share counts \
                 twice: give the run's own file instead"
            )
        }));
    }

    /// Other formats have no run id by which to know that they repeat a recording.
    fn leave_out_repeats_in_other_formats(&mut self) {
        let span_of = |entry: &Entry| entry.sections.iter().filter_map(|head| head.span).reduce(Span::union);
        let jvm_of = |entry: &'_ Entry| {
            Some([entry.head.fact(Fact::Pid)?, entry.head.fact(Fact::Main)?].map(str::to_owned))
        };
        let is_derived = |entry: &Entry| entry.head.fact(Fact::Derived).is_some();
        let (mut ours, mut stems, mut has_hprof) = (Map::<_, Vec<&Entry>>::default(), Set::default(), false);
        for entry in self.entries.iter().filter(|entry| !is_derived(entry)) {
            stems.insert(&entry.stem);
            if !entry.head.is_imported() {
                has_hprof |= !entry.sections.is_empty();
                jvm_of(entry).into_iter().for_each(|jvm| ours.entry(jvm).or_default().push(entry));
            }
        }
        let repeats = |entry: &Entry, own: &Entry| {
            let containers = entry.head.fact(Fact::Container).zip(own.head.fact(Fact::Container));
            let shares_measure =
                || entry.sections.iter().any(|it| own.sections.iter().any(|own| own.measure == it.measure));
            span_of(entry)
                .zip(span_of(own))
                .is_some_and(|(a, b)| a.start_ms < b.end_ms && b.start_ms < a.end_ms)
                && containers.is_none_or(|(a, b)| a == b)
                && shares_measure()
        };
        let reasons = Vec::from_iter(self.entries.iter().map(|entry| {
            let mut rivals = jvm_of(entry).and_then(|jvm| ours.get(&jvm)).into_iter().flatten();
            if entry.head.is_imported() && rivals.any(|own| repeats(entry, own)) {
                Some("an hprof file covers the same time of the same JVM")
            } else {
                (is_derived(entry) && (has_hprof || stems.contains(&entry.stem)))
                    .then_some("it may be made from the recordings beside it; to add it, give it by name")
            }
        }));
        let (mut reasons, mut left_out) = (reasons.into_iter(), Map::<&str, Set<String>>::default());
        self.entries.retain_mut(|entry| {
            entry.head.facts.remove(&Fact::Derived);
            reasons
                .next()
                .flatten()
                .map(|why| left_out.entry(why).or_default().insert(entry.name.clone()))
                .is_none()
        });
        self.overlaps.extend(left_out.into_iter().map(|(why, names)| {
            let more = if names.len() > 1 {
                format!(" (and {} more like it)", names.len() - 1)
            } else {
                String::new()
            };
            format!("{} is left out{more}: {why}", names[0])
        }));
    }

    /// The last file in the repository of a JVM that was killed before JDK 14 says nothing, not even whose it is.
    fn leave_out_unreadable_chunks(&mut self) {
        let is_blank = |it: &Entry| it.head.is_imported() && it.sections.is_empty() && it.start_ms == 0;
        if !self.entries.iter().all(is_blank) {
            self.entries.retain(|entry| !is_blank(entry));
        }
    }

    fn tell_executors_apart(&mut self) {
        let executors = || self.entries.iter().filter(|entry| entry.head.fact(Fact::Executor).is_some());
        let applications: Set<_> = executors().map(|entry| entry.head.fact(Fact::Application)).collect();
        let mut homeless = executors().filter(|entry| entry.head.fact(Fact::Application).is_none());
        let mut names = Set::default();
        self.overlaps.extend(homeless.find(|entry| !names.insert(&entry.name)).map(|entry| {
            format!(
                "{} comes twice and does not record its application, so the stages of several may be added up: \
                 read each application by itself",
                entry.name
            )
        }));
        if applications.len() > 1 {
            for Entry { name, head, .. } in &mut self.entries {
                if let Some(full_name) = task::full_name(name, head) {
                    *name = full_name;
                }
            }
        }
    }
}
