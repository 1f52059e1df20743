//! Cluster sets, and the scores that add-ons report for a cluster.

use super::{
    Refusal, Requirement, Selector, Target, Test, Time, Within, check_text, limits,
    refusal::{each, ensure, known},
};
use crate::proto::{self as pb, add_on_placement_score::Score, managed_cluster_set::cluster_selector::SelectorType};

const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";

/// The clusters that match any of the selectors.
#[derive(Debug, Clone, PartialEq)]
pub struct ClusterSet(pub Vec<Selector>);

impl ClusterSet {
    pub(super) fn parse(name: &str, message: &pb::ManagedClusterSet) -> Result<Self, Refusal> {
        let selector = message.spec.as_ref().and_then(|spec| spec.cluster_selector.clone()).unwrap_or_default();
        let pb::managed_cluster_set::ClusterSelector { selector_type, label_selector } = selector;
        let labels = Selector::parse_optional(label_selector.as_ref()).within("labelSelector")?;
        match known(selector_type).within("selectorType")? {
            SelectorType::LabelSelector => Ok(Self(labels.into_iter().collect())),
            SelectorType::Unspecified | SelectorType::ExclusiveClusterSetLabel => {
                let ignored = labels.is_some_and(|labels| !labels.0.is_empty());
                ensure(!ignored, "selectorType", "must be LabelSelector for the labelSelector to count")?;
                Ok(Self(vec![Selector(vec![Requirement::equals(SET_LABEL, name)])]))
            }
        }
    }

    /// The built-in set `default`. OCM's hub labels the clusters that are in no set; Berth counts them in unlabelled.
    pub fn unclaimed() -> Self {
        let unlabelled = Requirement { key: SET_LABEL.into(), test: Test::DoesNotExist };
        Self(vec![Selector(vec![Requirement::equals(SET_LABEL, "default")]), Selector(vec![unlabelled])])
    }

    pub fn everything() -> Self {
        Self(vec![Selector::default()])
    }

    pub fn holds(&self, cluster: &Target) -> bool {
        self.0.iter().any(|selector| selector.matches(&cluster.labels))
    }
}

#[derive(Debug, PartialEq)]
pub struct AddOnScores {
    pub scores: Vec<Score>,
    pub valid_until: Option<Time>,
    /// Stored rather than read off the clock, so that expiring is an event like any other.
    pub expired: bool,
}

impl AddOnScores {
    pub(super) fn parse(status: Option<&pb::add_on_placement_score::Status>) -> Result<Self, Refusal> {
        let pb::add_on_placement_score::Status { scores, valid_until, expired } = status.cloned().unwrap_or_default();
        each(&scores, limits::RESOURCES, |Score { name, value }| {
            check_text(name).within("name")?;
            ensure((-100..=100).contains(value), "value", "must be from -100 to 100")
        })
        .within("scores")?;
        Ok(Self { scores, valid_until: Time::parse_optional(valid_until.as_ref()).within("validUntil")?, expired })
    }

    /// The first moment at which the scores no longer count, if that is still to be acted on.
    pub fn expires_at(&self) -> Option<Time> {
        self.valid_until.filter(|_| !self.expired).map(|last| Time::from_micros(last.micros() + 1))
    }

    pub fn value(&self, name: &str) -> i32 {
        self.scores.iter().find(|score| score.name == name && !self.expired).map_or(0, |score| score.value)
    }
}
