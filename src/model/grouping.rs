//! How a placement's decision is cut into groups.
//!
//! Each named group of the spec takes the chosen clusters that it selects, and the rest form a last group with no name.
//! Groups are then cut to size. A cluster is stored with the index of its uncut group, so that one cluster's leaving
//! changes one row.

use prost_types::value::Kind as Value;

use super::{
    Name, Predicate, Refusal, Target, Within, limits,
    refusal::{each, ensure},
    syntax::check_value,
};
use crate::proto::decision_strategy::{DecisionGroup, GroupStrategy};

#[derive(Debug, Default)]
pub struct Grouping {
    groups: Vec<(Name, Predicate)>,
    size: Size,
}

#[derive(Debug, Default)]
enum Size {
    #[default]
    Unlimited,
    Clusters(u32),
    Percent(f64),
}

impl Grouping {
    pub(super) fn parse(message: Option<&GroupStrategy>) -> Result<Self, Refusal> {
        let Some(GroupStrategy { decision_groups, clusters_per_decision_group }) = message else {
            return Ok(Self::default());
        };
        let group = |DecisionGroup { group_name, group_cluster_selector }: &DecisionGroup| {
            check_value(group_name).within("groupName")?;
            let selector = Predicate::parse(group_cluster_selector.as_ref()).within("groupClusterSelector")?;
            ensure(selector.programs.is_empty(), "groupClusterSelector.celSelector", "only a predicate can have one")?;
            Ok((group_name.into(), selector))
        };
        let size = clusters_per_decision_group.as_ref().and_then(|value| value.kind.as_ref());
        let unreadable = || Refusal::invalid("must be a whole number, or a percentage such as \"25%\"");
        Ok(Self {
            groups: each(decision_groups, limits::TERMS, group).within("decisionGroups")?,
            size: Size::parse(size).ok_or_else(unreadable).within("clustersPerDecisionGroup")?,
        })
    }

    pub fn names(&self) -> Vec<String> {
        self.groups.iter().map(|(name, _)| name.to_string()).collect()
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Predicate> {
        self.groups.iter().map(|(_, selector)| selector)
    }

    pub fn group_index_of(&self, cluster: &Target) -> u32 {
        let takes =
            |selector: &Predicate| selector.labels.matches(&cluster.labels) && selector.claims.matches(&cluster.claims);
        self.groups.iter().take_while(|(_, selector)| !takes(selector)).count() as u32
    }

    /// The most clusters in a group, or 0 for no limit.
    pub fn size(&self, chosen: usize) -> u32 {
        match self.size {
            Size::Unlimited => 0,
            Size::Clusters(count) => count,
            // In OCM's order of operations, by which 7% of 100 is 8.
            Size::Percent(percent) => (percent / 100.0 * chosen as f64).ceil() as u32,
        }
    }
}

impl Size {
    fn parse(value: Option<&Value>) -> Option<Self> {
        match value {
            None | Some(Value::NullValue(_)) => Some(Self::Unlimited),
            Some(Value::NumberValue(count)) => (count.fract() == 0.0).then_some(Self::Clusters(*count as u32)),
            Some(Value::StringValue(text)) if text.is_empty() => Some(Self::Unlimited),
            Some(Value::StringValue(text)) => {
                text.strip_suffix('%')?.parse().ok().filter(|percent: &f64| percent.is_finite()).map(Self::Percent)
            }
            Some(Value::BoolValue(_) | Value::StructValue(_) | Value::ListValue(_)) => None,
        }
    }
}
