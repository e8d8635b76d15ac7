//! Watches sampled objects, to tell which are still alive, in bounded memory.

use hprofrs_model::Map;

use crate::jvmti::{self, Jvm, Weak};

pub struct Tracked {
    pub object: Weak,
    pub site: u32,
    /// How many collections had finished when it was allocated.
    pub born_after: u32,
    pub bytes: u64,
    /// How many objects it stands for.
    pub weight: f64,
}

/// When it is full, the sites with the most objects keep only a random half of theirs, at twice the weight.
/// That biases nothing, and a small site stays exact beside a flood of garbage.
pub struct LiveObjects {
    tracked: Vec<Tracked>,
    capacity: usize,
    /// Sites whose new objects are admitted with a chance of one in two to this power.
    halvings: Map<u32, u32>,
}

impl LiveObjects {
    pub fn new(capacity: usize) -> Self {
        Self { tracked: Vec::new(), capacity, halvings: Map::default() }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Tracked> {
        self.tracked.iter()
    }

    /// The site, weight and bytes of each object that was born before the collection with this number.
    pub fn born_before(&self, collection: u32) -> impl Iterator<Item = (u32, f64, u64)> {
        let older = self.iter().filter(move |tracked| tracked.born_after < collection);
        older.map(|tracked| (tracked.site, tracked.weight, tracked.bytes))
    }

    pub fn is_full(&self) -> bool {
        self.tracked.len() >= self.capacity
    }

    pub fn add(&mut self, jvm: Jvm<'_>, mut object: Tracked) {
        let halvings = self.halvings.get(&object.site).copied().unwrap_or(0);
        if halvings > 0 && fastrand::u64(..).leading_zeros() < halvings {
            return object.object.delete(jvm);
        }
        object.weight *= f64::from(halvings).exp2();
        self.tracked.push(object);
    }

    /// Forgets the objects that have been collected.
    pub fn sweep(&mut self, jvm: Jvm<'_>) {
        self.forget(jvm, |tracked| tracked.object.is_collected(jvm));
        if self.tracked.len() < self.capacity / 8 {
            self.halvings.retain(|_, halvings| {
                *halvings -= 1;
                *halvings > 0
            });
        }
    }

    /// Forgets the objects that a walk from the roots does not reach.
    pub fn sweep_unreachable(&mut self, jvm: Jvm<'_>) -> jvmti::Result<()> {
        let mut reached = jvm.find_reachable(self.tracked.iter().map(|tracked| &tracked.object))?.into_iter();
        self.forget(jvm, |_| reached.next() == Some(false));
        Ok(())
    }

    /// Makes room, by halving the largest sites that together hold half of the objects.
    pub fn thin(&mut self, jvm: Jvm<'_>) {
        if self.tracked.len() < self.capacity * 3 / 4 {
            return;
        }
        let mut sizes: Map<u32, usize> = Map::default();
        self.tracked.iter().for_each(|tracked| *sizes.entry(tracked.site).or_default() += 1);
        sizes.sort_unstable_by(|_, a, _, b| b.cmp(a));
        let mut held = 0;
        sizes.retain(|_, size| {
            held += *size;
            held - *size < self.tracked.len() / 2
        });
        sizes.keys().for_each(|&site| *self.halvings.entry(site).or_default() += 1);
        for mut tracked in std::mem::take(&mut self.tracked) {
            if sizes.contains_key(&tracked.site) {
                if fastrand::bool() {
                    tracked.object.delete(jvm);
                    continue;
                }
                tracked.weight *= 2.0;
            }
            self.tracked.push(tracked);
        }
    }

    /// Each site gets its position in `kept`, which is sorted and has those of all objects.
    pub fn renumber(&mut self, kept: &[u32]) {
        let number = |site| kept.binary_search(&site).ok().map(|position| position as u32);
        self.tracked.iter_mut().for_each(|tracked| tracked.site = number(tracked.site).unwrap_or(0));
        self.halvings =
            self.halvings.iter().filter_map(|(&site, &halvings)| Some((number(site)?, halvings))).collect();
    }

    pub fn clear(&mut self, jvm: Jvm<'_>) {
        self.forget(jvm, |_| true);
        *self = Self::new(self.capacity);
    }

    fn forget(&mut self, jvm: Jvm<'_>, mut is_gone: impl FnMut(&Tracked) -> bool) {
        self.tracked
            .extract_if(.., |tracked| is_gone(tracked))
            .for_each(|tracked| tracked.object.delete(jvm));
    }
}
