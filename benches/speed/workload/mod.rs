//! The objects that the measures use, made from their numbers, and what a right answer about them is.

pub mod apps;
pub mod clusters;
pub mod nodes;
pub mod queues;
pub mod spread;
pub mod uneven;

use std::collections::BTreeMap;

use berth::{messages as pb, v1};
use prost::Message;

use crate::Result;

pub fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub fn metadata<const N: usize>(name: impl Into<String>, labels: [(&str, &str); N]) -> Option<pb::ObjectMeta> {
    Some(pb::ObjectMeta { name: name.into(), labels: map(labels), ..Default::default() })
}

pub fn metadata_in(namespace: &str, name: impl Into<String>) -> Option<pb::ObjectMeta> {
    Some(pb::ObjectMeta { namespace: namespace.into(), name: name.into(), ..Default::default() })
}

pub fn taint(key: &str, value: &str, effect: pb::taint::Effect) -> pb::Taint {
    pb::Taint { key: key.into(), value: value.into(), effect: effect.into(), ..Default::default() }
}

/// The same pod as today's type, which can be given the fields that the first release lacks.
pub fn upgraded(pod: &pb::Pod) -> Result<v1::Pod> {
    Ok(v1::Pod::decode(pod.encode_to_vec().as_slice())?)
}

/// The number that an object was made from.
pub fn number(name: &str) -> Result<usize> {
    Ok(name.rsplit_once('-').ok_or_else(|| format!("{name} has no number"))?.1.parse()?)
}
