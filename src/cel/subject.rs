//! The value of `managedCluster`: a cluster's manifest, as Kubernetes would serve it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::field::{Field, SECTIONS};
use super::value::{Key, Value};
use crate::proto as pb;
use crate::proto::managed_cluster::{Claim, ClientConfig, Condition, Spec, Status};
use crate::quantity::Quantity;
use crate::timestamp;

#[derive(Debug)]
pub struct Subject(Value);

impl Subject {
    pub fn new(cluster: &pb::ManagedCluster) -> Self {
        Self(Value::map([
            ("apiVersion", "cluster.open-cluster-management.io/v1".into()),
            ("kind", "ManagedCluster".into()),
            ("metadata", metadata(cluster.metadata.as_ref().unwrap_or(&pb::ObjectMeta::default()))),
            ("spec", spec(cluster.spec.as_ref().unwrap_or(&Spec::default()))),
            ("status", status(cluster.status.as_ref().unwrap_or(&Status::default()))),
        ]))
    }

    /// The fields in which an expression could tell the two apart, in order.
    pub fn differences(&self, other: &Self) -> Vec<Field> {
        let mut fields = BTreeSet::new();
        for section in SECTIONS {
            let (Some(ours), Some(theirs)) = (self.section(section), other.section(section)) else { continue };
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(key))) {
                let is_same = ours.get(key).zip(theirs.get(key)).is_some_and(|(a, b)| identical(a, b));
                if !is_same && let Key::String(name) = key {
                    fields.extend(Field::under(&[section, name]));
                }
            }
        }
        fields.into_iter().collect()
    }

    pub(super) fn value(&self) -> Value {
        self.0.clone()
    }

    fn section(&self, name: &str) -> Option<&BTreeMap<Key, Value>> {
        self.0.as_map()?.get(&Key::String(name.into()))?.as_map()
    }
}

/// Equality of the types of value that a manifest holds.
fn identical(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Null, Value::Null) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::String(a), Value::String(b)) => a == b,
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| identical(a, b)),
        (Value::Map(a), Value::Map(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| identical(a, b))
        }
        _ => false,
    }
}

fn metadata(metadata: &pb::ObjectMeta) -> Value {
    let texts = |map: &BTreeMap<String, String>| Value::map(map.iter().map(|(key, value)| (key, text(value))));
    Value::map(stated([
        ("name", text(&metadata.name)),
        ("generateName", text(&metadata.generate_name)),
        ("labels", texts(&metadata.labels)),
        ("annotations", texts(&metadata.annotations)),
        ("finalizers", metadata.finalizers.iter().map(|finalizer| text(finalizer)).collect()),
        ("ownerReferences", metadata.owner_references.iter().map(owner).collect()),
        ("creationTimestamp", time(metadata.creation_timestamp)),
        ("deletionTimestamp", time(metadata.deletion_timestamp)),
    ]))
}

fn owner(pb::OwnerReference { api_version, kind, name, controller }: &pb::OwnerReference) -> Value {
    Value::map(stated([
        ("apiVersion", text(api_version)),
        ("kind", text(kind)),
        ("name", text(name)),
        ("controller", Value::Bool(*controller)),
    ]))
}

fn spec(Spec { taints, hub_accepts_client, lease_duration_seconds, managed_cluster_client_configs }: &Spec) -> Value {
    let config = |ClientConfig { url }: &ClientConfig| Value::map(stated([("url", text(url))]));
    let fields = stated([
        ("taints", taints.iter().map(taint).collect()),
        ("leaseDurationSeconds", Value::Int((*lease_duration_seconds).into())),
        ("managedClusterClientConfigs", managed_cluster_client_configs.iter().map(config).collect()),
    ]);
    Value::map(fields.chain([("hubAcceptsClient", Value::Bool(*hub_accepts_client))]))
}

fn taint(taint: &pb::Taint) -> Value {
    Value::map(stated([
        ("key", text(&taint.key)),
        ("value", text(&taint.value)),
        ("effect", text(taint.effect().as_str_name())),
        ("timeAdded", time(taint.time_added)),
    ]))
}

fn status(Status { capacity, allocatable, cluster_claims, version, conditions }: &Status) -> Value {
    let claim = |Claim { name, value }: &Claim| Value::map(stated([("name", text(name)), ("value", text(value))]));
    let version = version.as_ref().map_or("", |version| &version.kubernetes);
    let fields = stated([
        ("capacity", quantities(capacity)),
        ("allocatable", quantities(allocatable)),
        ("clusterClaims", cluster_claims.iter().map(claim).collect()),
        ("conditions", conditions.iter().map(condition).collect()),
    ]);
    Value::map(fields.chain([("version", Value::map(stated([("kubernetes", text(version))])))]))
}

fn condition(Condition { r#type, status, reason, message, last_transition_time }: &Condition) -> Value {
    Value::map(stated([
        ("type", text(r#type)),
        ("status", text(status)),
        ("reason", text(reason)),
        ("message", text(message)),
        ("lastTransitionTime", time(*last_transition_time)),
    ]))
}

/// In canonical form: `16000m` reads as `16`.
fn quantities(amounts: &BTreeMap<String, String>) -> Value {
    let canonical = |amount: &str| amount.parse::<Quantity>().map_or_else(|_| text(amount), |q| q.to_string().into());
    Value::map(amounts.iter().map(|(resource, amount)| (resource, canonical(amount))))
}

/// Kubernetes writes times to the second.
fn time(time: Option<prost_types::Timestamp>) -> Value {
    let time = time.and_then(|time| timestamp::from_unix(SignedDuration::from_secs(time.seconds)));
    time.map_or(Value::Null, |time| timestamp::format(time).into())
}

fn text(text: &str) -> Value {
    text.into()
}

/// Empty fields are absent from a manifest.
fn stated<const N: usize>(fields: [(&'static str, Value); N]) -> impl Iterator<Item = (&'static str, Value)> {
    fields.into_iter().filter(|(_, value)| !value.is_zero())
}
