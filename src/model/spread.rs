//! A constraint on how a placement's clusters fall across domains, such as zones.

use super::{Lookup, Name, Refusal, Target, Within, refusal::known, syntax::check_key};
use crate::proto::{
    self as pb,
    spread_constraint::{TopologyKeyType, WhenUnsatisfiable},
};

#[derive(Debug)]
pub struct Spread {
    pub key: Name,
    pub by_claim: bool,
    pub max_skew: usize,
    /// `DoNotSchedule`: choose fewer clusters rather than break the skew.
    pub strict: bool,
}

impl Spread {
    pub(super) fn parse(message: &pb::SpreadConstraint) -> Result<Self, Refusal> {
        let pb::SpreadConstraint { topology_key, topology_key_type, max_skew, when_unsatisfiable } = message;
        check_key(topology_key).within("topologyKey")?;
        let by_claim = match known(*topology_key_type).within("topologyKeyType")? {
            TopologyKeyType::Unspecified => {
                return Err(Refusal::invalid("must be Label or Claim").within("topologyKeyType"));
            }
            TopologyKeyType::Label => false,
            TopologyKeyType::Claim => true,
        };
        let max_skew = usize::try_from(max_skew.unwrap_or(1)).ok().filter(|skew| *skew >= 1);
        let otherwise: WhenUnsatisfiable = known(*when_unsatisfiable).within("whenUnsatisfiable")?;
        Ok(Self {
            key: topology_key.into(),
            by_claim,
            max_skew: max_skew.ok_or_else(|| Refusal::invalid("must be at least 1").within("maxSkew"))?,
            strict: otherwise == WhenUnsatisfiable::DoNotSchedule,
        })
    }

    pub fn domain<'a>(&self, cluster: &'a Target) -> Option<&'a str> {
        if self.by_claim { &cluster.claims } else { &cluster.labels }.value(&self.key)
    }
}
