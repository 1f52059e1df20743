//! What the bridge does when the guard refuses a write: it holds back the changes that are to blame, and sends the rest.
//!
//! It must not simply send them in smaller writes, since each of those would pass. So dry runs sort the changes first.

use super::{Change, Mirror, Stored};
use crate::{
    bridge::{
        Error,
        events::Event,
        lease::{FORCE, Lease},
        resource::Resource,
    },
    proto as pb, telemetry,
};

/// The changes that are not sorted by then are held with the disruptive ones.
const MAX_DRY_RUNS: usize = 64;

#[derive(Default)]
struct Sorted {
    harmless: Vec<Change>,
    /// They move something, which alone the guard would allow.
    moving: Vec<Change>,
    /// It would refuse each of them alone.
    disruptive: Vec<Change>,
}

impl Mirror<'_> {
    pub(super) async fn retry_held(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        // The others have been undone on the hub.
        self.held.retain(|key, _| changes.iter().any(|change| change.key == *key));
        match self.send(&changes, false).await? {
            Err(why) if !(self.is_held_sorted && changes.iter().all(|change| self.is_held(change))) => {
                self.hold_the_disruptive(changes, why).await
            }
            Ok(()) | Err(_) => Ok(()),
        }
    }

    pub(super) async fn hold_the_disruptive(&mut self, changes: Vec<Change>, why: String) -> Result<(), Error> {
        let Sorted { harmless, moving, mut disruptive } = self.sort(changes).await?;
        if self.send(&harmless, false).await?.is_err() {
            disruptive.extend(harmless);
        }
        // With a new cluster stored, say, the rest may now be allowed.
        if disruptive.is_empty() || self.send(&[&moving[..], &disruptive].concat(), false).await?.is_err() {
            if self.send(&moving, false).await?.is_err() {
                disruptive.extend(moving);
            }
            for change in &disruptive {
                self.resume_stored_version(change).await?;
                self.hold(change, &why);
            }
        }
        self.is_held_sorted = true;
        Ok(())
    }

    /// After a full sync, no decision of a placement is acted on until it has been stated with its pages. If the hub's
    /// version is held, Berth's own is stated with them instead, or the placement would not fail over meanwhile.
    async fn resume_stored_version(&mut self, held: &Change) -> Result<(), Error> {
        let is_edit = held.key.resource == Resource::Placement && held.deletion.is_none();
        let Some(stored) = self.stored.get(&held.key).filter(|it| is_edit && it.answers_from.is_none()).cloned() else {
            return Ok(());
        };
        let request = pb::GetRequest::default().with_object(held.key.to_reference(&stored.name));
        let object = self.context.berth.get(request).await?.object.unwrap_or_default();
        let is_disabled = |placement: &pb::Placement| placement.options.is_some_and(|it| it.scheduling_disabled);
        if matches!(&object.kind, Some(pb::object::Kind::Placement(placement)) if is_disabled(placement)) {
            return Ok(());
        }
        let (revision, pages) = (object.revision, held.objects.iter().skip(1).cloned());
        let objects = [object.with_expected_revision(revision)].into_iter().chain(pages).collect();
        let result = Some(Stored { fingerprint: None, must_adopt: false, ..stored });
        self.send(&[Change { objects, result, statement: None, ..held.clone() }], false).await.map(drop)
    }

    /// By halves, so that a few culprits among thousands take few dry runs.
    async fn sort(&self, changes: Vec<Change>) -> Result<Sorted, Error> {
        let mut sorted = Sorted::default();
        let mut unsorted = vec![changes];
        for _ in 0..MAX_DRY_RUNS {
            let Some(mut some) = unsorted.pop() else { break };
            let answer = self.context.berth.apply(self.request(&some).with_dry_run(true)).await?;
            if answer.disruption.unwrap_or_default().moved == 0 {
                sorted.harmless.extend(some);
            } else if some.len() > 1 {
                unsorted.extend([some.split_off(some.len() / 2), some]);
            } else if answer.warnings.iter().any(|warning| warning.starts_with("the guard would refuse")) {
                sorted.disruptive.extend(some);
            } else {
                sorted.moving.extend(some);
            }
        }
        sorted.moving.extend(unsorted.into_iter().flatten());
        Ok(sorted)
    }

    fn is_held(&self, change: &Change) -> bool {
        self.held.get(&change.key) == Some(&change.fingerprint())
    }

    fn hold(&mut self, change: &Change, why: &str) {
        let key = &change.key;
        if self.held.insert(key.clone(), change.fingerprint()).is_some() {
            return;
        }
        let lease = Lease::key(self.context, self.role);
        let remedy = format!("kubectl annotate lease -n {} {} {FORCE}={key}", lease.namespace, lease.name);
        tracing::warn!(object = %key, why, remedy, "the guard holds a change back");
        telemetry::bridge().guard_refusal();
        let uid = change.result.as_ref().or(self.stored.get(key)).map_or("", |stored| &stored.uid);
        let note = format!("Berth's guard holds this change back. To let it through: {remedy}. {why}");
        self.record(Event::warning(key, uid, ["TooDisruptive", "Mirroring"], note));
    }
}

impl Change {
    fn fingerprint(&self) -> u64 {
        self.result.as_ref().and_then(|stored| stored.fingerprint).unwrap_or(0)
    }
}
