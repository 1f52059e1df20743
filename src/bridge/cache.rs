//! The cluster's objects, as its watches and the answers to the bridge's own writes have shown them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures_util::StreamExt;
use kube::{api::DynamicObject, runtime::watcher::Event};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    cluster::Cluster,
    json::{Json, retain},
    resource::{Key, Resource},
};

pub type Object = Arc<Value>;

pub enum Update {
    Put(Resource, Value),
    Deleted(Resource, Value),
    /// All that there is. A watch that could not resume says nothing else of what went meanwhile.
    Listed(Resource, Vec<Value>),
}

/// An object that has changed, as it was before.
pub type Change = (Key, Option<Object>);

#[derive(Default)]
pub struct Cache {
    objects: BTreeMap<Key, Object>,
    /// How far each watch has come. A resource is here once it has been listed.
    watched_to: HashMap<Resource, u128>,
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn all(&self, resource: Resource) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.range(resource.key("", "")..).take_while(move |(key, _)| key.resource == resource)
    }

    pub fn all_in(&self, resource: Resource, namespace: &str) -> impl Iterator<Item = (&Key, &Object)> {
        let objects = self.objects.range(resource.key(namespace, "")..);
        objects.take_while(move |(key, _)| key.resource == resource && key.namespace == namespace)
    }

    pub fn is_listed(&self, resource: Resource) -> bool {
        self.watched_to.contains_key(&resource)
    }

    pub fn update(&mut self, update: Update) -> Vec<Change> {
        let (resource, object, is_deleted) = match update {
            Update::Listed(resource, objects) => return self.replace(resource, objects),
            Update::Put(resource, object) => (resource, object, false),
            Update::Deleted(resource, object) => (resource, object, true),
        };
        let (key, version) = (resource.key_of(&object), object.version());
        self.watched_to.insert(resource, version);
        // The answer to a write may have come before the events that led up to it.
        let is_news = self.get(&key).is_none_or(|cached| cached.version() < version + u128::from(is_deleted));
        Vec::from_iter(is_news.then(|| self.set(key, (!is_deleted).then_some(object))))
    }

    fn replace(&mut self, resource: Resource, objects: Vec<Value>) -> Vec<Change> {
        self.watched_to.insert(resource, objects.iter().map(Json::version).max().unwrap_or(0));
        let mut listed: BTreeMap<_, _> = self.all(resource).map(|(key, _)| (key.clone(), None)).collect();
        listed.extend(objects.into_iter().map(|object| (resource.key_of(&object), Some(object))));
        listed.retain(|key, object| object.as_ref() != self.get(key).map(AsRef::as_ref));
        listed.into_iter().map(|(key, object)| self.set(key, object)).collect()
    }

    /// Takes the answer to a write, so that the next step is planned on it and does not wait for the watch. If the watch
    /// has passed it, the cache knows better already: the object may even be gone again.
    pub fn written(&mut self, key: Key, mut object: Value) -> Option<Change> {
        trim(key.resource, &mut object);
        self.watched_to.get(&key.resource).is_none_or(|to| *to < object.version()).then(|| self.set(key, Some(object)))
    }

    /// The same for a write whose answer is not the object, unless the watch has brought a later version than `before`.
    pub fn assume(&mut self, key: Key, before: &Value, after: Value) -> Option<Change> {
        self.get(&key).is_some_and(|cached| cached.version() == before.version()).then(|| self.set(key, Some(after)))
    }

    fn set(&mut self, key: Key, object: Option<Value>) -> Change {
        let before = match object {
            Some(object) => self.objects.insert(key.clone(), Arc::new(object)),
            None => self.objects.remove(&key),
        };
        (key, before)
    }
}

/// Watches one resource until nobody reads its updates.
pub async fn follow(cluster: Cluster, resource: Resource, updates: mpsc::Sender<Update>) {
    let to_json = |mut object: DynamicObject| {
        object.metadata.managed_fields = None;
        let mut object = serde_json::to_value(object).unwrap_or_default();
        trim(resource, &mut object);
        object
    };
    let mut events = cluster.watch(resource);
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        let update = match event {
            Ok(Event::Apply(object)) => Some(Update::Put(resource, to_json(object))),
            Ok(Event::Delete(object)) => Some(Update::Deleted(resource, to_json(object))),
            Ok(Event::InitDone) => Some(Update::Listed(resource, std::mem::take(&mut listed))),
            Ok(Event::Init) => {
                listed.clear();
                None
            }
            Ok(Event::InitApply(object)) => {
                listed.push(to_json(object));
                None
            }
            Err(error) => {
                tracing::warn!(kind = resource.kind(), %error, "a watch failed, and will be tried again");
                None
            }
        };
        if let Some(update) = update
            && updates.send(update).await.is_err()
        {
            return;
        }
    }
}

