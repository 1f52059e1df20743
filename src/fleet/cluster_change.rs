//! A change to a cluster that placements have yet to be tested against.

use std::sync::Arc;

use crate::{
    model::{Name, Object, Refusal, Revision},
    proto::{Cause, stored},
};

/// It holds only the old side. The new side is whatever the fleet has when the test is made.
#[derive(Debug, Clone, PartialEq)]
pub struct ClusterChange {
    /// When it was made.
    pub revision: Revision,
    pub name: Name,
    /// `None` if the cluster was new.
    pub cluster: Option<Object>,
    /// All its AddOnPlacementScores.
    pub scores: Vec<Object>,
    pub cause: Arc<Cause>,
    /// The placements that have the cluster must be repaired, and were too many to mark dirty by name.
    pub evicts: bool,
}

/// The changes that one batch deferred. However many placements they may affect, they take about their own size.
#[derive(Debug, Clone, PartialEq)]
pub struct ClusterChanges(pub(super) Arc<[ClusterChange]>);

impl ClusterChanges {
    /// The revision of the earliest, by which they are stored.
    pub fn since(&self) -> Revision {
        self.0.iter().map(|change| change.revision).min().unwrap_or_default()
    }

    pub fn to_message(&self) -> stored::Deferral {
        let message =
            |ClusterChange { revision, name, cluster, scores, cause, evicts }: &ClusterChange| stored::ClusterChange {
                revision: revision.0,
                name: name.to_string(),
                cluster: cluster.as_ref().map(|cluster| cluster.bytes().clone()),
                scores: scores.iter().map(|scores| scores.bytes().clone()).collect(),
                cause: Some(Cause::clone(cause)),
                evicts: *evicts,
            };
        stored::Deferral { cluster_changes: self.0.iter().map(message).collect(), ..Default::default() }
    }

    pub fn parse(deferral: stored::Deferral) -> Result<Self, Refusal> {
        let parse = |stored::ClusterChange { revision, name, cluster, scores, cause, evicts }| {
            Ok(ClusterChange {
                revision: Revision(revision),
                name: name.into(),
                cluster: cluster.map(Object::decode).transpose()?,
                scores: scores.into_iter().map(Object::decode).collect::<Result<_, _>>()?,
                cause: Arc::new(cause.unwrap_or_default()),
                evicts,
            })
        };
        deferral.cluster_changes.into_iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}
