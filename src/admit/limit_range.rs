//! Kubernetes' LimitRanger step: a namespace's default requests and limits, and its bounds on them.

use crate::{
    model::{Container, Containers, LimitRange, LimitRangeItem, Name, Quantity, Refusal, Resources},
    proto::pod::Spec,
};

/// Where two ranges have a default for one resource, the first counts.
pub fn fill(spec: &mut Spec, ranges: &[(&Name, &LimitRange)]) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        for (_, LimitRange { container: defaults, .. }) in ranges {
            for (name, limit) in defaults.default_limit.iter() {
                let limits = &mut container.resources.get_or_insert_default().limits;
                limits.entry(name.to_string()).or_insert_with(|| limit.to_string());
            }
            for (name, request) in defaults.default_request.iter() {
                let requests = &mut container.resources.get_or_insert_default().requests;
                requests.entry(name.to_string()).or_insert_with(|| request.to_string());
            }
        }
    }
}

pub fn check(spec: &Spec, ranges: &[(&Name, &LimitRange)]) -> Result<(), Refusal> {
    if ranges.is_empty() {
        return Ok(());
    }
    let all = Containers::parse(spec)?;
    for (name, range) in ranges {
        let forbid =
            |whose: &str, breach: String| Refusal::forbidden(format!("LimitRange {name} gives {whose} {breach}"));
        for (list, containers) in [("containers", &all.containers), ("initContainers", &all.init_containers)] {
            for (index, container) in containers.iter().enumerate() {
                if let Some(breach) = first_breach(&range.container, |resource| Usage::of(container, resource)) {
                    return Err(forbid("a container", breach).within(format_args!("{list}[{index}].resources")));
                }
            }
        }
        if let Some(breach) = first_breach(&range.pod, |resource| Usage::total(&all, resource)) {
            return Err(forbid("a pod", breach).within("containers"));
        }
    }
    Ok(())
}

/// The request and the limit of one resource, in thousandths.
struct Usage {
    request: Option<i128>,
    limit: Option<i128>,
}

impl Usage {
    fn of(container: &Container, resource: &str) -> Self {
        let millis = |resources: &Resources| resources.get(resource).map(Quantity::millis);
        Self { request: millis(&container.requests), limit: millis(&container.limits) }
    }

    /// Overhead is left out, as upstream leaves it out.
    fn total(all: &Containers, resource: &str) -> Self {
        let total = |part: fn(Self) -> Option<i128>| {
            let millis = |container: &Container| part(Self::of(container, resource));
            let is_stated = all.iter().any(|container| millis(container).is_some());
            is_stated.then(|| all.peak(|container| millis(container).unwrap_or(0)))
        };
        Self { request: total(|usage| usage.request), limit: total(|usage| usage.limit) }
    }
}

/// Completes the sentence "LimitRange NAME gives a container …".
fn first_breach(bounds: &LimitRangeItem, usage_of: impl Fn(&str) -> Usage) -> Option<String> {
    let below_min = |(resource, min): &(Name, Quantity)| {
        let Usage { request, limit } = usage_of(resource);
        let is_below = |millis| millis < min.millis();
        let fault = match request {
            None => "it has no request",
            Some(request) if is_below(request) => "its request is lower",
            Some(_) if limit.is_some_and(is_below) => "its limit is lower",
            Some(_) => return None,
        };
        Some(format!("at least {min} {resource}, and {fault}"))
    };
    let above_max = |(resource, max): &(Name, Quantity)| {
        let Usage { request, limit } = usage_of(resource);
        let is_above = |millis| millis > max.millis();
        let fault = match limit {
            None => "it has no limit",
            Some(limit) if is_above(limit) => "its limit is higher",
            Some(_) if request.is_some_and(is_above) => "its request is higher",
            Some(_) => return None,
        };
        Some(format!("at most {max} {resource}, and {fault}"))
    };
    let above_ratio = |(resource, ratio): &(Name, Quantity)| {
        let Usage { request, limit } = usage_of(resource);
        let fault = match (request.unwrap_or(0), limit.unwrap_or(0)) {
            (0, _) => "it has no request",
            (_, 0) => "it has no limit",
            (request, limit) if limit as f64 / request as f64 * 1000.0 > ratio.millis() as f64 => "its limit is higher",
            _ => return None,
        };
        Some(format!("a {resource} limit of at most {ratio} times its request, and {fault}"))
    };
    (bounds.min.iter().find_map(below_min))
        .or_else(|| bounds.max.iter().find_map(above_max))
        .or_else(|| bounds.max_ratio.iter().find_map(above_ratio))
}
