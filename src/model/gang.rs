//! What Kueue's labels and annotations say of the pods that a pod is admitted with, and of how near they must be.

use super::{Name, Refusal, Within, check_key, check_subdomain, kueue, limits, refusal::ensure};
use crate::proto as pb;

/// A pod's part in a pod group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PodGroup {
    pub name: Name,
    pub total: u32,
    /// Names its pod set, and so orders it among the others.
    pub role: Name,
    /// It keeps its quota even when it succeeds.
    pub is_serving: bool,
    /// If not, the group ends when all its pods have ended, even if some failed.
    pub is_retriable: bool,
}

/// Each names a level of a Topology by its node label.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TopologyRequest {
    Required(Name),
    Preferred(Name),
    Unconstrained,
}

impl PodGroup {
    pub fn parse(metadata: &pb::ObjectMeta) -> Result<Option<Self>, Refusal> {
        let annotation = |key| metadata.annotations.get(key).map(String::as_str);
        let name = annotation(kueue::GROUP_NAME).or(metadata.labels.get(kueue::GROUP_NAME).map(String::as_str));
        let total = annotation(kueue::GROUP_TOTAL);
        if name.is_none() && total.is_none() {
            return Ok(None);
        }
        let name = name.unwrap_or_default();
        check_subdomain(name).within(format_args!("labels[{}]", kueue::GROUP_NAME))?;
        let total = total.and_then(|text| text.parse().ok()).filter(|total| (1..=limits::GROUP_PODS).contains(total));
        let total = total.ok_or_else(|| {
            Refusal::invalid(format!("must be the number of pods in the group, from 1 to {}", limits::GROUP_PODS))
                .within(format_args!("annotations[{}]", kueue::GROUP_TOTAL))
        })?;
        Ok(Some(Self {
            name: name.into(),
            total,
            role: annotation(kueue::ROLE_HASH).unwrap_or_default().into(),
            is_serving: annotation(kueue::GROUP_SERVING) == Some("true"),
            is_retriable: annotation(kueue::RETRIABLE_IN_GROUP) != Some("false"),
        }))
    }
}

impl TopologyRequest {
    pub fn parse(metadata: &pb::ObjectMeta) -> Result<Option<Self>, Refusal> {
        let mut request = None;
        for key in [kueue::REQUIRED_TOPOLOGY, kueue::PREFERRED_TOPOLOGY, kueue::UNCONSTRAINED_TOPOLOGY] {
            let Some(value) = metadata.annotations.get(key) else { continue };
            let level = || check_key(value).map(|()| Name::from(value));
            let stated = match (key, value.as_str()) {
                (kueue::REQUIRED_TOPOLOGY, _) => level().map(Self::Required),
                (kueue::PREFERRED_TOPOLOGY, _) => level().map(Self::Preferred),
                (_, "true") => Ok(Self::Unconstrained),
                (_, "false") => continue,
                _ => Err(Refusal::invalid("must be \"true\" or \"false\"")),
            };
            let is_alone = ensure(request.is_none(), "", "a pod may have only one of the topology annotations");
            request = Some(is_alone.and(stated).within(format_args!("annotations[{key}]"))?);
        }
        Ok(request)
    }

    pub fn level(&self) -> Option<&Name> {
        match self {
            Self::Required(level) | Self::Preferred(level) => Some(level),
            Self::Unconstrained => None,
        }
    }
}
