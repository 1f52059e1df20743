//! Handing a claim that waits for its first consumer to its provisioner.

use serde_json::{Value, json};

use super::Pods;
use crate::{
    bridge::{
        cache::Cache,
        json::Json,
        resource::{Key, Resource},
        role::Step,
        write::{Verb, Write},
    },
    model::{BIND_COMPLETED, SELECTED_NODE},
};

/// Kubernetes makes the claim of an ephemeral volume, and names it after the pod and the volume.
pub fn claims<'a>(key: &'a Key, pod: &'a Value) -> impl Iterator<Item = Key> + 'a {
    pod["spec"]["volumes"].items().iter().filter_map(|volume| {
        let name = match volume["persistentVolumeClaim"]["claimName"].as_str() {
            Some(name) => name.to_owned(),
            None => volume.get("ephemeral").map(|_| format!("{}-{}", key.name, volume["name"].text()))?,
        };
        Some(Resource::PersistentVolumeClaim.key(&key.namespace, &name))
    })
}

pub enum Volumes {
    Bound,
    /// The pod keeps its room meanwhile.
    BeingMade,
    Need(Step),
}

impl Pods {
    /// Berth chooses a node for a pod with an unbound claim only if that claim waits for its first consumer.
    pub(super) fn volumes(&mut self, cache: &Cache, key: &Key, pod: &Value, node: &str) -> Volumes {
        let mut state = Volumes::Bound;
        for claim_key in claims(key, pod) {
            let Some(claim) = cache.get(&claim_key) else { return self.give_up(key) };
            if claim.annotation(BIND_COMPLETED).is_some() {
                continue;
            }
            let pair = (key.clone(), claim_key.clone());
            match claim.annotation(SELECTED_NODE) {
                Some(selected) if selected == node => _ = self.provisioning.insert(pair),
                // Another pod that shares the claim came first, or the provisioner has asked for another node.
                Some(_) => return self.give_up(key),
                None if self.provisioning.contains(&pair) => return self.give_up(key),
                None => {
                    let patch = json!({"metadata": {"annotations": {SELECTED_NODE: node}}});
                    return Volumes::Need(Write::new(&claim_key, claim, Verb::Patch(patch)).into());
                }
            }
            state = Volumes::BeingMade;
        }
        state
    }

    fn give_up(&mut self, key: &Key) -> Volumes {
        self.provisioning.retain(|(pod, _)| pod != key);
        Volumes::Need(Step::ChooseAgain)
    }
}
