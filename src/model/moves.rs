//! A placement's say in when and how it moves.

use std::time::Duration;

use super::{
    Name, Refusal, Within, limits,
    refusal::{ensure, known},
    resources::{Amount, Resources},
    selector::Selector,
    syntax::{check_key, check_subdomain},
};
use crate::proto::placement::{self as pb, affinity::Type, failover::Approval};
pub use crate::proto::placement::{Stability, replicas::Division};

/// Keeps the sum of all that is assigned to a cluster far from overflow.
const MAX_REQUEST: Amount = 10_i128.pow(24);

#[derive(Debug, Default)]
pub struct Failover {
    pub hold_when_no_replacement: bool,
    /// How long a lost cluster must be feasible before it returns.
    pub failback: Option<Duration>,
    /// How long an old cluster stays beside its replacement at most.
    pub handover: Option<Duration>,
    pub needs_approval: bool,
}

#[derive(Debug)]
pub struct Replicas {
    pub count: u32,
    /// Of one replica. None is zero.
    pub requests: Vec<(Name, Amount)>,
    pub division: Division,
}

/// A required affinity to another placement of the same namespace, its leader.
#[derive(Debug)]
pub struct Affinity {
    pub leader: Name,
    pub is_apart: bool,
    /// `None` compares the clusters themselves.
    pub topology_key: Option<Name>,
}

#[derive(Debug)]
pub struct ClusterPreference {
    pub weight: i32,
    pub labels: Selector,
}

impl Failover {
    pub(super) fn parse(message: &pb::Failover) -> Result<Self, Refusal> {
        let pb::Failover { hold_when_no_replacement, failback_seconds, handover_seconds, approval } = *message;
        Ok(Self {
            hold_when_no_replacement,
            failback: seconds(failback_seconds).within("failbackSeconds")?,
            handover: seconds(handover_seconds).within("handoverSeconds")?.filter(|time| !time.is_zero()),
            needs_approval: known::<Approval>(approval).within("approval")? == Approval::Manual,
        })
    }
}

pub(super) fn seconds(stated: Option<i32>) -> Result<Option<Duration>, Refusal> {
    let parse = |seconds| u64::try_from(seconds).map_err(|_| Refusal::invalid("must not be negative"));
    Ok(stated.map(parse).transpose()?.map(Duration::from_secs))
}

impl Replicas {
    pub(super) fn parse(pb::Replicas { count, requests, division }: &pb::Replicas) -> Result<Self, Refusal> {
        let count = count.ok_or_else(Refusal::required).within("count")?;
        let count = u32::try_from(count).ok().filter(|count| *count <= limits::REPLICAS);
        let out_of_range = || Refusal::invalid(format!("must be from 0 to {}", limits::REPLICAS)).within("count");
        let requests = Resources::parse(requests).within("requests")?;
        let amounts = requests.iter().map(|(name, quantity)| (name.clone(), quantity.amount(name).min(MAX_REQUEST)));
        Ok(Self {
            count: count.ok_or_else(out_of_range)?,
            requests: amounts.filter(|(_, amount)| *amount > 0).collect(),
            division: match known(*division).within("division")? {
                Division::Unspecified => Division::Even,
                stated => stated,
            },
        })
    }

    /// Whether the clusters share `count`, rather than each having that many.
    pub fn is_divided(&self) -> bool {
        self.division != Division::Duplicated
    }

    /// How many a cluster must have room for in order to be chosen.
    pub fn least_share(&self) -> u32 {
        if self.is_divided() { 1 } else { self.count }
    }
}

impl Affinity {
    pub(super) fn parse(pb::Affinity { placement, r#type, topology_key }: &pb::Affinity) -> Result<Self, Refusal> {
        ensure(!placement.is_empty(), "placement", "is required")?;
        check_subdomain(placement).within("placement")?;
        let kind: Type = known(*r#type).within("type")?;
        ensure(kind != Type::Unspecified, "type", "must be With or Apart")?;
        let key = (!topology_key.is_empty()).then(|| check_key(topology_key).map(|()| Name::from(topology_key)));
        Ok(Self {
            leader: placement.into(),
            is_apart: kind == Type::Apart,
            topology_key: key.transpose().within("topologyKey")?,
        })
    }
}

impl ClusterPreference {
    pub(super) fn parse(pb::Preference { weight, label_selector }: &pb::Preference) -> Result<Self, Refusal> {
        ensure((1..=100).contains(weight), "weight", "must be from 1 to 100")?;
        let labels = label_selector.as_ref().ok_or_else(Refusal::required).and_then(Selector::parse);
        Ok(Self { weight: *weight, labels: labels.within("labelSelector")? })
    }
}
