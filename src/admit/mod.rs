//! What happens to a pod before it is scheduled: the steps of Kubernetes' admission chain, and then Kueue's webhook.
//!
//! The steps edit the message, since that is what is stored and returned. The caller parses the result.

mod default_requests;
mod default_tolerations;
mod hidden_tolerations;
mod limit_range;
mod merge;
mod queue_gate;
mod runtime_class;

pub use self::{default_requests::fill as fill_default_requests, default_tolerations::is_api_server_default};
use crate::{
    model::{Labels, LimitRange, Name, Refusal, RuntimeClass, Settings, Within},
    proto::{self as pb, pod::Spec},
};

/// What admission reads of the fleet, for one pod.
pub struct Facts<'a> {
    pub settings: &'a Settings,
    /// The class that the pod names, if there is one of that name.
    pub runtime_class: Option<&'a RuntimeClass>,
    /// Those of the pod's namespace, by name.
    pub limit_ranges: Vec<(&'a Name, &'a LimitRange)>,
    pub namespace_labels: Labels,
    pub has_default_queue: bool,
    /// Kueue gates a pod only on creation, so one that already runs without a queue is left alone. So is the pod of a
    /// Job that Berth has, and a Job's template.
    pub may_gate: bool,
}

/// Admits a new pod, and returns warnings. Admitting a pod twice is the same as admitting it once.
///
/// An observation is left as it is: it was admitted wherever it came from.
pub fn admit(pod: &mut pb::Pod, facts: &Facts<'_>) -> Result<Vec<String>, Refusal> {
    if pod.is_observation() {
        return Ok(vec![]);
    }
    let _span = tracing::debug_span!("admit").entered();
    let is_dumped = pod.is_from_api_server();
    let spec = pod.spec.get_or_insert_default();
    default_requests::fill(spec);
    default_tolerations::add(spec, facts.settings);
    let mut warnings = Vec::new();
    if is_dumped {
        // The API server took this pod under the rules of its day, and they may have changed since.
        let mut with_class = spec.clone();
        match runtime_class::apply(&mut with_class, facts.runtime_class).within("spec") {
            Ok(()) => *spec = with_class,
            Err(Refusal { field, message, .. }) => {
                warnings.push(format!("{field}: {message}; the pod stays as its API server admitted it"))
            }
        }
    } else {
        limit_range::fill(spec, &facts.limit_ranges);
        runtime_class::apply(spec, facts.runtime_class).within("spec")?;
        limit_range::check(spec, &facts.limit_ranges).within("spec")?;
    }
    warnings.extend(admit_update(pod, facts)?);
    Ok(warnings)
}

/// Admits the pod that a controller would make from a template. That pod is new even if it names its node.
pub fn admit_template(pod: &mut pb::Pod, facts: &Facts<'_>) -> Result<Vec<String>, Refusal> {
    let node_name = std::mem::take(&mut pod.spec.get_or_insert_default().node_name);
    let warnings = admit(pod, facts)?;
    pod.spec.get_or_insert_default().node_name = node_name;
    Ok(warnings)
}

/// The steps that run again when a stored pod is sent with the same spec: its labels may have changed its queue.
pub fn admit_update(pod: &mut pb::Pod, facts: &Facts<'_>) -> Result<Vec<String>, Refusal> {
    let spec = pod.spec.get_or_insert_default();
    let mut warnings = queue_gate::apply(pod.metadata.get_or_insert_default(), spec, facts).within("metadata")?;
    warnings.extend(hidden_tolerations::find(spec).within("spec")?);
    Ok(warnings)
}

/// The steps that read a pod's resources, for a placed pod that is resized.
pub fn admit_resources(spec: &mut Spec, facts: &Facts<'_>) -> Result<(), Refusal> {
    default_requests::fill(spec);
    limit_range::fill(spec, &facts.limit_ranges);
    limit_range::check(spec, &facts.limit_ranges).within("spec")
}

/// The steps that add tolerations, for a placed pod whose own tolerations were edited.
pub fn admit_tolerations(spec: &mut Spec, facts: &Facts<'_>) -> Result<(), Refusal> {
    default_tolerations::add(spec, facts.settings);
    runtime_class::add_tolerations(spec, facts.runtime_class).within("spec")
}
