//! A known caller, and the objects that it may change.

use std::collections::BTreeSet;

use super::{Role, Rpc};
use crate::{
    api::Scope,
    fleet::Command,
    model::{Kind, Name, ObjectKey, Refusal, TargetKind},
    proto::{ApplyRequest, Cause, ObjectRef},
};

pub struct Principal {
    /// The actor that history records. Empty when callers are not told apart.
    pub name: String,
    /// `api` and `runtime` enforce it, in reads and writes alike.
    pub scope: Scope,
    pub(super) role: Role,
    pub(super) clusters: BTreeSet<Name>,
    pub(super) nodes: BTreeSet<Name>,
}

impl Principal {
    pub(super) fn admin(name: String) -> Self {
        Self { name, scope: Scope::All, role: Role::Admin, clusters: BTreeSet::new(), nodes: BTreeSet::new() }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn check_rpc(&self, rpc: Rpc) -> Result<(), Refusal> {
        if rpc.roles().contains(&self.role) { Ok(()) } else { Err(self.may_not("make this call")) }
    }

    /// An agent sends status alone, and makes no dry run: a forecast would show it other people's decisions.
    pub fn check_apply(&self, request: &ApplyRequest) -> Result<(), Refusal> {
        match self.role {
            Role::Agent if !request.status_only => Err(self.may_not("apply without status_only")),
            Role::Agent if request.dry_run => Err(self.may_not("make a dry run")),
            Role::Agent if request.force => Err(self.may_not("force a write")),
            Role::Viewer | Role::Scheduler | Role::Agent | Role::Admin => Ok(()),
        }
    }

    pub fn check_write(&self, command: &Command) -> Result<(), Refusal> {
        let forbidden = match self.role {
            Role::Admin => None,
            // With options a workload could stay where it is whatever taints and preemptors ask.
            Role::Scheduler if command.submissions().iter().any(|it| it.object.has_options()) => {
                return Err(self.may_not("give a workload options"));
            }
            Role::Scheduler => {
                command.keys().into_iter().find(|key| !key.kind.is_workload() && key.kind != Kind::PlacementDecision)
            }
            Role::Agent => command.keys().into_iter().find(|key| !self.may_report(key)),
            Role::Viewer => return Err(self.may_not("write")),
        };
        forbidden.map_or(Ok(()), |key| Err(self.may_not(&format!("change {key}"))))
    }

    pub fn check_heartbeat(&self, kind: TargetKind, name: &str) -> Result<(), Refusal> {
        if self.role == Role::Admin || self.is_agent_of(kind, name) {
            return Ok(());
        }
        Err(self.may_not(&format!("send heartbeats for {kind} {name:?}")))
    }

    /// A change can be set off from another namespace, as when a pod there frees room. Only the kind of cause is shown.
    pub fn redact(&self, cause: &mut Option<Cause>) {
        let is_foreign = |object: &ObjectRef| !self.scope.allows(&object.namespace);
        if let Some(cause) = cause.as_mut().filter(|cause| cause.object.as_ref().is_some_and(is_foreign)) {
            let message = "something changed in another namespace".into();
            *cause = Cause { r#type: cause.r#type, message, ..Cause::default() };
        }
    }

    pub(super) fn sees_all_that(&self, other: &Self) -> bool {
        match (&self.scope, &other.scope) {
            (Scope::All, _) => true,
            (Scope::Namespaces(_), Scope::All) => false,
            (Scope::Namespaces(ours), Scope::Namespaces(theirs)) => ours.is_superset(theirs),
        }
    }

    pub(super) fn may_not(&self, act: &str) -> Refusal {
        Refusal::forbidden(format!("the {} {:?} may not {act}", self.role, self.name))
    }

    fn may_report(&self, key: &ObjectKey) -> bool {
        match TargetKind::of(key.kind) {
            Some(kind) => self.is_agent_of(kind, &key.name),
            // An add-on score lives in the namespace that is named after its cluster.
            None => key.kind == Kind::AddOnPlacementScore && self.is_agent_of(TargetKind::Cluster, &key.namespace),
        }
    }

    fn is_agent_of(&self, kind: TargetKind, name: &str) -> bool {
        match kind {
            TargetKind::Cluster => self.clusters.contains(name),
            TargetKind::Node => self.nodes.contains(name),
        }
    }
}
