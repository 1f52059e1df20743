//! Who is asking, and which namespaces they may see.

use std::collections::BTreeSet;

use crate::{
    model::{Kind, Name, ObjectKey, Refusal},
    proto::{Decision, ObjectRef},
};

#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub actor: String,
    pub traceparent: String,
    pub scope: Scope,
    /// Its role may change no other kind, so a prune leaves those alone.
    pub writes_only_workloads: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    Namespaces(BTreeSet<Name>),
}

impl Scope {
    /// What has no namespace is in every scope.
    pub fn allows(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Namespaces(namespaces) => namespace.is_empty() || namespaces.contains(namespace),
        }
    }

    /// For a dump and the audit trail, which do not even name the other namespaces.
    pub fn shows(&self, key: &ObjectKey) -> bool {
        self.allows(if key.kind == Kind::Namespace { &key.name } else { &key.namespace })
    }

    pub fn check(&self, namespace: &str) -> Result<(), Refusal> {
        if self.allows(namespace) {
            return Ok(());
        }
        Err(Refusal::forbidden(format!("the caller may not use namespace {namespace}")).within("namespace"))
    }

    /// A workload that preempts across namespaces is shown only by its kind.
    pub fn redact(&self, decision: &mut Decision) {
        let preemptor = decision.preemption.as_mut().and_then(|preemption| preemption.preemptor.as_mut());
        for other in decision.preempted.iter_mut().chain(preemptor).filter(|other| !self.allows(&other.namespace)) {
            *other = ObjectRef { kind: other.kind, ..ObjectRef::default() };
        }
    }

    pub fn redacted(&self, mut decision: Decision) -> Decision {
        self.redact(&mut decision);
        decision
    }

    pub(super) fn check_key(&self, key: ObjectKey) -> Result<ObjectKey, Refusal> {
        self.check(&key.namespace).map(|()| key)
    }
}
