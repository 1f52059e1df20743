//! A container's limit stands in for a missing request.

use crate::proto::pod::Spec;

pub fn fill(spec: &mut Spec) {
    let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
    for resources in containers.filter_map(|container| container.resources.as_mut()) {
        for (name, limit) in &resources.limits {
            resources.requests.entry(name.clone()).or_insert_with(|| limit.clone());
        }
    }
}
