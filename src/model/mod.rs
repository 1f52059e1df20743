//! Validated values. Each is parsed from its message once, so no rule meets a value that it must check.
//!
//! Stored objects are parsed again when they are loaded. A new refusal therefore belongs in `api`: here it would stop
//! an old store from opening.

mod affinity;
mod cluster_set;
mod decision;
mod grouping;
mod key;
mod kind;
mod labels;
mod limit_range;
pub mod limits;
mod metadata;
mod moves;
mod object;
mod placement;
mod pod;
mod predicate;
mod prioritizer;
mod queue;
mod refusal;
mod requests;
mod resources;
mod runtime_class;
mod selector;
mod selector_text;
mod settings;
mod spread;
mod store_format;
mod syntax;
mod taint;
mod target;
mod time;
mod toleration;

pub use affinity::{NodeSelectorTerm, Preference};
pub use cluster_set::{AddOnScores, ClusterSet};
pub use decision::Decision;
pub use grouping::Grouping;
pub use key::{DEFAULT_NAMESPACE, ObjectKey, TargetKind, WorkloadKey};
pub use kind::{BERTH_GROUP, Kind};
pub use labels::{Labels, Lookup};
pub use limit_range::{LimitRange, LimitRangeItem};
pub use moves::{Affinity, ClusterPreference, Division, Failover, Replicas, Stability};
pub use object::{Body, Object};
pub use placement::Placement;
pub use pod::{Pod, PodRequirements, built_in_priority, kueue};
pub use predicate::Predicate;
pub use prioritizer::{Prioritizer, ScoredResource};
pub use queue::{ClusterQueue, Flavor, FlavorQuota, LocalQueue, ResourceGroup, StopPolicy};
pub use refusal::{Class, Refusal, Within};
pub use requests::{Container, Containers, Requests};
pub use resources::{Amount, CPU, MEMORY, PODS, Resources};
pub use runtime_class::RuntimeClass;
pub use selector::{Requirement, Selector, Test};
pub use settings::{Guard, Settings};
pub use spread::Spread;
pub use store_format::StoreFormat;
pub use syntax::{check_key, check_namespace, check_subdomain, check_text};
pub use taint::{Effect, Severity, Source, Taint, parse_taint_text};
pub use target::Target;
pub use time::{Revision, Time};
pub use toleration::Toleration;

use crate::quantity;
pub(crate) use crate::{cel, quantity::Quantity};

/// A short string that is cheap to clone.
pub type Name = smol_str::SmolStr;
