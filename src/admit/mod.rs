//! What happens to a pod before it is scheduled: the steps of Kubernetes' admission chain, and then Kueue's webhook.
//!
//! The steps edit the message, since that is what is stored and returned. The caller parses the result.

mod default_requests;
mod default_tolerations;
mod hidden_tolerations;
mod merge;
mod queue_gate;
mod runtime_class;

use crate::{
    model::{Labels, Refusal, RuntimeClass, Settings, Within},
    proto as pb,
};

/// What admission reads of the fleet, for one pod.
pub struct Facts<'a> {
    pub settings: &'a Settings,
    /// The class that the pod names, if there is one of that name.
    pub runtime_class: Option<&'a RuntimeClass>,
    pub namespace_labels: Labels,
    pub has_default_queue: bool,
    /// Kueue gates a pod only on creation, so one that already runs without a queue is left alone.
    pub may_gate: bool,
}

/// Returns warnings. Admitting a pod twice is the same as admitting it once.
pub fn admit(pod: &mut pb::Pod, facts: &Facts<'_>) -> Result<Vec<String>, Refusal> {
    let _span = tracing::debug_span!("admit").entered();
    let (metadata, spec) = (pod.metadata.get_or_insert_default(), pod.spec.get_or_insert_default());
    default_requests::fill(spec);
    default_tolerations::add(spec, facts.settings);
    runtime_class::apply(spec, facts.runtime_class).within("spec")?;
    let mut warnings = queue_gate::apply(metadata, spec, facts).within("metadata")?;
    warnings.extend(hidden_tolerations::find(spec).within("spec")?);
    Ok(warnings)
}
