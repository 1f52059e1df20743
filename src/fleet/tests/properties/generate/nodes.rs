//! Nodes, pods and the classes that pods name.

use proptest::{collection::vec, option, prelude::*};

use super::parts::{
    a_few, chance, labels, mostly, namespace, one_of, present, rarely, requirement, sometimes, target, target_names,
    toleration, tolerations,
};
use crate::fleet::tests::properties::steps::{
    Body, CPU, Container, GPU, Key, Labels, LimitRange, MEMORY, NodeTerm, Object, PODS, Phase, Pod, PodSpec,
    PriorityClass, Requirement, Resources, RuntimeClass, Status, TargetKind,
};

const KIND: TargetKind = TargetKind::Node;
const POD_KEYS: [Key; 12] = [
    ("default", "job1"),
    ("default", "job2"),
    ("default", "job3"),
    ("default", "job4"),
    ("default", "job5"),
    ("default", "job6"),
    ("team", "job1"),
    ("team", "job2"),
    ("team", "job3"),
    ("team", "job4"),
    ("team", "job5"),
    ("kube-system", "job1"),
];

prop_compose! {
    /// One in ten has no nodes at all, where quota alone admits a pod.
    pub fn fleet()(nodes in option::weighted(0.9, vec(node(), 1..12)), classes in vec(class(), 0..6)) -> Vec<Object> {
        [nodes.unwrap_or_default(), classes].concat()
    }
}

pub fn object() -> BoxedStrategy<Object> {
    prop_oneof![18 => pod(), 6 => node(), 2 => class(), 1 => limit_range()].boxed()
}

pub fn node() -> impl Strategy<Value = Object> {
    target(KIND, labels(), status())
}

prop_compose! {
    fn status()(
        cpu in option::weighted(0.97, one_of(&[2000, 1000, 3000, 4500])),
        memory in mostly(one_of(&[1024, 2048, 4096])),
        gpus in sometimes(1..3_i64),
        pods in option::weighted(0.97, 1..5_i64),
    ) -> Status {
        let allocatable = present([(CPU, cpu), (MEMORY, memory), (GPU, gpus), (PODS, pods)]);
        Status { allocatable, ..Status::default() }
    }
}

fn class() -> impl Strategy<Value = Object> {
    let name = || one_of(&["high", "low"]);
    let runtime = (option::of(Just(250)), node_selector(), sometimes(toleration(KIND))).prop_map(
        |(cpu, node_selector, toleration)| RuntimeClass { overhead: present([(CPU, cpu)]), node_selector, toleration },
    );
    let priority = (-1..4, chance(0.3)).prop_map(|(value, global_default)| PriorityClass { value, global_default });
    let named = prop_oneof![
        (Just("sandbox"), runtime.prop_map(Body::RuntimeClass)),
        (name(), priority.prop_map(Body::PriorityClass)),
        (name(), (-1..4).prop_map(Body::WorkloadPriorityClass)),
    ];
    named.prop_map(|(name, body)| Object { key: ("", name), body })
}

prop_compose! {
    fn limit_range()(
        key in (namespace(), one_of(&["first", "second"])),
        min in sometimes(Just(500)),
        default_request in option::of(one_of(&[500, 750])),
        default_limit in sometimes(one_of(&[1000, 1500])),
        max in sometimes(Just(1500)),
        pod_max in rarely(Just(2500)),
    ) -> Object {
        Object { key, body: Body::LimitRange(LimitRange { min, default_request, default_limit, max, pod_max }) }
    }
}

prop_compose! {
    /// A pod with a uid, a time of creation and a phase counts as coming from an API server, so they share a probability.
    fn origin(probability: f64)(
        uid in option::weighted(probability, one_of(&["one", "one", "two"])),
        created in option::weighted(probability, -9..0_i64),
        phase in option::weighted(
            probability,
            one_of(&[Phase::Pending, Phase::Pending, Phase::Running, Phase::Running, Phase::Succeeded, Phase::Failed]),
        ),
        terminating in chance(0.04),
    ) -> Pod {
        Pod { uid, created, phase, terminating, ..Pod::default() }
    }
}

