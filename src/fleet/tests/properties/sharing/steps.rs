//! Trees of queues with every policy, and the workloads that come and go in them.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    fleet::tests::world::{self, cpu_quota, object, queued, settings, with, with_priority},
    model::Kind,
};

pub const NODE_CPUS: i64 = 4;
pub const NOTICE_SECONDS: u64 = 30;
pub const ROOT: &str = "root";
const QUEUES: [&str; 4] = ["a", "b", "c", "d"];
const WORKLOADS: [&str; 9] = ["w0", "w1", "w2", "w3", "w4", "w5", "w6", "w7", "w8"];

#[derive(Clone, Debug)]
pub struct Setup {
    /// The root, a cohort under it, and the queues.
    pub members: Vec<Member>,
    /// With none, quota alone decides.
    pub nodes: usize,
    pub is_fair: bool,
    pub gives_notice: bool,
}

/// A cohort or a queue. Amounts are CPUs.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: &'static str,
    pub parent: Option<&'static str>,
    pub nominal: i64,
    pub borrowing_limit: Option<i64>,
    pub lending_limit: Option<i64>,
    pub weight: u32,
    /// A cohort has none.
    pub policy: Option<Policy>,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub is_strict: bool,
    within: &'static str,
    reclaim: &'static str,
    borrows_by_preempting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Pod,
    Job,
    Group,
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub form: Form,
    pub queue: &'static str,
    pub pods: usize,
    /// Of each pod.
    pub cpus: i64,
    pub priority: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Ends any workload of that name first.
    Submit(&'static str, Workload),
    End(&'static str),
    /// Deletes a node other than the first, or puts it back.
    ToggleNode(usize),
    Wait(u64),
}

fn member(name: &'static str, parents: &'static [&'static str]) -> impl Strategy<Value = Member> {
    let limit = || option::weighted(0.25, 0..5_i64);
    let policy = (
        prop::bool::weighted(0.15),
        select(&["Never", "LowerPriority", "LowerOrNewerEqualPriority"][..]),
        select(&["Never", "LowerPriority", "Any"][..]),
        any::<bool>(),
    )
        .prop_map(|(is_strict, within, reclaim, borrows)| Policy {
            is_strict,
            within,
            reclaim,
            borrows_by_preempting: borrows && reclaim != "Never",
        });
    (0..2_usize, 0..5_i64, limit(), limit(), 0..3_u32, policy).prop_map(
        move |(parent, nominal, borrowing, lending, weight, policy)| {
            let parent = parents.iter().copied().cycle().nth(parent);
            Member {
                name,
                parent,
                nominal,
                borrowing_limit: parent.and(borrowing),
                lending_limit: parent.and(lending).map(|limit| limit.min(nominal)),
                weight,
                policy: QUEUES.contains(&name).then_some(policy),
            }
        },
    )
}

pub fn case() -> impl Strategy<Value = (Setup, Vec<Step>)> {
    let queues = QUEUES.map(|name| member(name, &[ROOT, "team"]));
    let members = Vec::from_iter([member(ROOT, &[]), member("team", &[ROOT])].into_iter().chain(queues));
    let setup = (members, select(&[0, 0, 2, 3, 4][..]), any::<bool>(), prop::bool::weighted(0.3))
        .prop_map(|(members, nodes, is_fair, gives_notice)| Setup { members, nodes, is_fair, gives_notice });
    let forms = select(&[Form::Pod, Form::Job, Form::Group][..]);
    let workload =
        (forms, select(&QUEUES[..]), 1..4_usize, 1..4_i64, 0..3).prop_map(|(form, queue, pods, cpus, priority)| {
            Workload { form, queue, pods: if form == Form::Pod { 1 } else { pods }, cpus, priority }
        });
    let step = prop_oneof![
        10 => (select(&WORKLOADS[..]), workload).prop_map(|(name, workload)| Step::Submit(name, workload)),
        2 => select(&WORKLOADS[..]).prop_map(Step::End),
        1 => (1..4_usize).prop_map(Step::ToggleNode),
        2 => select(&[NOTICE_SECONDS / 2, NOTICE_SECONDS][..]).prop_map(Step::Wait),
    ];
    (setup, vec(step, 1..25))
}

pub fn node(index: usize) -> Value {
    world::node(&format!("n{index}"), NODE_CPUS as u32)
}

impl Setup {
    pub fn manifests(&self) -> Vec<Value> {
        let mut spec = json!({"preemption": {"noticeSeconds": if self.gives_notice { NOTICE_SECONDS } else { 0 }}});
        if self.is_fair {
            spec = with(spec, "queueing.fairSharing", json!({}));
        }
        let others = [settings(spec), object(Kind::ResourceFlavor, "main", json!({}))];
        self.members.iter().flat_map(Member::manifests).chain(others).chain((0..self.nodes).map(node)).collect()
    }
}

impl Member {
    fn manifests(&self) -> Vec<Value> {
        let quota = json!({"nominalQuota": self.nominal, "borrowingLimit": self.borrowing_limit, "lendingLimit": self.lending_limit});
        let sharing = json!({"weight": self.weight});
        let Some(policy) = self.policy else {
            let spec = json!({"parentName": self.parent, "resourceGroups": cpu_quota(quota), "fairSharing": sharing});
            return vec![object(Kind::Cohort, self.name, spec)];
        };
        let spec = json!({
            "cohortName": self.parent,
            "fairSharing": sharing,
            "queueingStrategy": if policy.is_strict { "StrictFIFO" } else { "BestEffortFIFO" },
            "preemption": {
                "withinClusterQueue": policy.within,
                "reclaimWithinCohort": policy.reclaim,
                "borrowWithinCohort": {"policy": if policy.borrows_by_preempting { "LowerPriority" } else { "Never" }},
            },
        });
        world::queue(self.name, quota, spec).into()
    }
}

impl Workload {
    pub fn manifests(&self, name: &str) -> Vec<Value> {
        let millicores = 1000 * self.cpus as usize;
        let objects = match self.form {
            Form::Pod => vec![world::pod(name, millicores)],
            Form::Job => vec![world::job(name, self.pods, millicores)],
            Form::Group => world::pod_group(name, self.pods, millicores),
        };
        objects.into_iter().map(|object| with_priority(queued(object, self.queue), self.priority)).collect()
    }

    /// Those of its decisions.
    pub fn names(&self, name: &str) -> Vec<String> {
        match self.form {
            Form::Group => (0..self.pods).map(|index| format!("{name}-{index}")).collect(),
            Form::Pod | Form::Job => vec![name.into()],
        }
    }

    pub fn demand(&self) -> i64 {
        self.cpus * self.pods as i64
    }
}
