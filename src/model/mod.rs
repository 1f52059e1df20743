//! Validated values. Each is parsed from its message once, so no rule meets a value that it must check.
//!
//! Stored objects are parsed again when they are loaded. A new refusal therefore belongs in `api`: here it would stop
//! an old store from opening.

mod affinity;
mod assignments;
mod budget;
mod cluster_set;
mod decision;
mod gang;
mod grouping;
mod host_port;
mod job;
mod key;
mod kind;
pub mod kueue;
mod labels;
mod limit_range;
pub mod limits;
mod metadata;
mod moves;
mod object;
mod placement;
mod pod;
mod pod_affinity;
mod pod_requirements;
mod predicate;
mod prioritizer;
mod priority;
mod queue;
mod refusal;
mod requests;
mod resources;
mod runtime_class;
mod saved_decision;
mod selector;
mod selector_text;
mod settings;
mod sharing;
mod spread;
mod store_format;
mod syntax;
mod taint;
mod target;
mod time;
mod toleration;
mod topology_spread;
mod volume;

pub use affinity::{NodeSelectorTerm, Preference};
pub use assignments::Assignments;
pub use budget::DisruptionBudget;
pub use cluster_set::{AddOnScores, ClusterSet};
pub use decision::Decision;
pub use gang::{PodGroup, TopologyRequest};
pub use grouping::Grouping;
pub use host_port::HostPort;
pub use key::{DEFAULT_NAMESPACE, ObjectKey, TargetKind, WorkloadKey};
pub use kind::{BERTH_GROUP, Kind};
pub use labels::{Labels, Lookup};
pub use limit_range::{LimitRange, LimitRangeItem};
pub use moves::{Affinity, ClusterPreference, Division, Failover, Replicas, Stability};
#[cfg(feature = "bridge")]
pub use object::PLACEMENT_LABEL;
pub use object::{Body, Object};
pub use placement::Placement;
pub use pod::Pod;
pub use pod_affinity::{PodLabels, PodTerm};
pub use pod_requirements::{PodPreferences, PodRequirements};
pub use predicate::Predicate;
pub use prioritizer::{Prioritizer, ScoredResource};
pub use priority::{Priority, PriorityClass, built_in_priority};
pub use queue::{ClusterQueue, Cohort, Flavor, FlavorQuota, LocalQueue, Quota, ResourceGroup, StopPolicy};
pub use refusal::{Class, Refusal, Within};
pub use requests::{Container, Containers, Requests};
pub use resources::{Amount, CPU, MEMORY, PODS, Resources};
pub use runtime_class::RuntimeClass;
pub use saved_decision::SavedDecision;
pub use selector::{Requirement, Selector, Test};
pub use settings::{Guard, Scoring, Settings};
pub use sharing::{Fungibility, QueuePreemption};
pub use spread::Spread;
pub use store_format::StoreFormat;
pub use syntax::{check_key, check_namespace, check_subdomain, check_text};
pub use taint::{Effect, Severity, Source, Taint, parse_taint_text};
pub use target::Target;
pub use time::{Revision, Time};
pub use toleration::Toleration;
pub use topology_spread::{HOSTNAME, TopologySpread};
#[cfg(feature = "bridge")]
pub use volume::{BIND_COMPLETED, SELECTED_NODE};
pub use volume::{Claim, Reach, StorageClass};

use crate::quantity;
pub(crate) use crate::{cel, quantity::Quantity};

/// A short string that is cheap to clone.
pub type Name = smol_str::SmolStr;
