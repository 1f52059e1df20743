//! The versions of what a store may hold. `docs/storage.md` lists what each one adds.

use super::Time;
use crate::proto::{self as pb, object::Kind as Stated};

/// A release refuses a store whose format is later than its own [`StoreFormat::LATEST`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoreFormat(pub i64);

impl StoreFormat {
    pub const FIRST: Self = Self(1);
    pub const SECOND: Self = Self(2);
    pub const LATEST: Self = Self::SECOND;
}

/// Whether the object states a time after [`Time::LAST`], which a release of the first format refuses to load.
pub(super) fn has_late_time(object: &pb::Object) -> bool {
    let is_late = |time: &Option<prost_types::Timestamp>| {
        Time::parse_optional(time.as_ref()).is_ok_and(|time| time > Some(Time::LAST))
    };
    let in_taints =
        |taints: &[pb::Taint]| taints.iter().any(|taint| is_late(&taint.time_added) || is_late(&taint.until));
    let in_body = match &object.kind {
        Some(Stated::ManagedCluster(cluster)) => {
            let mut conditions = cluster.status.iter().flat_map(|status| &status.conditions);
            cluster.spec.iter().any(|spec| in_taints(&spec.taints))
                || conditions.any(|condition| is_late(&condition.last_transition_time))
        }
        Some(Stated::Node(node)) => node.spec.iter().any(|spec| in_taints(&spec.taints)),
        Some(Stated::ResourceFlavor(flavor)) => flavor.spec.iter().any(|spec| in_taints(&spec.node_taints)),
        Some(Stated::AddOnPlacementScore(score)) => score.status.iter().any(|status| is_late(&status.valid_until)),
        _ => false,
    };
    in_body || object.metadata().is_some_and(|it| is_late(&it.creation_timestamp) || is_late(&it.deletion_timestamp))
}
