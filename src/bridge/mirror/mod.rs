//! What Berth has been told of the cluster, and what it has decided.

mod guard;
mod listing;
mod send;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use prost::Message;

pub use self::listing::check_owner;
use super::{
    Context, Error,
    cache::Cache,
    events::Event,
    json::Json,
    resource::{Key, Resource},
    role::{Answer, Role},
    statement::{Fallback, Rank, Statement, TRUE_NAME, fingerprint, to_object},
};
use crate::{
    model::{Decision, Name},
    proto::{self as pb, cause, watch_decisions_response::Type},
    telemetry,
};

pub struct Mirror<'a> {
    context: &'a Context,
    role: &'static str,
    watches: &'static [Resource],
    is_guarded: bool,
    /// The objects that may differ from what Berth has.
    dirty: BTreeSet<Key>,
    stored: HashMap<Key, Stored>,
    refused: HashMap<Key, Refused>,
    /// The changes that the guard has refused, with their fingerprints.
    held: BTreeMap<Key, u64>,
    /// Whether nothing has been stored since those were sorted, so that each is still to blame.
    is_held_sorted: bool,
    /// The pods that go by their UIDs, since a placement has their names, by their keys in Berth.
    true_keys: HashMap<Key, Key>,
    /// By the workload's key in Berth.
    decisions: HashMap<Key, pb::Decision>,
    /// The workloads of which [`Self::answer`] may have something new to say.
    pub answered: BTreeSet<Key>,
}

/// An object that Berth has.
#[derive(Clone, Default)]
struct Stored {
    name: Name,
    uid: String,
    /// `None` if it is to be stated again, whatever it is.
    fingerprint: Option<u64>,
    /// The next write is conditional on this, so that a bridge which was frozen and has lost its lease cannot undo its
    /// successor's work. `None` after a conflict, which an operator's taint also causes.
    revision: Option<u64>,
    /// That of the write that stated it. An event up to there may be about an earlier version.
    stated_at: u64,
    /// The earliest of its revisions whose decision may be acted on. `None` until this bridge has stated it.
    answers_from: Option<u64>,
    /// Its next statement comes with its pages.
    must_adopt: bool,
    /// If it is an unbound pod, it is deleted and stated again, so that Berth chooses again.
    must_choose_again: bool,
}

struct Refused {
    fingerprint: u64,
    message: String,
    /// What refused it may have been another object, so it is tried again now and then.
    is_due: bool,
    is_fallback_refused: bool,
}

/// All that one write must do for one object.
#[derive(Clone)]
struct Change {
    key: Key,
    rank: Rank,
    deletion: Option<pb::Deletion>,
    objects: Vec<pb::Object>,
    /// What Berth then has, apart from the revisions.
    result: Option<Stored>,
    /// That of the statement itself, unless this is its fallback.
    statement: Option<u64>,
}

