//! Who is asking, and which namespaces they may see.

use std::collections::BTreeSet;

use crate::model::{Name, ObjectKey, Refusal};

#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub actor: String,
    pub traceparent: String,
    pub scope: Scope,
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

    pub fn check(&self, namespace: &str) -> Result<(), Refusal> {
        if self.allows(namespace) {
            return Ok(());
        }
        Err(Refusal::forbidden(format!("the caller may not use namespace {namespace}")).within("namespace"))
    }

    pub(super) fn check_key(&self, key: ObjectKey) -> Result<ObjectKey, Refusal> {
        self.check(&key.namespace).map(|()| key)
    }
}
