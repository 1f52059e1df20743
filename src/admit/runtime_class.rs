//! Kubernetes' RuntimeClass step: overhead, node selector and tolerations.

use super::merge::merge;
use crate::{
    model::{Refusal, Resources, RuntimeClass, TargetKind, Toleration, Within, check_subdomain},
    proto::pod::Spec,
};

pub fn apply(spec: &mut Spec, class: Option<&RuntimeClass>) -> Result<(), Refusal> {
    let name = &spec.runtime_class_name;
    if class.is_none() && !name.is_empty() {
        check_subdomain(name).within("runtimeClassName")?;
        let refusal = Refusal::forbidden(format!("there is no RuntimeClass named {name}"));
        return Err(refusal.for_absence().within("runtimeClassName"));
    }
    set_overhead(spec, class.and_then(|class| class.overhead.as_ref())).within("overhead")?;
    let Some(scheduling) = class.and_then(|class| class.scheduling.as_ref()) else { return Ok(()) };

    for (key, value) in scheduling.node_selector.iter() {
        let own = spec.node_selector.entry(key.to_string()).or_insert_with(|| value.to_string());
        if own != value.as_str() {
            let refusal = Refusal::forbidden(format!("conflicts with the runtime class, which selects {key}={value}"));
            return Err(refusal.within(format_args!("nodeSelector[{key}]")));
        }
    }
    add_tolerations(spec, class)
}

pub fn add_tolerations(spec: &mut Spec, class: Option<&RuntimeClass>) -> Result<(), Refusal> {
    let Some(scheduling) = class.and_then(|class| class.scheduling.as_ref()) else { return Ok(()) };
    let mut all = Toleration::parse_all(&spec.tolerations, TargetKind::Node).within("tolerations")?;
    all.extend_from_slice(&scheduling.tolerations);
    spec.tolerations = merge(&all).into_iter().map(Toleration::to_message).collect();
    Ok(())
}

fn set_overhead(spec: &mut Spec, fixed: Option<&Resources>) -> Result<(), Refusal> {
    let stated = Resources::parse_requested(&spec.overhead)?;
    match fixed {
        None if stated.is_empty() => Ok(()),
        None => Err(Refusal::forbidden("only a runtime class that has an overhead can set it")),
        Some(fixed) if stated.is_empty() || stated == *fixed => {
            spec.overhead = fixed.to_map();
            Ok(())
        }
        Some(_) => Err(Refusal::forbidden("differs from the overhead of the runtime class")),
    }
}
