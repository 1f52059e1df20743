//! Sending changes to Berth, and noting what became of each.

use std::{collections::HashMap, mem::take};

use prost::Message;
use tonic::Code;
use tonic_types::StatusExt;
use tracing::Instrument;

use super::{Change, Mirror, Stored, listing::mark};
use crate::{
    bridge::{
        Context, Error,
        resource::{Key, Resource},
        statement::{Rank, TRUE_NAME, describe},
    },
    model::Class,
    proto::{self as pb, apply_response::result::Outcome},
    telemetry,
};

/// One write is kept to these, so that its answer can name every object.
const MAX_CHANGES: usize = 2000;
const MAX_BYTES: usize = 8 << 20;

/// `Err` has the guard's refusal.
pub type Verdict = Result<(), String>;

impl Mirror<'_> {
    /// Takes changes in order of rank. Adoptions never share a write with the inventory: Berth may finish with a changed
    /// cluster only after the write that changed it, and would then decide the adopted placements afresh.
    pub(super) async fn send_in_order(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        let mut write = Vec::<Change>::new();
        let mut bytes = 0;
        let mut changes = changes.into_iter().peekable();
        while let Some(change) = changes.next() {
            let is_last = changes.peek().is_none_or(|next| next.rank == Rank::Adoption && change.rank < next.rank);
            bytes += change.objects.iter().map(Message::encoded_len).sum::<usize>();
            write.push(change);
            if is_last || write.len() == MAX_CHANGES || bytes > MAX_BYTES {
                let write = take(&mut write);
                bytes = 0;
                if let Err(why) = self.send(&write, !self.is_guarded).await? {
                    self.hold_the_disruptive(write, why).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn request(&self, changes: &[Change]) -> pb::ApplyRequest {
        pb::ApplyRequest {
            objects: changes.iter().flat_map(|change| change.objects.clone()).collect(),
            deletions: changes.iter().filter_map(|change| change.deletion.clone()).collect(),
            reason: "mirrored from the cluster".into(),
            partial: true,
            mirror: true,
            ..Default::default()
        }
    }

    pub(super) async fn send(&mut self, changes: &[Change], force: bool) -> Result<Verdict, Error> {
        if changes.is_empty() {
            return Ok(Ok(()));
        }
        let span = tracing::info_span!("mirror", role = self.role, objects = changes.len());
        let answer = match self.context.berth.apply(self.request(changes).with_force(force)).instrument(span).await {
            Err(status)
                if status.get_details_error_info().is_some_and(|it| it.reason == Class::TooDisruptive.reason()) =>
            {
                return Ok(Err(status.message().split("; use --force").next().unwrap_or_default().into()));
            }
            answer => answer?,
        };
        self.is_held_sorted = false;
        telemetry::bridge().mirrored(self.role, changes.len());
        answer.warnings.iter().for_each(|warning| tracing::debug!(warning, "Berth warns"));

        for deleted in Vec::from_iter(answer.deleted.iter().filter_map(|it| self.key_in_berth(it))) {
            // A cluster's scores go with it in Berth, but may outlast it on the hub.
            let key = self.true_key(&deleted);
            self.stored.remove(&key);
            self.dirty.insert(key);
        }
        let results = answer.results.iter().filter_map(|it| Some((self.key_in_berth(it.object.as_ref()?)?, it)));
        let results: HashMap<_, _> = results.collect();
        let refusals = answer.refusals.iter().filter_map(|it| Some((self.key_in_berth(it.object.as_ref()?)?, it)));
        let refusals: HashMap<_, _> = refusals.collect();
        for change @ Change { key, result, deletion, .. } in changes {
            let name = result
                .as_ref()
                .map(|it| it.name.as_str())
                .or(deletion.as_ref().and_then(|it| Some(it.object.as_ref()?.name.as_str())));
            let in_berth = Key { name: name.unwrap_or_default().into(), ..key.clone() };
            self.held.remove(key);
            self.answered.insert(key.clone());
            match (refusals.get(&in_berth), result.clone().zip(results.get(&in_berth))) {
                (Some(refusal), _) => self.take_refusal(change, refusal).await?,
                (None, Some((stored, written))) => {
                    // Each version of a placement gets its own decision, but a pod keeps the one that it has.
                    let is_decided_anew = key.resource == Resource::Placement || written.outcome() == Outcome::Created;
                    let answers_from =
                        Some(if is_decided_anew { written.revision } else { stored.answers_from.unwrap_or(0) });
                    let (revision, stated_at) = (Some(written.revision), answer.revision);
                    self.stored.insert(key.clone(), Stored { revision, stated_at, answers_from, ..stored });
                    change.statement.map(|_| self.refused.remove(key));
                }
                (None, None) => {
                    self.stored.remove(key);
                    self.true_keys.remove(&in_berth);
                }
            }
        }
        Ok(Ok(()))
    }

    async fn take_refusal(&mut self, change: &Change, refusal: &pb::apply_response::Refusal) -> Result<(), Error> {
        let Change { key, result, statement, .. } = change;
        let (name, uid) = result.as_ref().map_or(("", ""), |stored| (&stored.name, &stored.uid));
        let has_name_clash = refusal.field == "metadata.name" && name == key.name;
        if refusal.reason == Class::Conflict.reason() {
            self.restate(key, |stored| stored.revision = None);
        } else if has_name_clash && key.resource == Resource::Pod {
            self.true_keys.insert(Key { name: uid.into(), ..key.clone() }, key.clone());
        } else if !(has_name_clash && key.resource == Resource::Placement && self.rename_pod(key).await?) {
            match statement {
                Some(statement) => self.refuse(key, uid, *statement, describe(&refusal.field, &refusal.message)),
                None => _ = self.refused.entry(key.clone()).and_modify(|refused| refused.is_fallback_refused = true),
            }
        }
        self.dirty.insert(key.clone());
        Ok(())
    }

    /// Frees a placement's name of the cluster's pod that has it, in one write, so that the pod's room is never free. The
    /// bridge that mirrors pods sees the deletion, and syncs again. Says whether there was such a pod.
    async fn rename_pod(&self, placement: &Key) -> Result<bool, Error> {
        let Context { berth, cluster_id, .. } = self.context;
        let reference = Resource::Pod.key(&placement.namespace, "").to_reference(&placement.name);
        let mut pod = match berth.get(pb::GetRequest::default().with_object(reference.clone())).await {
            Err(status) if matches!(status.code(), Code::NotFound | Code::InvalidArgument) => return Ok(false),
            answer => answer?.object.unwrap_or_default(),
        };
        if mark(&pod) != Some(cluster_id) {
            return Ok(false);
        }
        let deletion = pb::Deletion::default().with_object(reference).with_expected_revision(pod.revision);
        if let Some(metadata) = pod.metadata_mut() {
            metadata.annotations.insert(TRUE_NAME.into(), std::mem::replace(&mut metadata.name, metadata.uid.clone()));
        }
        let request = self.request(&[]).with_objects([pod]).with_deletions([deletion]);
        berth.apply(request.with_partial(false).with_force(true)).await?;
        Ok(true)
    }
}
