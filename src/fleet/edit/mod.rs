//! What is to be stored when a caller states an object: its statement, merged with what the fleet already has.

mod equality;
mod identity;
mod pod;
mod status;
pub mod taints;

use self::status::Status;
use super::{Fleet, Note, state::Rootless};
use crate::{
    model::{Body, Kind, Object, ObjectKey, Refusal, Time, limits},
    proto::{self as pb, object::Kind as Stated},
};

/// The request that states an object.
#[derive(Clone, Copy, PartialEq)]
pub enum StatedBy {
    Apply,
    Place,
    /// An `Apply` from a system that is right where it differs from Berth.
    Mirror,
    /// An `Apply` of a pod with its saved decision. It has been admitted before.
    Restore,
}

/// The object to store, and how it follows on the stored one.
pub enum Merged {
    /// It is new, or a later version of the stored one.
    Update(Object),
    /// A pod whose spec has changed, so that its decision no longer holds.
    Reschedule(Object),
    /// Another pod under the stored one's name. That one ends, and this one arrives.
    Successor(Object),
}

impl Merged {
    pub fn object(&self) -> &Object {
        let (Self::Update(object) | Self::Reschedule(object) | Self::Successor(object)) = self;
        object
    }
}

pub struct Editor<'a> {
    pub fleet: &'a Fleet,
    pub note: &'a Note,
    pub now: Time,
    pub warnings: &'a mut Vec<String>,
}

impl Editor<'_> {
    pub fn merge(&mut self, stated: &Object, stated_by: StatedBy) -> Result<Merged, Refusal> {
        self.refuse_clashes(stated)?;
        match stated.key().kind {
            Kind::Pod => self.merge_pod(stated, stated_by),
            Kind::Job => self.merge_job(stated),
            _ => self.merge_as(stated, stated_by).map(Merged::Update),
        }
    }

    /// The stored object with the stated one's status.
    pub fn merge_status(&mut self, stated: &Object) -> Result<Object, Refusal> {
        match (stated.body(), self.fleet.object(stated.key())) {
            (Body::Scores(_), _) => self.merge_object(stated),
            (Body::Target(_), Some(stored)) => {
                let mut report = stated.to_message();
                let mut message = stored.object.to_message();
                // A cluster that reports nothing but claims withdraws its last one with an empty status.
                let is_withdrawal = Status::of(&report) == Status::Empty && status::has_only_claims(&message);
                if !is_withdrawal {
                    self.settle_status(stated.key(), &mut report, Some(&message));
                }
                equality::keep_stored_spelling(&mut report, &message);
                status::copy(&report, &mut message);
                stored.object.revise(&message)
            }
            (Body::Target(_), None) => Err(Refusal::not_found(format!("there is no {}", stated.key()))),
            _ => Err(Refusal::invalid("status_only takes only clusters, nodes and add-on scores").within("kind")),
        }
    }

    /// For every kind but pods. A new uid is recorded and changes nothing else, so taints and decisions stay.
    pub fn merge_object(&mut self, stated: &Object) -> Result<Object, Refusal> {
        self.merge_as(stated, StatedBy::Apply)
    }

    fn merge_as(&mut self, stated: &Object, stated_by: StatedBy) -> Result<Object, Refusal> {
        let stored = self.fleet.object(stated.key()).map(|stored| &stored.object);
        let mut message = stated.to_message();
        let earlier = stored.map(Object::to_message);
        self.settle_status(stated.key(), &mut message, earlier.as_ref().filter(|_| stated_by != StatedBy::Mirror));
        if let Some(earlier) = &earlier {
            identity::keep_uid(message.metadata_mut(), earlier.metadata());
            equality::keep_stored_spelling(&mut message, earlier);
        }
        match &mut message.kind {
            Some(Stated::ClusterQueue(queue)) => queue.status = None,
            Some(Stated::Cohort(cohort)) => {
                cohort.status = None;
                self.check_parent(stated)?;
            }
            Some(Stated::AddOnPlacementScore(scores)) => self.stamp_expiry(scores),
            Some(Stated::ManagedCluster(_) | Stated::Node(_)) => {
                taints::set(&mut message, &self.merge_taints(stated, stored.map_or(&[], Object::taints)))
            }
            _ => {}
        }
        stated.revise(&message)
    }

    /// Leaves `stated` with the status that is to be stored.
    fn settle_status(&mut self, key: &ObjectKey, stated: &mut pb::Object, stored: Option<&pb::Object>) {
        match (Status::of(stated), stored) {
            (Status::Stated, _) => {
                status::default_allocatable(stated);
                if status::lacks_pods(stated) {
                    let advice = "add the most that it may take, such as pods: 110";
                    self.warnings
                        .push(format!("{key}: status.allocatable has no \"pods\", so the node takes no pod; {advice}"));
                }
                if let Some(resource) = status::unscored_resource(stated, &self.fleet.settings().scoring) {
                    self.warnings.push(format!(
                        "{key}: status.allocatable has no resource that is scored, so pods fill one node after another; \
                         to spread them, give the Settings spec.scoring.resources: {{{resource}: 1}}"
                    ));
                }
            }
            (Status::Absent, Some(stored)) => status::copy(stored, stated),
            (Status::Empty, Some(stored)) if Status::of(stored) == Status::Stated => {
                self.warnings.push(format!("{key}: the status is empty, so the stored one stays"));
                status::copy(stored, stated);
            }
            (Status::Absent | Status::Empty, _) => {}
        }
    }

    fn refuse_clashes(&self, stated: &Object) -> Result<(), Refusal> {
        let key = stated.key();
        let stored = self.fleet.object(key).map(|stored| &stored.object);
        if let Some(stored) = stored
            && let (Body::LocalQueue(new), Body::LocalQueue(old)) = (stated.body(), stored.body())
            && new.cluster_queue != old.cluster_queue
            && !identity::is_recreated(stated.to_message().metadata(), stored.to_message().metadata())
        {
            return Err(Refusal::invalid("cannot change; delete the queue first").within("spec.clusterQueue"));
        }
        if key.kind.is_workload()
            && stored.is_none()
            && let Some(other) = self.fleet.workload(&key.workload())
        {
            let message = format!("{} has that name, and two workloads cannot share one", other.object.key());
            return Err(Refusal::invalid(message).within("metadata.name"));
        }
        Ok(())
    }

    /// Kueue takes a cycle, and so does Berth, since one write may turn a tree round. Its queues admit nothing.
    fn check_parent(&mut self, stated: &Object) -> Result<(), Refusal> {
        let Body::Cohort(cohort) = stated.body() else { return Ok(()) };
        let Some(parent) = &cohort.parent else { return Ok(()) };
        let name = &stated.key().name;
        let above = self.fleet.ancestry(parent).unwrap_or_else(|_| vec![parent.clone()]);
        match above.iter().position(|cohort| cohort == name) {
            Some(end) => {
                let cycle = Rootless::Cycle([name].into_iter().chain(&above[..=end]).cloned().collect());
                self.warnings
                    .push(format!("{}: spec.parentName: {cycle}, so their queues admit nothing", stated.key()));
            }
            None if above.len() >= limits::COHORT_DEPTH => {
                return Err(Refusal::too_large(Rootless::TooDeep(name.clone()).to_string()).within("spec.parentName"));
            }
            None => {}
        }
        Ok(())
    }

    fn stamp_expiry(&self, scores: &mut pb::AddOnPlacementScore) {
        if let Some(status) = &mut scores.status {
            status.expired =
                status.valid_until.as_ref().is_some_and(|last| Time::parse(last).is_ok_and(|last| last < self.now));
        }
    }
}
