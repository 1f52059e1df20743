//! Which roles may call which RPC.

use std::fmt;

use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};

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

/// The calls of the `berth.v1` API, by the names that `proto/` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Rpc {
    Admit,
    Filter,
    Score,
    Place,
    Release,
    GetDecision,
    ListDecisions,
    WatchDecisions,
    Explain,
    Preview,
    ListHistory,
    Rebalance,
    Rollback,
    Approve,
    ReportReady,
    GetStatus,
    Apply,
    Get,
    List,
    Delete,
    AddTaint,
    RemoveTaint,
    Heartbeat,
    Label,
    ListTargets,
    ListWrites,
    Dump,
}

impl Rpc {
    /// `None` for a method that is not listed here. It has no roles, so it is not served at all.
    pub fn named(method: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(method)).ok()
    }

    /// Who may call it. [`Principal`](super::Principal) then checks the objects that the request names.
    pub(super) fn roles(self) -> &'static [Role] {
        use Role::{Admin, Agent, Scheduler, Viewer};

        match self {
            Self::Admit
            | Self::Filter
            | Self::Score
            | Self::Explain
            | Self::Preview
            | Self::GetDecision
            | Self::ListDecisions
            | Self::WatchDecisions
            | Self::ListHistory
            | Self::GetStatus
            | Self::ListTargets
            | Self::ListWrites
            | Self::Dump
            | Self::Get
            | Self::List => &[Viewer, Scheduler, Admin],
            Self::Place
            | Self::Release
            | Self::Delete
            | Self::Label
            | Self::Rebalance
            | Self::Rollback
            | Self::Approve
            | Self::ReportReady => &[Scheduler, Admin],
            Self::Apply => &[Scheduler, Agent, Admin],
            Self::Heartbeat => &[Agent, Admin],
            Self::AddTaint | Self::RemoveTaint => &[Admin],
        }
    }
}
