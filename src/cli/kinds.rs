//! What people call the kinds: kubectl's singulars, plurals and short names.

use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind};
use crate::text::nearest;

/// Takes any case, and ignores an API group, as in `placements.cluster.open-cluster-management.io`.
pub fn parse(text: &str) -> Result<Kind, Refusal> {
    let word = text.split('.').next().unwrap_or(text).to_ascii_lowercase();
    let called = |name: &&str| {
        let plural = match name.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None => format!("{name}{}", if name.ends_with('s') { "es" } else { "s" }),
        };
        word == *name || word == plural
    };
    Kind::ALL.into_iter().find(|kind| kind.info().names.iter().any(called)).ok_or_else(|| {
        let hint = match nearest(&word, Kind::ALL.iter().flat_map(|kind| kind.info().names).copied()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("the kinds are {}", Kind::ALL.map(name).join(", ")),
        };
        Refusal::invalid(format!("{text:?} is not a kind; {hint}"))
    })
}

/// Reads `KIND[,KIND...] [NAME...]`, or any number of `KIND/NAME`. A kind with no names stands for all of it.
pub fn parse_with_names(first: &str, rest: &[String]) -> Result<Vec<(Kind, Vec<String>)>, Refusal> {
    if !first.contains('/') && !rest.iter().any(|word| word.contains('/')) {
        return first.split(',').map(|kind| Ok((parse(kind)?, rest.to_vec()))).collect();
    }
    let mut all = Vec::<(Kind, Vec<String>)>::new();
    for word in [first].into_iter().chain(rest.iter().map(String::as_str)) {
        let (kind, name) =
            word.split_once('/').ok_or_else(|| Refusal::invalid("give KIND NAME..., or KIND/NAME for each"))?;
        let kind = parse(kind)?;
        match all.iter_mut().find(|(earlier, _)| *earlier == kind) {
            Some((_, names)) => names.push(name.to_owned()),
            None => all.push((kind, vec![name.to_owned()])),
        }
    }
    Ok(all)
}

/// The same, for one kind.
pub fn parse_one_kind(first: &str, rest: &[String]) -> Result<(Kind, Vec<String>), Refusal> {
    <[_; 1]>::try_from(parse_with_names(first, rest)?).map(|[only]| only).map_err(|_| Refusal::invalid("give one kind"))
}

/// The same, for clusters or nodes.
pub fn parse_targets(first: &str, rest: &[String]) -> Result<(Kind, Vec<String>), Refusal> {
    let kind = parse_target(first.split('/').next().unwrap_or(first))?;
    Ok((kind, parse_one_kind(first, rest)?.1))
}

/// Reads `NAME`, or `KIND/NAME` as Berth prints it.
pub fn parse_workload(text: &str) -> Result<String, Refusal> {
    match text.split_once('/').map(|(kind, name)| (parse(kind), name)) {
        None => Ok(text.to_owned()),
        Some((Ok(Kind::Placement | Kind::Pod | Kind::Job | Kind::PlacementDecision), name)) => Ok(name.to_owned()),
        Some(_) => Err(Refusal::invalid(format!("{text:?} is not NAME or KIND/NAME; a namespace goes in -n"))),
    }
}

/// A cluster or a node.
pub fn parse_target(text: &str) -> Result<Kind, Refusal> {
    let kind = parse(text).ok().filter(|kind| matches!(kind, Kind::ManagedCluster | Kind::Node));
    kind.ok_or_else(|| Refusal::invalid(format!("the kind must be cluster or node, not {text:?}")))
}

pub fn name(kind: Kind) -> &'static str {
    kind.info().names[0]
}

/// What a workload of this kind is placed on.
pub fn target_name(workload: Kind) -> &'static str {
    name(if workload.runs_on_nodes() { Kind::Node } else { Kind::ManagedCluster })
}

pub fn reference(kind: Kind, namespace: &str, name: &str) -> pb::ObjectRef {
    let namespace = if kind.is_namespaced() { namespace } else { "" };
    pb::ObjectRef { kind: kind.into(), namespace: namespace.to_owned(), name: name.to_owned() }
}

/// `namespace` is for an object that states none.
pub fn reference_to(object: &pb::Object, namespace: &str) -> pb::ObjectRef {
    let (stated, name) = object.metadata().map_or(("", ""), |metadata| (&metadata.namespace, &metadata.name));
    reference(object.kind(), if stated.is_empty() { namespace } else { stated }, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_goes_by_its_own_name_and_by_the_printed_one() {
        for kind in Kind::ALL {
            assert_eq!(parse(&kind.to_string()).ok(), Some(kind));
            assert_eq!(parse(name(kind)).ok(), Some(kind));
        }
    }

    #[test]
    fn plurals_short_names_and_groups_are_understood() {
        for (text, kind) in [
            ("clusters", Some(Kind::ManagedCluster)),
            ("clustersets", Some(Kind::ManagedClusterSet)),
            ("runtimeclasses", Some(Kind::RuntimeClass)),
            ("ns", Some(Kind::Namespace)),
            ("localqueues.kueue.x-k8s.io", Some(Kind::LocalQueue)),
            ("podes", None),
            ("", None),
        ] {
            assert_eq!(parse(text).ok(), kind, "{text}");
        }
    }
}
