//! The next thing to do for one pod.

use serde_json::json;

use super::{Pods, is_finished, node_of, volumes::Volumes};
use crate::{
    bridge::{
        cache::{Cache, Object},
        events::Event,
        json::{Json, condition},
        resource::Key,
        role::{Answer, Step},
        write::{Verb, Write},
    },
    model::{Decision, kueue},
    proto::{self as pb, change::removal::Reason, decision::State},
};

/// The pod, with what its steps have in common.
struct Subject<'a> {
    key: &'a Key,
    pod: &'a Object,
    scheduler_name: &'a str,
    now: &'a str,
}

impl Pods {
    pub(super) fn step(&mut self, cache: &Cache, key: &Key, answer: Answer<'_>, now: &str) -> Option<Step> {
        let pod = cache.get(key)?;
        let (is_ours, scheduler_name) = (self.is_ours(pod), &self.scheduler_name.clone());
        let subject = Subject { key, pod, scheduler_name, now };
        if pod.is_terminating() || is_finished(pod) {
            return subject.remove_finalizer().filter(|_| is_ours).map(Step::from);
        }
        if let Some(node) = node_of(pod) {
            return subject.evict(answer.decision?, node, is_ours).map(Step::from);
        }
        let gates = pod["spec"]["schedulingGates"].items();
        if let Some(refusal) = answer.refusal.filter(|_| is_ours && gates.is_empty()) {
            return subject.report(Decision::UNSCHEDULABLE, refusal, None).map(Step::from);
        }
        let decision = answer.decision.filter(|_| is_ours)?;
        // No binding is in flight, since each pod has one write at a time. So it has nothing to be evicted from.
        if decision.eviction.is_some() {
            return Some(Step::ChooseAgain);
        }
        if !gates.is_empty() {
            let is_admitted = decision.admission.is_some() && gates.iter().any(|gate| gate["name"] == kueue::GATE);
            return is_admitted.then(|| subject.write(Verb::Ungate(decision.name.clone())).into());
        }
        let Some(node) = decision.targets.first().map(|target| &target.name) else {
            // An autoscaler adds nodes for the one word, which would not help a pod that waits for quota.
            let reason = match decision.state() {
                State::Gated => return None,
                State::Queued => &decision.reason,
                _ => Decision::UNSCHEDULABLE,
            };
            return subject.report(reason, &decision.message, decision.nominated_nodes.first()).map(Step::from);
        };
        match self.volumes(cache, key, pod, node) {
            Volumes::Bound => {
                let note = format!("Successfully assigned {}/{} to {node}", key.namespace, key.name);
                Some(
                    subject
                        .write(Verb::Bind(node.clone()))
                        .with_event(subject.event(["Scheduled", "Binding"], note))
                        .into(),
                )
            }
            Volumes::BeingMade => None,
            Volumes::Need(step) => Some(step),
        }
    }
}

impl Subject<'_> {
    fn write(&self, verb: Verb) -> Write {
        Write::new(self.key, self.pod, verb)
    }

    fn event(&self, words: [&'static str; 2], note: String) -> Event {
        Event::normal(self.key, self.pod.uid(), words, note)
    }

    /// Whoever adds it must remove it, or the pod never goes.
    fn remove_finalizer(&self) -> Option<Write> {
        let finalizers = self.pod["metadata"]["finalizers"].items();
        let others: Vec<_> = finalizers.iter().filter(|it| *it != kueue::MANAGED).collect();
        (others.len() < finalizers.len()).then(|| self.write(Verb::Patch(json!({"metadata": {"finalizers": others}}))))
    }

    fn evict(&self, decision: &pb::Decision, node: &str, is_ours: bool) -> Option<Write> {
        let eviction = decision.eviction.as_ref().filter(|eviction| eviction.target == node)?;
        match eviction.reason() {
            Reason::Preempted => {
                let message = format!("{}: preempting to accommodate a higher priority pod", self.scheduler_name);
                let wanted =
                    condition(self.pod, ["DisruptionTarget", "True", "PreemptionByScheduler", &message], self.now);
                if ["status", "reason"].iter().any(|it| self.pod.condition("DisruptionTarget")[it] != wanted[it]) {
                    return Some(self.write(Verb::PatchPodStatus(json!({"conditions": [wanted]}))));
                }
                // The preemptor may be in a namespace that the victim's owner may not see, so it is not named.
                let note = format!("Preempted on node {node}: {}", eviction.why);
                Some(self.write(Verb::Delete).with_event(self.event(["Preempted", "Preempting"], note)))
            }
            // Kubernetes deletes the pods of a node that is gone. If it is gone only from Berth, they are healthy.
            Reason::TargetDeleted => None,
            _ => is_ours.then(|| {
                let note = format!("Evicted from node {node}: {}", eviction.why);
                self.write(Verb::Evict).with_event(self.event(["Evicted", "Evicting"], note))
            }),
        }
    }

    /// Says why the pod has no node.
    fn report(&self, reason: &str, message: &str, nominated: Option<&String>) -> Option<Write> {
        let wanted = condition(self.pod, ["PodScheduled", "False", reason, message], self.now);
        let is_said =
            ["status", "reason", "message"].iter().all(|it| self.pod.condition("PodScheduled")[it] == wanted[it]);
        if is_said && self.pod["status"]["nominatedNodeName"].text() == nominated.map_or("", String::as_str) {
            return None;
        }
        let event = Event { is_warning: true, ..self.event(["FailedScheduling", "Scheduling"], message.into()) };
        Some(
            self.write(Verb::PatchPodStatus(json!({"conditions": [wanted], "nominatedNodeName": nominated})))
                .with_event(event),
        )
    }
}
