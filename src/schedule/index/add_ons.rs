//! The AddOnPlacementScores, by the cluster that they are about.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{
    model::{AddOnScores, Name},
    proto::add_on_placement_score::Score,
};

/// Keyed by cluster, then by the object's name.
#[derive(Clone, Default)]
pub struct AddOns(OrdMap<(Name, Name), Arc<AddOnScores>>);

impl AddOns {
    pub fn set(&mut self, cluster: &Name, resource: &Name, scores: Option<Arc<AddOnScores>>) {
        let key = (cluster.clone(), resource.clone());
        match scores {
            Some(scores) => self.0.insert(key, scores),
            None => self.0.remove(&key),
        };
    }

    /// 0 if it is missing or has expired.
    pub fn value(&self, cluster: &Name, resource: &Name, score: &str) -> i32 {
        self.0.get(&(cluster.clone(), resource.clone())).map_or(0, |scores| scores.value(score))
    }

    /// For CEL, which sees expired scores too.
    pub fn of_cluster(&self, cluster: &Name) -> Vec<(&str, &[Score])> {
        let own = self.0.range((cluster.clone(), Name::default())..).take_while(|((other, _), _)| other == cluster);
        own.map(|((_, resource), scores)| (resource.as_str(), scores.scores.as_slice())).collect()
    }
}
