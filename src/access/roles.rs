//! Which roles may call which RPC.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads and asks.
    Viewer,
    /// Also writes the workloads of its namespaces.
    Scheduler,
    /// Sends the heartbeats and the status of its targets.
    Agent,
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Scheduler => "scheduler",
            Self::Agent => "agent",
            Self::Admin => "admin",
        })
    }
}

/// Who may call an RPC. [`Principal`](super::Principal) then judges what the request names.
#[derive(Clone, Copy)]
pub enum Audience {
    /// Needs no credentials.
    Public,
    Roles(&'static [Role]),
}

impl Audience {
    /// `None` for a method with no rule, which is then not served at all.
    pub fn of(service: &str, method: &str) -> Option<Self> {
        use Role::{Admin, Agent, Scheduler, Viewer};
        const SCHEDULER: &str = "berth.v1.SchedulerService";
        const FLEET: &str = "berth.v1.FleetService";

        let roles: &[Role] = match (service, method) {
            ("grpc.health.v1.Health", _) => return Some(Self::Public),
            // It tells only what `proto/` does, and grpcurl cannot check health without it.
            ("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _) => {
                return Some(Self::Public);
            }
            (SCHEDULER, "Admit" | "Filter" | "Score" | "Explain" | "Preview")
            | (SCHEDULER, "GetDecision" | "ListDecisions" | "WatchDecisions" | "ListHistory")
            | (FLEET, "Get" | "List") => &[Viewer, Scheduler, Admin],
            (SCHEDULER, "Place" | "Release") | (FLEET, "Delete") => &[Scheduler, Admin],
            (FLEET, "Apply") => &[Scheduler, Agent, Admin],
            (FLEET, "Heartbeat") => &[Agent, Admin],
            (FLEET, "AddTaint" | "RemoveTaint") => &[Admin],
            _ => return None,
        };
        Some(Self::Roles(roles))
    }
}
