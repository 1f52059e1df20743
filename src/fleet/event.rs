//! The entries of the log.

use bytes::Bytes;
use prost::Message;

use crate::{
    model::{Object, ObjectKey, Refusal, WorkloadKey},
    proto::stored::{self, event::Kind},
};

/// An outcome, not a request: applying one runs no rule.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "the large one is also the commonest")]
pub enum Event {
    Put(Object),
    Deleted(ObjectKey),
    Decided(stored::Delta),
    /// Workloads join the backlog.
    Deferred(stored::Deferral),
    /// Workloads leave it.
    Completed(stored::Completion),
    Control(stored::Control),
}

impl Event {
    pub fn encode(&self) -> Vec<u8> {
        let kind = match self {
            Self::Put(object) => Kind::Put(object.bytes().clone()),
            Self::Deleted(key) => Kind::Deleted(key.to_message()),
            Self::Decided(delta) => Kind::Decided(delta.clone()),
            Self::Deferred(deferral) => Kind::Deferred(deferral.clone()),
            Self::Completed(completion) => Kind::Completed(completion.clone()),
            Self::Control(control) => Kind::Control(control.clone()),
        };
        stored::Event { kind: Some(kind) }.encode_to_vec()
    }

    pub fn decode(bytes: Bytes) -> Result<Self, Refusal> {
        let event = stored::Event::decode(bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        Ok(
            match event
                .kind
                .ok_or_else(|| Refusal::invalid("the event is of a kind that this release does not know"))?
            {
                Kind::Put(bytes) => Self::Put(Object::decode(bytes)?),
                Kind::Deleted(reference) => Self::Deleted(ObjectKey::parse(&reference)?),
                Kind::Decided(delta) => Self::Decided(delta),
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
