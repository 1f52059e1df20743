//! Placements grouped by spec. A large fleet has few distinct specs, and a changed cluster is judged once for each.

use std::{ops::Bound, sync::Arc};

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};

use crate::model::{Name, Placement, WorkloadKey};

#[derive(Clone, Default)]
pub struct Kinship(OrdMap<Bytes, Kin>);

#[derive(Clone)]
pub struct Kin {
    /// Any one of them.
    pub placement: Arc<Placement>,
    pub members: OrdSet<WorkloadKey>,
}

impl Kinship {
    pub fn iter(&self) -> impl Iterator<Item = &Kin> {
        self.0.values()
    }

    pub(super) fn add(&mut self, key: WorkloadKey, placement: &Arc<Placement>) {
        let first = || Kin { placement: placement.clone(), members: OrdSet::new() };
        self.0.entry(placement.encoded_spec.clone()).or_insert_with(first).members.insert(key);
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey, placement: &Placement) {
        if let Some(kin) = self.0.get_mut(&placement.encoded_spec) {
            kin.members.remove(key);
            if kin.members.is_empty() {
                self.0.remove(&placement.encoded_spec);
            }
        }
    }
}

impl Kin {
    /// Steps from one namespace to the next without reading the members between.
    pub fn namespaces(&self) -> impl Iterator<Item = &Name> {
        let next = |member: &&WorkloadKey| {
            let beyond_every_name = WorkloadKey::new(member.namespace.clone(), "~");
            self.members.range((Bound::Excluded(beyond_every_name), Bound::Unbounded)).next()
        };
        std::iter::successors(self.members.get_min(), next).map(|member| &member.namespace)
    }

    pub fn members_in<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = &'a WorkloadKey> {
        self.members
            .range(WorkloadKey::new(namespace.clone(), "")..)
            .take_while(move |member| member.namespace == *namespace)
    }
}
