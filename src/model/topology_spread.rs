//! A pod's topology spread constraints.

use super::{
    Labels, Name, Refusal, Selector, Within, check_text, limits,
    pod_affinity::Owner,
    refusal::{each, ensure, known},
};
use crate::proto::{
    self as pb,
    topology_spread_constraint::{Policy, WhenUnsatisfiable},
};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopologySpread {
    pub key: Name,
    pub max_skew: u32,
    /// `DoNotSchedule`.
    pub is_hard: bool,
    /// `None` counts no pod. So does an empty selector upstream, which is therefore `None` here.
    pub selector: Option<Selector>,
    /// Whether the pod adds to the count of the domain that it goes to.
    pub counts_owner: bool,
    pub min_domains: usize,
    pub honors_node_affinity: bool,
    pub honors_taints: bool,
}

impl TopologySpread {
    pub(super) fn parse_all(messages: &[pb::TopologySpreadConstraint], owner: Owner<'_>) -> Result<Vec<Self>, Refusal> {
        let all = each(messages, limits::POD_TERMS, |message| Self::parse(message, owner))?;
        for (index, earlier) in all.iter().enumerate() {
            let is_repeated =
                all[index + 1..].iter().any(|it| (&it.key, it.is_hard) == (&earlier.key, earlier.is_hard));
            ensure(!is_repeated, "", "a later constraint has the same topologyKey and whenUnsatisfiable")
                .within(format_args!("[{index}]"))?;
        }
        Ok(all)
    }

    /// kube-scheduler's system defaults. With an empty selector there are none.
    pub(super) fn defaults(selector: &pb::LabelSelector, owner: Owner<'_>) -> Result<Vec<Self>, Refusal> {
        let constraints = [(HOSTNAME, 3), (ZONE, 5)].map(|(key, max_skew)| pb::TopologySpreadConstraint {
            max_skew,
            topology_key: key.into(),
            when_unsatisfiable: WhenUnsatisfiable::ScheduleAnyway.into(),
            label_selector: Some(selector.clone()),
            ..Default::default()
        });
        let mut spreads = constraints.iter().map(|it| Self::parse(it, owner)).collect::<Result<Vec<_>, _>>()?;
        spreads.retain(|spread| spread.selector.is_some());
        Ok(spreads)
    }

    fn parse(message: &pb::TopologySpreadConstraint, owner: Owner<'_>) -> Result<Self, Refusal> {
        let pb::TopologySpreadConstraint {
            max_skew,
            topology_key,
            when_unsatisfiable,
            label_selector,
            min_domains,
            node_affinity_policy,
            node_taints_policy,
            match_label_keys,
        } = message;
        ensure(*max_skew >= 1, "maxSkew", "must be at least 1")?;
        ensure(!topology_key.is_empty(), "topologyKey", "is required")?;
        check_text(topology_key).within("topologyKey")?;
        let when: WhenUnsatisfiable = known(*when_unsatisfiable).within("whenUnsatisfiable")?;
        ensure(when != WhenUnsatisfiable::Unspecified, "whenUnsatisfiable", "must be DoNotSchedule or ScheduleAnyway")?;
        let is_hard = when == WhenUnsatisfiable::DoNotSchedule;
        ensure(min_domains.is_none_or(|least| least >= 1), "minDomains", "must be at least 1")?;
        ensure(min_domains.is_none() || is_hard, "minDomains", "needs whenUnsatisfiable: DoNotSchedule")?;
        let selector = owner.selector(label_selector.as_ref(), match_label_keys, &[])?;
        Ok(Self {
            key: topology_key.into(),
            max_skew: max_skew.unsigned_abs(),
            is_hard,
            counts_owner: selector.as_ref().is_some_and(|selector| selector.matches(&owner.pod.labels)),
            selector: selector.filter(|selector| !selector.0.is_empty()),
            min_domains: min_domains.unwrap_or(1) as usize,
            honors_node_affinity: known::<Policy>(*node_affinity_policy).within("nodeAffinityPolicy")?
                != Policy::Ignore,
            honors_taints: known::<Policy>(*node_taints_policy).within("nodeTaintsPolicy")? == Policy::Honor,
        })
    }

    /// Whether it counts a pod of its owner's namespace that has these labels.
    pub fn counts(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}
