//! The role of a Kubernetes scheduler.

mod requests;
mod statements;
mod steps;
mod volumes;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::statements::of_inventory;
use super::{
    cache::{Cache, Change},
    json::Json,
    resource::{Key, Resource},
    role::{Answer, Role, Step},
    statement::Statement,
};

pub struct Pods {
    scheduler_name: String,
    /// Our pods that have no node.
    unbound: BTreeSet<Key>,
    /// Each pod with each of its claims that has been seen selected for its node.
    provisioning: BTreeSet<(Key, Key)>,
}

impl Pods {
    fn is_ours(&self, pod: &Value) -> bool {
        pod["spec"]["schedulerName"] == self.scheduler_name
    }
}

fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str().filter(|name| !name.is_empty())
}

fn is_finished(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

impl Role for Pods {
    const NAME: &str = "pods";
    const WATCHES: &[Resource] = &[
        Resource::Node,
        Resource::Namespace,
        Resource::RuntimeClass,
        Resource::PriorityClass,
        Resource::PodDisruptionBudget,
        Resource::StorageClass,
        Resource::PersistentVolume,
        Resource::PersistentVolumeClaim,
        Resource::Pod,
        Resource::Service,
        Resource::ReplicationController,
        Resource::ReplicaSet,
        Resource::StatefulSet,
    ];
    const TARGETS: Resource = Resource::Node;
    const WORKLOADS: Resource = Resource::Pod;
    /// A change to a node or a pod has already happened.
    const IS_GUARDED: bool = false;

    fn new(scheduler_name: &str) -> Self {
        Self { scheduler_name: scheduler_name.into(), unbound: BTreeSet::new(), provisioning: BTreeSet::new() }
    }

    fn observe(&mut self, cache: &Cache, (key, before): &Change, affected: &mut BTreeSet<Key>) {
        match key.resource {
            Resource::Pod => {
                let pod = cache.get(key).filter(|pod| self.is_ours(pod) && node_of(pod).is_none());
                if self.unbound.remove(key) && pod.map(|it| it.uid()) != before.as_ref().map(|it| it.uid()) {
                    self.provisioning.retain(|(pod, _)| pod != key);
                }
                self.unbound.extend(pod.map(|_| key.clone()));
            }
            Resource::PersistentVolumeClaim => {
                let pods = self
                    .unbound
                    .range(Resource::Pod.key(&key.namespace, "")..)
                    .take_while(|it| it.namespace == key.namespace);
                let uses_it =
                    |pod: &&Key| cache.get(pod).is_some_and(|object| volumes::claims(pod, object).any(|it| it == *key));
                affected.extend(pods.filter(uses_it).cloned());
            }
            _ => {}
        }
    }

    fn statement(&self, cache: &Cache, key: &Key) -> Option<Statement> {
        let object = cache.get(key)?;
        match key.resource {
            Resource::Pod => statements::of_pod(cache, key, object, self.is_ours(object)),
            _ => Some(statements::of_inventory(key, object)),
        }
    }

    fn next_step(&mut self, cache: &Cache, key: &Key, answer: Answer<'_>, now: &str) -> Option<Step> {
        self.step(cache, key, answer, now)
    }

    fn incumbents_choice(&self, cache: &Cache, key: &Key) -> Option<Vec<String>> {
        let pod = cache.get(key).filter(|pod| self.is_ours(pod) && !pod.is_terminating() && !is_finished(pod))?;
        Some(node_of(pod).into_iter().map(str::to_owned).collect())
    }
}