prop_compose! {
    pub fn pod()(
        key in one_of(&POD_KEYS),
        origin in prop_oneof![4 => origin(0.1), 1 => origin(0.95)],
        labels in labels(),
        queue in option::weighted(0.55, one_of(&["main", "main", "main", "spare"])),
        workload_priority_class in option::weighted(0.2, one_of(&["high", "low"])),
        owned_by_job in chance(0.05),
        (spec, tolerations) in prop_oneof![2 => (spec(), tolerations(KIND)), 1 => (common_spec(), Just(vec![]))],
        gated in chance(0.06),
        node_name in rarely(one_of(&target_names(KIND))),
        managed in chance(0.7),
        mirror in chance(0.2),
    ) -> Object {
        let pod = Pod {
            labels,
            queue,
            workload_priority_class,
            managed: managed && queue.is_some() && node_name.is_some(),
            owned_by_job,
            mirror: mirror && node_name.is_some(),
            spec,
            tolerations,
            gated: gated && node_name.is_none(),
            node_name,
            ..origin
        };
        Object { key, body: Body::Pod(pod) }
    }
}

/// A request for cpu and nothing else.
pub fn common_pod() -> impl Strategy<Value = Object> {
    (one_of(&POD_KEYS), option::of(Just("main")), common_spec())
        .prop_map(|(key, queue, spec)| Object { key, body: Body::Pod(Pod { queue, spec, ..Pod::default() }) })
}

/// The engine groups waiting pods whose requirements are equal, which random ones seldom are.
fn common_spec() -> impl Strategy<Value = PodSpec> {
    (one_of(&[1000, 2000]), option::of(0..3)).prop_map(|(cpu, priority)| PodSpec {
        containers: vec![Container { requests: [(CPU, cpu)].into(), limits: Resources::new(), sidecar: false }],
        priority,
        ..PodSpec::default()
    })
}

prop_compose! {
    fn spec()(
        containers in vec(container(), 1..3),
        init_containers in a_few((container(), chance(0.4)).prop_map(|(it, sidecar)| Container { sidecar, ..it }), 2),
        node_selector in node_selector(),
        required in a_few(term(), 2),
        preferred in a_few((one_of(&[1, 30, 100]), term()), 3),
        runtime_class in option::weighted(0.15, Just("sandbox")),
        priority_class in sometimes(one_of(&["high", "high", "low", "low", "system-node-critical", "system-cluster-critical"])),
        priority in option::of(0..3),
    ) -> PodSpec {
        PodSpec {
            containers,
            init_containers,
            node_selector,
            required,
            preferred,
            runtime_class,
            priority_class,
            priority,
        }
    }
}

prop_compose! {
    fn container()(
        cpu in mostly(one_of(&[500, 250, 1000, 1500, 0])),
        memory in sometimes(one_of(&[256, 700, 1024])),
        gpus in option::weighted(0.07, Just(1)),
        only_limits in chance(0.15),
    ) -> Container {
        let all = present([(CPU, cpu), (MEMORY, memory), (GPU, gpus)]);
        if only_limits {
            Container { requests: Resources::new(), limits: all, sidecar: false }
        } else {
            // An extended resource needs a limit that equals its request.
            Container { requests: all, limits: present([(GPU, gpus)]), sidecar: false }
        }
    }
}

fn node_selector() -> impl Strategy<Value = Labels> {
    option::weighted(0.2, one_of(&["1", "2"])).prop_map(|tier| present([("tier", tier)]))
}

fn term() -> impl Strategy<Value = NodeTerm> {
    let label = prop_oneof![4 => requirement(), 1 => one_of(&[Requirement::Gt("tier", 1), Requirement::Lt("tier", 2)])];
    let field = (one_of(&target_names(KIND)), chance(0.3)).prop_map(|(name, is_wanted)| {
        let requirement = if is_wanted { Requirement::In } else { Requirement::NotIn };
        requirement("metadata.name", vec![name])
    });
    (mostly(label), sometimes(field))
        .prop_map(|(label, field)| NodeTerm { labels: Vec::from_iter(label), fields: Vec::from_iter(field) })
}

/// The old pod with one of the changes that callers make to a pod that they have placed.
pub fn edit(old: Pod, new: Pod, field: usize) -> Pod {
    match field % 10 {
        0 => Pod { tolerations: new.tolerations, ..old },
        1 => Pod { workload_priority_class: new.workload_priority_class, labels: new.labels, ..old },
        2 => Pod { gated: false, ..old },
        3 => Pod { node_name: new.node_name.or(Some("n1")), gated: false, ..old },
        4 => Pod { phase: new.phase.or(Some(Phase::Succeeded)), ..old },
        5 => Pod { queue: new.queue, ..old },
        6 => Pod { uid: new.uid.or(Some("two")), ..old },
        7 => Pod { terminating: true, ..old },
        8 => Pod { spec: PodSpec { containers: new.spec.containers, ..old.spec }, ..old },
        _ => old,
    }
}
