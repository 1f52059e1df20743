//! A workload that wants clusters.

use bytes::Bytes;
use prost::Message;

use super::{
    Affinity, ClusterPreference, Failover, Grouping, Kind, Labels, Name, Predicate, Prioritizer, Refusal, Replicas,
    Settings, Spread, Stability, TargetKind, Toleration, Within, check_subdomain, limits, metadata,
    refusal::{each, known},
};
use crate::proto as pb;

#[derive(Debug)]
pub struct Placement {
    pub labels: Labels,
    /// Equal for placements with equal specs. It begins with the [criteria](Self::criteria).
    pub encoded_spec: Bytes,
    criteria_bytes: usize,
    /// Empty means all that the namespace is bound to.
    pub cluster_sets: Vec<Name>,
    /// `None` means every feasible cluster.
    pub count: Option<usize>,
    pub predicates: Vec<Predicate>,
    /// With their weights, none of which is zero.
    pub prioritizers: Vec<(Prioritizer, i32)>,
    pub spreads: Vec<Spread>,
    pub tolerations: Vec<Toleration>,
    pub grouping: Grouping,
    pub failover: Failover,
    pub stability: Stability,
    pub replicas: Option<Replicas>,
    pub affinities: Vec<Affinity>,
    pub preferences: Vec<ClusterPreference>,
    pub options: Option<pb::placement::Options>,
}

impl Placement {
    pub fn parse(message: &pb::Placement) -> Result<Self, Refusal> {
        let pb::Placement { metadata, spec, options } = message;
        metadata::check(Kind::Placement, metadata.as_ref())?;
        let labels = metadata::labels(metadata.as_ref());
        let placement = Self::of_spec(labels, spec.as_ref().unwrap_or(&Default::default())).within("spec")?;
        Ok(Self { options: *options, ..placement })
    }

    pub fn is_disabled(&self) -> bool {
        self.options.is_some_and(|options| options.scheduling_disabled)
    }

    /// Whether it takes each cluster or not whatever the others are, so that a change to one bears on no other.
    pub fn takes_each_feasible_cluster(&self) -> bool {
        self.count.is_none()
            && self.spreads.is_empty()
            && !self.failover.hold_when_no_replacement
            && self.affinities.is_empty()
    }

    /// Whether it keeps each cluster for as long as that is feasible. Replicas always move as little as they can.
    pub fn is_sticky(&self, settings: &Settings) -> bool {
        let stability = if self.stability == Stability::Unspecified { settings.stability } else { self.stability };
        stability == Stability::Sticky || self.replicas.is_some()
    }

    /// Whether it states anything that the first release would ignore.
    pub(super) fn has_say_in_moves(&self) -> bool {
        let Failover { hold_when_no_replacement: _, failback, handover, needs_approval } = &self.failover;
        failback.or(*handover).is_some()
            || *needs_approval
            || self.stability != Stability::Unspecified
            || self.replicas.is_some()
            || !self.affinities.is_empty()
            || !self.preferences.is_empty()
    }

    /// Whether scores can make any difference to it.
    pub fn ranks_clusters(&self) -> bool {
        self.count.is_some() || !self.spreads.is_empty()
    }

    /// The encoded spec without the tolerations and the number of clusters, which are what similar placements most often
    /// differ in. Those with equal criteria read the same fields of a cluster, and filter it alike but for its taints.
    pub fn criteria(&self) -> &[u8] {
        &self.encoded_spec[..self.criteria_bytes]
    }

    pub fn uses_cel(&self) -> bool {
        self.predicates.iter().any(|predicate| !predicate.programs.is_empty())
    }

    fn of_spec(labels: Labels, spec: &pb::placement::Spec) -> Result<Self, Refusal> {
        let pb::placement::Spec {
            cluster_sets,
            number_of_clusters,
            predicates,
            prioritizer_policy,
            spread_policy,
            tolerations,
            decision_strategy,
            failover,
            stability,
            replicas,
            affinity,
            preferences,
        } = spec;
        check_cel_count(predicates).within("predicates")?;
        let count = number_of_clusters.map(usize::try_from).transpose();
        let set_name = |name: &String| check_subdomain(name).map(|()| Name::from(name));
        let predicate = |predicate: &pb::ClusterPredicate| {
            Predicate::parse(predicate.required_cluster_selector.as_ref()).within("requiredClusterSelector")
        };
        let constraints = spread_policy.as_ref().map_or(&[][..], |policy| &policy.spread_constraints);
        let strategy = decision_strategy.as_ref().and_then(|strategy| strategy.group_strategy.as_ref());
        let (encoded_spec, criteria_bytes) = encode(spec);
        Ok(Self {
            labels,
            encoded_spec,
            criteria_bytes,
            cluster_sets: each(cluster_sets, limits::VALUES, set_name).within("clusterSets")?,
            count: count.map_err(|_| Refusal::invalid("must not be negative").within("numberOfClusters"))?,
            predicates: each(predicates, limits::TERMS, predicate).within("predicates")?,
            prioritizers: Prioritizer::parse_policy(prioritizer_policy.as_ref()).within("prioritizerPolicy")?,
            spreads: each(constraints, limits::SPREAD_CONSTRAINTS, Spread::parse)
                .within("spreadPolicy.spreadConstraints")?,
            tolerations: Toleration::parse_all(tolerations, TargetKind::Cluster).within("tolerations")?,
            grouping: Grouping::parse(strategy).within("decisionStrategy.groupStrategy")?,
            failover: Failover::parse(&failover.unwrap_or_default()).within("failover")?,
            stability: known(*stability).within("stability")?,
            replicas: replicas.as_ref().map(Replicas::parse).transpose().within("replicas")?,
            affinities: each(affinity, limits::AFFINITIES, Affinity::parse).within("affinity")?,
            preferences: each(preferences, limits::TERMS, ClusterPreference::parse).within("preferences")?,
            options: None,
        })
    }
}

/// Also gives the length of the criteria. They say whether there is a count, since a placement with none ranks nothing.
fn encode(spec: &pb::placement::Spec) -> (Bytes, usize) {
    let mut criteria = spec.clone();
    let (number_of_clusters, tolerations) = (criteria.number_of_clusters, std::mem::take(&mut criteria.tolerations));
    criteria.number_of_clusters = number_of_clusters.map(|_| 0);
    let rest = pb::placement::Spec { number_of_clusters, tolerations, ..Default::default() };
    let criteria = criteria.encode_to_vec();
    ([criteria.as_slice(), &rest.encode_to_vec()].concat().into(), criteria.len())
}

fn check_cel_count(predicates: &[pb::ClusterPredicate]) -> Result<(), Refusal> {
    let selectors = predicates.iter().filter_map(|p| p.required_cluster_selector.as_ref()?.cel_selector.as_ref());
    if selectors.map(|selector| selector.cel_expressions.len()).sum::<usize>() > limits::CEL_EXPRESSIONS {
        return Err(Refusal::too_large(format!("may hold at most {} CEL expressions in all", limits::CEL_EXPRESSIONS)));
    }
    Ok(())
}