/// Drops the bulk that nothing here reads. Placements and their pages are written back whole, so they keep all of theirs.
fn trim(resource: Resource, object: &mut Value) {
    let only = |kept: &'static [&str]| |name: &str| kept.contains(&name);
    retain(object.get_mut("metadata"), |name| name != "managedFields");
    // The items of a list do not say what they are.
    (object["apiVersion"], object["kind"]) = (resource.api_version().into(), resource.kind().into());
    match resource {
        Resource::Placement | Resource::PlacementDecision => return,
        Resource::Pod => {
            let status = only(&[
                "phase",
                "startTime",
                "conditions",
                "nominatedNodeName",
                "containerStatuses",
                "initContainerStatuses",
            ]);
            retain(object.get_mut("status"), status);
            for list in ["/status/containerStatuses", "/status/initContainerStatuses"] {
                for container in object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                    retain(Some(container), only(&["name", "resources", "allocatedResources"]));
                }
            }
            for list in ["/spec/containers", "/spec/initContainers"] {
                for container in object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                    retain(Some(container), only(&["name", "image", "resources", "restartPolicy", "ports"]));
                }
            }
            if let Some(Value::Array(volumes)) = object.pointer_mut("/spec/volumes") {
                volumes.retain(|volume| volume.get("persistentVolumeClaim").or(volume.get("ephemeral")).is_some());
            }
        }
        Resource::Node => retain(object.get_mut("status"), only(&["allocatable", "images"])),
        Resource::Service | Resource::ReplicationController | Resource::ReplicaSet | Resource::StatefulSet => {
            retain(Some(object), only(&["metadata", "spec"]));
            retain(object.get_mut("spec"), only(&["selector"]));
        }
        _ => {}
    }
    retain(object.pointer_mut("/metadata/annotations"), |key| {
        key != "kubectl.kubernetes.io/last-applied-configuration"
    });
}

#[cfg(test)]
impl Cache {
    pub fn of(objects: impl IntoIterator<Item = (Resource, Value)>) -> Self {
        let entry = |(resource, object): (Resource, Value)| (resource.key_of(&object), Arc::new(object));
        Self { objects: objects.into_iter().map(entry).collect(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PAGE: Resource = Resource::PlacementDecision;

    fn page(name: &str, version: u32) -> Value {
        json!({"metadata": {"namespace": "n", "name": name, "resourceVersion": version.to_string()}})
    }

    fn versions(cache: &Cache) -> Vec<(&str, u128)> {
        cache.all(PAGE).map(|(key, object)| (key.name.as_str(), object.version())).collect()
    }

    #[test]
    fn answers_and_events_may_come_in_either_order() {
        let mut cache = Cache::default();
        cache.update(Update::Listed(PAGE, vec![page("a", 1)]));
        cache.written(PAGE.key("n", "a"), page("a", 3));
        assert!(cache.update(Update::Put(PAGE, page("a", 2))).is_empty(), "an event from before the answer");

        cache.update(Update::Put(PAGE, page("b", 4)));
        cache.update(Update::Deleted(PAGE, page("b", 5)));
        assert!(cache.written(PAGE.key("n", "b"), page("b", 4)).is_none(), "an answer from before the deletion");
        assert_eq!(versions(&cache), [("a", 3)]);
    }

    #[test]
    fn a_new_list_shows_what_went_meanwhile_even_from_a_restored_etcd() {
        let mut cache = Cache::default();
        cache.update(Update::Listed(PAGE, vec![page("a", 7), page("b", 8), page("c", 1)]));
        let changes = cache.update(Update::Listed(PAGE, vec![page("a", 2), page("c", 1)]));
        assert_eq!(Vec::from_iter(changes.iter().map(|(key, _)| key.name.as_str())), ["a", "b"]);
        assert_eq!(versions(&cache), [("a", 2), ("c", 1)]);
    }
}
