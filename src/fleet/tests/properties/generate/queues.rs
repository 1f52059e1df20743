//! Flavors, queues and the namespaces that queues select.

use proptest::{collection::vec, option, prelude::*, sample::subsequence};

use super::parts::{
    a_few, chance, labels, mostly, namespace, one_of, present, selector, sometimes, taints, toleration,
};
use crate::fleet::tests::properties::steps::{
    Body, CPU, ClusterQueue, Flavor, GPU, Key, LocalQueue, MEMORY, Name, Object, PODS, ResourceGroup, StopPolicy,
    Taint, TargetKind,
};

const CPU_FLAVORS: [Name; 2] = ["spot", "steady"];
const GPU_FLAVORS: [Name; 2] = ["fast", "slow"];

prop_compose! {
    /// A set-up in which every name leads somewhere. Later steps break it.
    pub fn fleet()(flavors in vec(flavor(), 4), queues in vec(cluster_queue(), 2)) -> Vec<Object> {
        let flavors = CPU_FLAVORS.into_iter().chain(GPU_FLAVORS).zip(flavors.into_iter().map(Body::Flavor));
        let queues = ["shared", "other"].into_iter().zip(queues.into_iter().map(Body::ClusterQueue));
        let local = |(key, cluster_queue): (Key, Name)| {
            Object { key, body: Body::LocalQueue(LocalQueue { cluster_queue, stop: None }) }
        };
        let routes = [(("default", "main"), "shared"), (("team", "main"), "shared"), (("team", "spare"), "other")];
        flavors.chain(queues).map(|(name, body)| Object { key: ("", name), body }).chain(routes.map(local)).collect()
    }
}

pub fn object() -> BoxedStrategy<Object> {
    let queue_name = || one_of(&["shared", "shared", "other"]);
    let local_queue = (queue_name(), sometimes(stop_policy()))
        .prop_map(|(cluster_queue, stop)| Body::LocalQueue(LocalQueue { cluster_queue, stop }));
    let keyed = prop_oneof![
        4 => ((Just(""), queue_name()), cluster_queue().prop_map(Body::ClusterQueue)),
        3 => ((namespace(), one_of(&["main", "main", "spare", "default"])), local_queue),
        2 => ((Just(""), one_of(&[CPU_FLAVORS, GPU_FLAVORS].concat())), flavor().prop_map(Body::Flavor)),
        1 => ((Just(""), namespace()), labels().prop_map(Body::Namespace)),
    ];
    keyed.prop_map(|(key, body)| Object { key, body }).boxed()
}

prop_compose! {
    fn flavor()(
        tier in option::weighted(0.6, one_of(&["1", "2"])),
        taints in taints(TargetKind::Node),
        tolerations in a_few(toleration(TargetKind::Node), 2),
    ) -> Flavor {
        let taints = taints.into_iter().map(|taint| Taint { starts_in: None, ends_in: None, ..taint }).collect();
        Flavor { node_labels: present([("tier", tier)]), taints, tolerations }
    }
}

prop_compose! {
    fn cluster_queue()(
        namespace_selector in prop_oneof![6 => Just(Some(vec![])), 1 => mostly(selector())],
        groups in (cpu_group(), option::of(gpu_group())),
        strict in chance(0.4),
        stop in option::weighted(0.12, stop_policy()),
    ) -> ClusterQueue {
        let groups = [groups.0].into_iter().chain(groups.1).collect();
        ClusterQueue { namespace_selector, groups, strict, stop }
    }
}

prop_compose! {
    fn cpu_group()(
        flavors in subsequence(CPU_FLAVORS.to_vec(), 1..=2).prop_shuffle(),
        cpu in vec(one_of(&[2000, 0, 1000, 3500, 6000]), 2),
        memory in mostly(one_of(&[4096, 1024])),
        pods in sometimes(1..4_i64),
    ) -> ResourceGroup {
        let quotas = cpu.into_iter().map(|cpu| present([(CPU, Some(cpu)), (MEMORY, memory), (PODS, pods)]));
        flavors.into_iter().zip(quotas).collect()
    }
}

fn gpu_group() -> impl Strategy<Value = ResourceGroup> {
    vec(0..3_i64, 2).prop_map(|gpus| GPU_FLAVORS.into_iter().zip(gpus.into_iter().map(|n| [(GPU, n)].into())).collect())
}

fn stop_policy() -> impl Strategy<Value = StopPolicy> {
    one_of(&[StopPolicy::Hold, StopPolicy::HoldAndDrain])
}

/// The old queue with one field of the new.
pub fn edit(old: ClusterQueue, new: ClusterQueue, field: usize) -> ClusterQueue {
    match field % 3 {
        0 => ClusterQueue { groups: new.groups, ..old },
        1 => ClusterQueue { strict: !old.strict, ..old },
        _ => ClusterQueue { stop: old.stop.xor(Some(StopPolicy::HoldAndDrain)), ..old },
    }
}