impl Mirror<'_> {
    pub fn mark_dirty(&mut self, key: &Key) {
        if key.resource.mirrored_as().is_some() {
            self.dirty.insert(key.clone());
        }
    }

    pub fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub fn choose_again(&mut self, key: &Key) {
        self.restate(key, |stored| stored.must_choose_again = true);
    }

    pub fn adopt_again(&mut self, key: &Key) {
        self.restate(key, |stored| stored.must_adopt = true);
    }

    fn restate(&mut self, key: &Key, how: impl FnOnce(&mut Stored)) {
        if let Some(stored) = self.stored.get_mut(key) {
            stored.fingerprint = None;
            how(stored);
        }
        self.dirty.insert(key.clone());
    }

    /// Tells Berth of every dirty object. Those that the guard holds wait for [`Self::retry`].
    pub async fn flush(&mut self, role: &impl Role, cache: &Cache) -> Result<(), Error> {
        while self.is_dirty() {
            let dirty = std::mem::take(&mut self.dirty);
            let changes =
                self.changes(role, cache, Vec::from_iter(dirty.into_iter().filter(|it| !self.held.contains_key(it))));
            self.send_in_order(changes).await?;
        }
        telemetry::bridge().set_aside(self.role, self.refused.len(), self.held.len());
        Ok(())
    }

    /// Tries again what Berth or its guard has refused. What the guard holds is judged as one change, or it would get
    /// through a little at a time.
    pub async fn retry(&mut self, role: &impl Role, cache: &Cache) -> Result<(), Error> {
        self.refused.values_mut().for_each(|refused| refused.is_due = true);
        self.dirty.extend(self.refused.keys().cloned());
        let changes = self.changes(role, cache, self.held.keys().cloned().collect());
        self.retry_held(changes).await
    }

    /// Lets through the held changes that an operator has named.
    pub async fn force(&mut self, role: &impl Role, cache: &Cache, names: &str) -> Result<(), Error> {
        let is_named = |key: &&Key| names.split(',').any(|name| name.trim() == "all" || name.trim() == key.to_string());
        let named: Vec<_> = self.held.keys().filter(is_named).cloned().collect();
        tracing::warn!(names, changes = named.len(), "an operator has overridden the guard");
        named.iter().for_each(|key| _ = self.held.remove(key));
        let changes = self.changes(role, cache, named);
        self.send(&changes, true).await.map(drop)
    }

    fn changes(&mut self, role: &impl Role, cache: &Cache, keys: Vec<Key>) -> Vec<Change> {
        let mut changes: Vec<_> =
            keys.into_iter().filter_map(|key| self.change(role.statement(cache, &key), key)).collect();
        changes.sort_by(|one, other| one.rank.cmp(&other.rank));
        changes
    }

    /// `None` if Berth has what it should.
    fn change(&mut self, statement: Option<Statement>, key: Key) -> Option<Change> {
        let Some(Statement { manifest, fault, rank, adoption, if_refused }) = statement else {
            self.refused.remove(&key);
            return self.removal(key);
        };
        let own = fingerprint((&manifest, &fault));
        if self.refused.get(&key).is_some_and(|refused| refused.fingerprint != own) {
            self.refused.remove(&key);
            self.answered.insert(key.clone());
        }
        if self.refused.get(&key).is_none_or(|refused| refused.is_due) {
            let change = fault.map_or_else(|| self.restatement(&key, &manifest, &rank, adoption.as_ref()), Err);
            match change {
                Ok(change) => return change.map(|change| Change { statement: Some(own), ..change }),
                Err(message) => self.refuse(&key, manifest.uid(), own, message),
            }
        }
        let stand_in = match if_refused {
            Fallback::Keep => return None,
            Fallback::Remove => return self.removal(key),
            _ if self.refused.get(&key)?.is_fallback_refused => return None,
            Fallback::State(stand_in) => stand_in,
            Fallback::Reduce(reduce) => reduce(&manifest),
        };
        self.restatement(&key, &stand_in, &rank, adoption.as_ref()).unwrap_or_else(|_| {
            self.refused.entry(key).and_modify(|refused| refused.is_fallback_refused = true);
            None
        })
    }

    fn removal(&self, key: Key) -> Option<Change> {
        let deletion = Some(self.stored.get(&key)?.deletion(&key));
        Some(Change { key, rank: Rank::Deletion, deletion, objects: vec![], result: None, statement: None })
    }

    fn restatement(
        &self,
        key: &Key,
        manifest: &serde_json::Value,
        rank: &Rank,
        adoption: Option<&pb::SavedDecision>,
    ) -> Result<Option<Change>, String> {
        // Someone else writes the pages of a disabled placement, so each change to them is a change to it.
        let is_disabled = manifest["options"]["schedulingDisabled"] == true;
        let no_pages = pb::SavedDecision::default();
        let adoption = adoption.or(is_disabled.then_some(&no_pages));
        let own = fingerprint((manifest, adoption.filter(|_| is_disabled).map(Message::encode_to_vec)));
        let (stored, uid) = (self.stored.get(key), manifest.uid());
        if stored.is_some_and(|stored| stored.fingerprint == Some(own)) {
            return Ok(None);
        }
        let is_undecided = matches!(rank, Rank::Undecided(..));
        let kept = stored.filter(|stored| stored.uid == uid && !(stored.must_choose_again && is_undecided));
        let goes_by_uid = self.true_keys.contains_key(&Key { name: uid.into(), ..key.clone() });
        let name = if goes_by_uid { uid } else { &key.name };

        let mut object = to_object(manifest, &self.context.cluster_id)?;
        if let Some(metadata) = object.metadata_mut().filter(|_| goes_by_uid) {
            metadata.annotations.insert(TRUE_NAME.into(), std::mem::replace(&mut metadata.name, name.into()));
        }
        object.expected_revision = kept.and_then(|kept| kept.revision);
        let adoption = adoption.filter(|_| is_disabled || kept.is_none_or(|kept| kept.must_adopt));
        let metadata = pb::ObjectMeta::default().with_namespace(key.namespace.as_str()).with_name(name);
        let answers_from = kept.and_then(|kept| kept.answers_from);
        Ok(Some(Change {
            key: key.clone(),
            rank: if adoption.is_some() { Rank::Adoption } else { rank.clone() },
            deletion: stored.filter(|_| kept.is_none()).map(|stored| stored.deletion(key)),
            objects: [object].into_iter().chain(adoption.map(|it| it.clone().with_metadata(metadata).into())).collect(),
            result: Some(Stored {
                name: name.into(),
                uid: uid.into(),
                fingerprint: Some(own),
                answers_from,
                must_adopt: is_disabled,
                ..Stored::default()
            }),
            statement: None,
        }))
    }

    fn refuse(&mut self, key: &Key, uid: &str, fingerprint: u64, message: String) {
        let earlier = self.refused.get(key).filter(|earlier| earlier.message == message);
        let is_fallback_refused = earlier.is_some_and(|earlier| earlier.is_fallback_refused);
        if earlier.is_none() {
            tracing::warn!(object = %key, why = message, "Berth refuses an object, which is set aside");
            self.record(Event::warning(key, uid, ["Refused", "Mirroring"], format!("Berth refuses it: {message}")));
        }
        self.refused.insert(key.clone(), Refused { fingerprint, message, is_due: false, is_fallback_refused });
        self.answered.insert(key.clone());
    }

    fn record(&self, event: Event) {
        self.context.recorder.iter().for_each(|recorder| recorder.record(event.clone()));
    }

    /// The key in Berth of an object of this role.
    fn key_in_berth(&self, reference: &pb::ObjectRef) -> Option<Key> {
        let resource = self.watches.iter().find(|resource| resource.mirrored_as() == Some(reference.kind()))?;
        Some(resource.key(&reference.namespace, &reference.name))
    }

    fn true_key(&self, in_berth: &Key) -> Key {
        self.true_keys.get(in_berth).unwrap_or(in_berth).clone()
    }

    /// Takes an event of Berth's watch. If someone else has deleted a mirrored object there, nothing that follows from
    /// that may reach the cluster, and a full sync puts it back.
    pub fn observe(&mut self, event: pb::WatchDecisionsResponse) -> Result<(), Error> {
        let is_removed = event.r#type() == Type::Removed;
        let Some(decision) = event.decision else { return Ok(()) };
        let workload =
            pb::ObjectRef { kind: decision.kind, namespace: decision.namespace.clone(), name: decision.name.clone() };
        let Some(workload) = self.key_in_berth(&workload) else { return Ok(()) };

        let cause = event.cause.filter(|cause| matches!(cause.r#type(), cause::Type::Deleted | cause::Type::Pruned));
        if let Some(deleted) = cause.and_then(|cause| self.key_in_berth(&cause.object?))
            && self
                .stored
                .get(&self.true_key(&deleted))
                .is_some_and(|it| it.name == deleted.name && it.stated_at < event.revision)
        {
            return Err(Error::Diverged(format!("{deleted} was deleted in Berth, but is in the cluster")));
        }
        self.answered.insert(self.true_key(&workload));
        match is_removed {
            true => self.decisions.remove(&workload),
            false => self.decisions.insert(workload, decision),
        };
        Ok(())
    }

    pub fn answer(&self, key: &Key, uid: &str) -> Answer<'_> {
        let refused = self.refused.get(key);
        let stored = self.stored.get(key).filter(|stored| stored.uid == uid && !stored.must_choose_again);
        // While the guard holds back a placement's return from someone else's hands, Berth only repeats their choice.
        let stored = stored.filter(|stored| !(stored.must_adopt && self.held.contains_key(key)));
        let decision = stored.and_then(|stored| {
            let decision = self.decisions.get(&Key { name: stored.name.clone(), ..key.clone() })?;
            (decision.workload_revision >= stored.answers_from? && decision.reason != Decision::ADOPTED)
                .then_some(decision)
        });
        Answer {
            decision,
            refusal: refused.map(|refused| refused.message.as_str()),
            is_left_out: refused.is_some_and(|refused| refused.is_fallback_refused),
        }
    }
}

impl Stored {
    fn deletion(&self, key: &Key) -> pb::Deletion {
        pb::Deletion { object: Some(key.to_reference(&self.name)), expected_revision: self.revision }
    }
}
