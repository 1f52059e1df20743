//! The status of a node, a cluster or an add-on score. A statement that has none leaves the stored one.

use crate::{
    model::{CPU, MEMORY, PODS, Scoring},
    proto::{self as pb, object::Kind as Stated},
};

/// Gives `to` the status of `from`, if `from` has one.
pub fn copy(from: &pb::Object, to: &mut pb::Object) {
    fn copy<S: Clone>(from: &Option<S>, to: &mut Option<S>) {
        if from.is_some() {
            to.clone_from(from);
        }
    }
    match (&from.kind, &mut to.kind) {
        (Some(Stated::ManagedCluster(from)), Some(Stated::ManagedCluster(to))) => copy(&from.status, &mut to.status),
        (Some(Stated::Node(from)), Some(Stated::Node(to))) => copy(&from.status, &mut to.status),
        (Some(Stated::AddOnPlacementScore(from)), Some(Stated::AddOnPlacementScore(to))) => {
            copy(&from.status, &mut to.status)
        }
        _ => {}
    }
}

#[derive(PartialEq)]
pub enum Status {
    Absent,
    /// There, but with nothing in it that Berth reads. Go's clients write one so when they have none to give.
    Empty,
    Stated,
}

impl Status {
    pub fn of(object: &pb::Object) -> Self {
        let is_empty = match &object.kind {
            Some(Stated::Node(node)) => {
                node.status.as_ref().map(|it| it.capacity.is_empty() && it.allocatable.is_empty())
            }
            Some(Stated::ManagedCluster(cluster)) => cluster.status.as_ref().map(|status| {
                let pb::managed_cluster::Status { capacity, allocatable, cluster_claims, version, conditions } = status;
                capacity.is_empty()
                    && allocatable.is_empty()
                    && cluster_claims.is_empty()
                    && version.as_ref().is_none_or(|version| version.kubernetes.is_empty())
                    && conditions.is_empty()
            }),
            // An empty list of scores is how an add-on withdraws them.
            Some(Stated::AddOnPlacementScore(scores)) => scores.status.as_ref().map(|_| false),
            _ => None,
        };
        match is_empty {
            None => Self::Absent,
            Some(true) => Self::Empty,
            Some(false) => Self::Stated,
        }
    }
}

/// As the API server does, a node with only a capacity can allocate all of it.
pub fn default_allocatable(object: &mut pb::Object) {
    if let Some(Stated::Node(pb::Node { status: Some(status), .. })) = &mut object.kind
        && status.allocatable.is_empty()
    {
        status.allocatable.clone_from(&status.capacity);
    }
}

/// Whether it is a node that lists resources, but no room for pods.
pub fn lacks_pods(object: &pb::Object) -> bool {
    let Some(Stated::Node(pb::Node { status: Some(status), .. })) = &object.kind else { return false };
    !status.allocatable.is_empty() && !status.allocatable.contains_key(PODS)
}

/// One of a node's resources, if it has some and the scorer reads none of them.
pub fn unscored_resource<'a>(object: &'a pb::Object, scoring: &Scoring) -> Option<&'a String> {
    let Some(Stated::Node(pb::Node { status: Some(status), .. })) = &object.kind else { return None };
    let is_scored = scoring.weights.iter().any(|(resource, _)| status.allocatable.contains_key(resource.as_str()));
    let is_ordinary = [CPU, MEMORY].iter().any(|resource| status.allocatable.contains_key(*resource));
    status.allocatable.keys().find(|resource| *resource != PODS).filter(|_| !is_scored && !is_ordinary)
}

/// Whether it is a cluster whose status lists no resources, which an empty status could wipe.
pub fn has_only_claims(object: &pb::Object) -> bool {
    let Some(Stated::ManagedCluster(pb::ManagedCluster { status: Some(status), .. })) = &object.kind else {
        return false;
    };
    status.capacity.is_empty() && status.allocatable.is_empty()
}
