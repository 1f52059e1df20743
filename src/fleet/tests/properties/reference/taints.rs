//! Taints: whose each is, when it was added, and from when it counts against a workload.

use crate::fleet::tests::properties::steps::{Effect, Name, SECOND, Taint, TargetKind, Tick, Toleration};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredTaint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
    pub added: Tick,
    pub until: Option<Tick>,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Manifest,
    AddTaint,
    Silence,
}

/// A manifest replaces only the taints that manifests declared, and gives way to the others.
pub fn declare(stored: &[StoredTaint], declared: &[Taint], now: Tick) -> Vec<StoredTaint> {
    let mut taints: Vec<_> = stored.iter().copied().filter(|taint| taint.source != Source::Manifest).collect();
    for taint in declared {
        if !taints.iter().any(|other| (other.key, other.effect) == (taint.key, taint.effect)) {
            taints.push(stamp(stored, taint, Source::Manifest, now));
        }
    }
    taints.sort();
    taints
}

/// A taint takes the place of any that has its key and effect.
pub fn add(stored: &mut Vec<StoredTaint>, taint: &Taint, source: Source, now: Tick) {
    let stamped = stamp(stored, taint, source, now);
    stored.retain(|other| (other.key, other.effect) != (taint.key, taint.effect));
    stored.push(stamped);
    stored.sort();
}

/// A `timeAdded` that is left out is stamped, and restating the same key, value and effect keeps it.
fn stamp(stored: &[StoredTaint], taint: &Taint, source: Source, now: Tick) -> StoredTaint {
    let Taint { key, value, effect, starts_in, ends_in } = *taint;
    let earlier = stored.iter().find(|other| (other.key, other.value, other.effect) == (key, value, effect));
    let added = starts_in.map(|ticks| now + ticks).or(earlier.map(|earlier| earlier.added)).unwrap_or(now);
    StoredTaint { key, value, effect, added, until: ends_in.map(|ticks| now + ticks), source }
}

pub fn tolerates(toleration: &Toleration, key: Name, value: Name, effect: Effect) -> bool {
    toleration.key.is_none_or(|own| own == key)
        && toleration.value.is_none_or(|own| own == value)
        && toleration.effect.is_none_or(|own| own == effect)
}

/// One workload's tolerations.
#[derive(Clone)]
pub struct Tolerations(pub TargetKind, pub Vec<Toleration>);

impl Tolerations {
    /// When the taint starts to count, or `None` if it never does. Of several tolerations that match, a placement gets
    /// the longest and a pod the first.
    pub fn deadline(&self, taint: &StoredTaint) -> Option<Tick> {
        let Self(kind, tolerations) = self;
        let mut matching = tolerations.iter().filter(|it| tolerates(it, taint.key, taint.value, taint.effect));
        let seconds = match kind {
            TargetKind::Cluster => matching.try_fold(0, |longest: i64, it| Some(longest.max(it.seconds?)))?,
            TargetKind::Node => matching.next().map_or(Some(0), |first| first.seconds)?,
        };
        let deadline = taint.added + seconds.max(0) * SECOND;
        taint.until.is_none_or(|until| deadline < until).then_some(deadline)
    }

    /// How many taints with this effect count by now.
    pub fn count(&self, taints: &[StoredTaint], effect: Effect, now: Tick) -> usize {
        let counts = |taint: &&StoredTaint| self.deadline(taint).is_some_and(|deadline| deadline <= now);
        taints.iter().filter(|taint| taint.effect == effect).filter(counts).count()
    }

    /// Whether the workload may come to a target. A silent one takes only work that tolerates that for ever.
    pub fn admit_to(&self, taints: &[StoredTaint], now: Tick) -> bool {
        self.count(taints, Effect::Evicts, now) + self.count(taints, Effect::Bars, now) == 0
            && taints.iter().all(|taint| taint.source != Source::Silence || self.deadline(taint).is_none())
    }
}
