//! The entries of the log.

use bytes::Bytes;
use prost::Message;

use super::cluster_change::ClusterChanges;
use crate::{
    model::{Object, ObjectKey, Refusal, Revision, WorkloadKey},
    proto::stored::{self, event::Kind},
};

/// An outcome, not a request: applying one runs no rule.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "the large one is also the commonest")]
pub enum Event {
    Put(Object, Option<stored::Audit>),
    Deleted(ObjectKey, Option<stored::Audit>),
    Decided(stored::Delta),
    /// Workloads join the backlog.
    Deferred(stored::Deferral),
    /// Workloads leave it.
    Completed(stored::Completion),
    ClusterChangesDeferred(ClusterChanges),
    /// Every placement has been tested against the deferred changes up to this [`ClusterChanges::since`].
    ClusterChangesCompleted(Revision),
    Control(stored::Control),
}

impl Event {
    pub fn encode(&self) -> Vec<u8> {
        let kind = match self {
            Self::Put(object, _) => Kind::Put(object.bytes().clone()),
            Self::Deleted(key, _) => Kind::Deleted(key.to_message()),
            Self::Decided(delta) => Kind::Decided(delta.clone()),
            Self::Deferred(deferral) => Kind::Deferred(deferral.clone()),
            Self::Completed(completion) => Kind::Completed(completion.clone()),
            // These two are written as a deferral and a completion of no workload, which the first release skips.
            Self::ClusterChangesDeferred(changes) => Kind::Deferred(changes.to_message()),
            Self::ClusterChangesCompleted(through) => {
                Kind::Completed(stored::Completion { workloads: vec![], cluster_changes_through: through.0 })
            }
            Self::Control(control) => Kind::Control(control.clone()),
        };
        let audit = if let Self::Put(_, audit) | Self::Deleted(_, audit) = self { audit.clone() } else { None };
        stored::Event { kind: Some(kind), audit }.encode_to_vec()
    }

    pub fn decode(bytes: Bytes) -> Result<Self, Refusal> {
        let event = stored::Event::decode(bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        Ok(
            match event
                .kind
                .ok_or_else(|| Refusal::invalid("the event is of a kind that this release does not know"))?
            {
                Kind::Put(bytes) => Self::Put(Object::decode(bytes)?, event.audit),
                Kind::Deleted(reference) => Self::Deleted(ObjectKey::parse(&reference)?, event.audit),
                Kind::Decided(delta) => Self::Decided(delta),
                Kind::Deferred(deferral) if !deferral.cluster_changes.is_empty() => {
                    Self::ClusterChangesDeferred(ClusterChanges::parse(deferral)?)
                }
                Kind::Completed(completion) if completion.cluster_changes_through > 0 => {
                    Self::ClusterChangesCompleted(Revision(completion.cluster_changes_through))
                }
                Kind::Deferred(deferral) => Self::Deferred(deferral),
                Kind::Completed(completion) => Self::Completed(completion),
                Kind::Control(control) => Self::Control(control),
            },
        )
    }
}

impl From<&stored::Workload> for WorkloadKey {
    fn from(workload: &stored::Workload) -> Self {
        Self::new(&workload.namespace, &workload.name)
    }
}

impl From<&WorkloadKey> for stored::Workload {
    fn from(key: &WorkloadKey) -> Self {
        Self { namespace: key.namespace.to_string(), name: key.name.to_string() }
    }
}
