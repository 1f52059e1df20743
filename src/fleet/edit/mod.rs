//! What is to be stored when a caller states an object: its statement, merged with what the fleet already has.

mod pod;
pub mod taints;

use super::{Fleet, Note};
use crate::{
    model::{Body, Kind, Object, Refusal, Time},
    proto::{self as pb, object::Kind as Stated},
};

pub struct Editor<'a> {
    pub fleet: &'a Fleet,
    pub note: &'a Note,
    pub now: Time,
    pub warnings: &'a mut Vec<String>,
}

impl Editor<'_> {
    pub fn merge(&mut self, stated: &Object) -> Result<Object, Refusal> {
        let stored = self.fleet.object(stated.key()).map(|stored| &stored.object);
        self.refuse_clashes(stated, stored)?;
        if !matches!(
            stated.key().kind,
            Kind::ManagedCluster | Kind::Node | Kind::AddOnPlacementScore | Kind::ClusterQueue | Kind::Pod
        ) {
            return Ok(stated.clone());
        }
        let mut message = stated.to_message();
        let earlier = stored.map(Object::to_message);
        if let Some(earlier) = &earlier {
            copy_status(earlier, &mut message, false);
        }
        match &mut message.kind {
            Some(Stated::ClusterQueue(queue)) => queue.status = None,
            Some(Stated::AddOnPlacementScore(scores)) => self.stamp_expiry(scores),
            Some(Stated::Pod(pod)) => {
                let earlier = if let Some(Stated::Pod(earlier)) = earlier.and_then(|earlier| earlier.kind) {
                    Some(earlier)
                } else {
                    None
                };
                self.merge_pod(stated.key(), pod, earlier)?;
            }
            _ => taints::set(&mut message, &self.merge_taints(stated, stored.map_or(&[], Object::taints))),
        }
        stated.revise(&message)
    }

    /// The stored object with the stated one's status.
    pub fn merge_status(&mut self, stated: &Object) -> Result<Object, Refusal> {
        match (stated.body(), self.fleet.object(stated.key())) {
            (Body::Scores(_), _) => self.merge(stated),
            (Body::Target(_), Some(stored)) => {
                let mut message = stored.object.to_message();
                copy_status(&stated.to_message(), &mut message, true);
                stored.object.revise(&message)
            }
            (Body::Target(_), None) => Err(Refusal::not_found(format!("there is no {}", stated.key()))),
            _ => Err(Refusal::invalid("status_only takes only clusters, nodes and add-on scores").within("kind")),
        }
    }

    fn refuse_clashes(&self, stated: &Object, stored: Option<&Object>) -> Result<(), Refusal> {
        let key = stated.key();
        if let (Body::LocalQueue(new), Some(Body::LocalQueue(old))) = (stated.body(), stored.map(Object::body))
            && new.cluster_queue != old.cluster_queue
        {
            return Err(Refusal::invalid("cannot change; delete the queue first").within("spec.clusterQueue"));
        }
        if key.kind.is_workload()
            && stored.is_none()
            && let Some(other) = self.fleet.workload(&key.workload())
        {
            let message = format!("{} has that name, and a pod and a placement cannot share one", other.object.key());
            return Err(Refusal::invalid(message).within("metadata.name"));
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

/// Does nothing if `from` has no status, or if `to` has one and it is not to be overwritten.
fn copy_status(from: &pb::Object, to: &mut pb::Object, overwrite: bool) {
    fn copy<S: Clone>(from: &Option<S>, to: &mut Option<S>, overwrite: bool) {
        if from.is_some() && (overwrite || to.is_none()) {
            to.clone_from(from);
        }
    }
    match (&from.kind, &mut to.kind) {
        (Some(Stated::ManagedCluster(from)), Some(Stated::ManagedCluster(to))) => {
            copy(&from.status, &mut to.status, overwrite)
        }
        (Some(Stated::Node(from)), Some(Stated::Node(to))) => copy(&from.status, &mut to.status, overwrite),
        (Some(Stated::AddOnPlacementScore(from)), Some(Stated::AddOnPlacementScore(to))) => {
            copy(&from.status, &mut to.status, overwrite)
        }
        (Some(Stated::Pod(from)), Some(Stated::Pod(to))) => copy(&from.status, &mut to.status, overwrite),
        _ => {}
    }
}
