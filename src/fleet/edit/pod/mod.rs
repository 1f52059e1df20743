//! What is stored when a caller states a pod.
//!
//! | The stated pod | What is stored |
//! |---|---|
//! | Is new, or the successor of the stored one | The pod as admitted |
//! | Is an observation: it names its node, or has finished | The pod as stated, whatever was stored |
//! | Has the spec that was sent before | The stored spec, since admission might now give another |
//! | Changes a waiting pod | The pod as admitted now |
//! | Changes a placed pod | Its new metadata, images, tolerations and status, and requests that fit. Any other change is refused |

mod compare;
mod dropped;
mod job;
mod resize;
mod warnings;

use self::compare::{Comparison, Normalized, TOLERATIONS, compare, has_other_gates};
use super::{
    Editor, Merged, StatedBy,
    identity::{is_recreated, keep_uid, uid},
};
use crate::{
    admit::{
        Facts, admit, admit_resources, admit_tolerations, admit_update, fill_default_requests, is_api_server_default,
    },
    fleet::pod_as_placed,
    model::{Decision, Lookup, Object, ObjectKey, Pod, Refusal, kueue},
    proto::{
        self as pb,
        object::Kind as Stated,
        pod::{Spec, status::Phase},
    },
};

/// A pod as it is stored.
#[derive(Clone, PartialEq)]
struct StoredPod {
    pod: pb::Pod,
    /// The spec as its caller sent it, if admission changed it or could.
    submitted: Option<Spec>,
}

impl StoredPod {
    fn of(object: &Object) -> Self {
        let pb::Object { kind, submitted_spec, .. } = object.to_message();
        Self {
            pod: if let Some(Stated::Pod(pod)) = kind { pod } else { pb::Pod::default() },
            submitted: submitted_spec,
        }
    }

    fn into_message(self) -> pb::Object {
        pb::Object { submitted_spec: self.submitted, ..self.pod.into() }
    }
}

impl Editor<'_> {
    pub(super) fn merge_pod(&mut self, stated: &Object, stated_by: StatedBy) -> Result<Merged, Refusal> {
        let key = stated.key();
        let pod = StoredPod::of(stated).pod;
        let mut warnings = Vec::new();
        let merged = match self.fleet.object(key).map(|stored| StoredPod::of(&stored.object)) {
            None if stated_by == StatedBy::Restore => Merged::Update(stated.clone()),
            None => Merged::Update(stated.revise(&self.create(pod, &mut warnings)?.into_message())?),
            Some(stored) if is_successor(&pod, &stored.pod, stated_by) => {
                Merged::Successor(stated.revise(&self.create(pod, &mut warnings)?.into_message())?)
            }
            Some(stored) => self.update(stated, pod, &stored, &mut warnings)?,
        };
        if let Some(pod) = merged.object().pod() {
            self.check_group(key, pod)?;
            warnings.extend(warnings::about(self.fleet, key, pod));
        }
        self.warnings.extend(warnings.iter().map(|warning| format!("{key}: {warning}")));
        Ok(merged)
    }

    /// The pods of a group must agree on their queue and on how many they are.
    fn check_group(&self, key: &ObjectKey, pod: &Pod) -> Result<(), Refusal> {
        let Some(group) = pod.group.as_ref().filter(|_| pod.node_name.is_none() && !pod.is_ending()) else {
            return Ok(());
        };
        let others = self.fleet.group_members(&key.namespace, &group.name).filter(|other| other.name != key.name);
        let Some((stored, other)) = others.filter_map(|other| self.fleet.pod(other)).next() else { return Ok(()) };
        let field = if other.queue_name() != pod.queue_name() {
            format!("metadata.labels[{}]", kueue::QUEUE_NAME)
        } else if other.group.as_ref().is_some_and(|theirs| theirs.total != group.total) {
            format!("metadata.annotations[{}]", kueue::GROUP_TOTAL)
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(format!("must be the same as on {}, which is in its group", stored.object.key()))
            .within(field))
    }

    fn create(&self, pod: pb::Pod, warnings: &mut Vec<String>) -> Result<StoredPod, Refusal> {
        // The facts may be those of a predecessor, which runs without a queue.
        let facts = Facts { may_gate: !self.fleet.has_job_of(&pod), ..self.fleet.admission_facts(&pod) };
        admit_anew(pod, &facts, warnings)
    }

    fn update(
        &self,
        stated: &Object,
        mut pod: pb::Pod,
        as_stored: &StoredPod,
        warnings: &mut Vec<String>,
    ) -> Result<Merged, Refusal> {
        let key = stated.key();
        let is_dumped = pod.is_from_api_server();
        let mut stored = as_stored.clone();
        for spec in stored.pod.spec.iter_mut().chain(&mut stored.submitted) {
            dropped::restore(spec, &spec_of(&pod));
        }
        let stored = &stored;
        keep_uid(pod.metadata.as_mut(), stored.pod.metadata.as_ref());
        // `Get` shows no node for an evicted pod, and a static pod can have no other.
        let is_static = pod.metadata.as_ref().is_some_and(|metadata| metadata.annotations.contains_key(Pod::MIRROR));
        if let Some(spec) = pod.spec.as_mut().filter(|spec| is_static && spec.node_name.is_empty()) {
            spec.node_name = spec_of(&stored.pod).node_name;
        }
        if pod.status.unwrap_or_default().phase() == Phase::Unspecified {
            pod.status = stored.pod.status;
            if pod.is_finished() {
                warnings.push("it has finished, and stays so; to run it again, give it a new uid or release it".into());
            }
        }
        let decision = self.fleet.decision(&key.workload());
        let updated = match decision {
            // The end of a pod must free what it holds, whatever has become of its runtime class or its queue since.
            _ if pod.is_finished() => {
                if self.fleet.pod(&key.workload()).is_some_and(|(_, it)| it.group.is_some()) {
                    keep_in_group(&mut pod, &stored.pod);
                }
                StoredPod { pod, submitted: None }
            }
            Some(decision) if pod.is_observation() && (decision.holds_anything() || stored.pod.is_observation()) => {
                // What `Get` shows names the node, so someone who edits that may not know that it is a report.
                let sizes = self
                    .fleet
                    .pod(&key.workload())
                    .zip(stated.pod())
                    .filter(|_| !is_dumped && !stored.pod.is_observation());
                let shortage = sizes.and_then(|((_, old), new)| resize::shortage(self.fleet, decision, old, new));
                warnings.extend(shortage.map(|why| {
                    format!(
                        "it has a nodeName, so it is recorded although {why}; leave that out to have a resize checked"
                    )
                }));
                self.observe(pod, stored, decision)
            }
            Some(decision) if decision.holds_anything() => {
                let resized = if is_dumped { None } else { self.resized(key, &pod, stored, decision)? };
                match self.update_placed(pod.clone(), resized.as_ref().unwrap_or(stored), decision, warnings) {
                    // Its cluster has not bound it yet, and has let it change. The node that Berth chose may not fit now.
                    Err(_) if is_dumped => {
                        return Ok(Merged::Reschedule(stated.revise(&self.create(pod, warnings)?.into_message())?));
                    }
                    updated => updated?,
                }
            }
            Some(_) | None => self.update_waiting(pod, stored, warnings)?,
        };
        // Recording the submitted spec of a pod that was stored without one is not worth turning a repeat into a write.
        let is_repeat = stored.submitted.is_none() && updated.pod == stored.pod;
        stated.revise(&if is_repeat { stored.clone() } else { updated }.into_message()).map(Merged::Update)
    }

    fn update_waiting(
        &self,
        mut pod: pb::Pod,
        stored: &StoredPod,
        warnings: &mut Vec<String>,
    ) -> Result<StoredPod, Refusal> {
        let facts = self.fleet.admission_facts(&pod);
        let was_admitted = !stored.pod.is_observation() || stored.submitted.is_some();
        if was_admitted && !pod.is_observation() {
            let admitted = spec_of(&stored.pod);
            let versions = stored.submitted.iter().chain([&admitted]).map(|spec| Normalized::new(spec, self.fleet));
            let Comparison { merged, changed } =
                compare(&spec_of(&pod), &admitted, &Vec::from_iter(versions), self.fleet);
            if changed.is_empty() {
                pod.spec = Some(merged);
                warnings.extend(admit_update(&mut pod, &facts)?);
                return Ok(StoredPod { pod, submitted: stored.submitted.clone() });
            }
        }
        admit_anew(pod, &facts, warnings)
    }

    /// The stored pod with the stated requests and limits, if they are all that differs in its containers.
    fn resized(
        &self,
        key: &ObjectKey,
        pod: &pb::Pod,
        stored: &StoredPod,
        decision: &Decision,
    ) -> Result<Option<StoredPod>, Refusal> {
        let (stated, admitted) = (spec_of(pod), spec_of(&stored.pod));
        let changes = |stored: &StoredPod| {
            let Comparison { changed, .. } =
                self.compare_with_placed(&stated, stored, stored.submitted.as_ref(), decision);
            changed.iter().any(|field| ["containers", "initContainers", "resources"].contains(field))
        };
        let Some(mut spec) = resize::with_resources_of(&stated, &admitted).filter(|_| changes(stored)) else {
            return Ok(None);
        };
        let before = spec.clone();
        admit_resources(&mut spec, &self.fleet.admission_facts(pod))?;
        let submitted = stored.submitted.as_ref().or((spec != before).then_some(&admitted));
        let resized = StoredPod {
            submitted: submitted.and_then(|submitted| resize::with_resources_of(&stated, submitted)),
            pod: pb::Pod { spec: Some(spec), ..stored.pod.clone() },
        };
        let Some((_, old)) = self.fleet.pod(&key.workload()).filter(|_| !changes(&resized)) else { return Ok(None) };
        resize::check(self.fleet, decision, old, &Pod::parse(&resized.pod)?).map(|()| Some(resized))
    }

    /// The caller may state the pod as it sent it before, as it was admitted, or as `Get` shows it. In each case the
    /// stored spec stays the admitted one, so that the pod can queue again if it is evicted.
    fn update_placed(
        &self,
        mut pod: pb::Pod,
        stored: &StoredPod,
        decision: &Decision,
        warnings: &mut Vec<String>,
    ) -> Result<StoredPod, Refusal> {
        let facts = self.fleet.admission_facts(&pod);
        let stated = spec_of(&pod);
        let admitted = spec_of(&stored.pod);
        let Comparison { mut merged, changed } =
            self.compare_with_placed(&stated, stored, stored.submitted.as_ref(), decision);

        let immutable = changed.iter().copied().find(|field| *field != TOLERATIONS);
        if let Some(field) = immutable.or(has_other_gates(&stated).then_some("schedulingGates")) {
            let rule = "cannot change on a placed pod: only metadata, images, resources, tolerations and status can";
            return Err(Refusal::invalid(format!("{rule}. Release the pod first")).within(field).within("spec"));
        }
        let mut submitted = stored.submitted.clone();
        if changed.contains(&TOLERATIONS) {
            if facts.runtime_class.is_none() && !admitted.runtime_class_name.is_empty() {
                // Its class is gone, so only the pod still has the tolerations that the class gave it.
                let own = &submitted.as_ref().unwrap_or(&stated).tolerations;
                let given =
                    admitted.tolerations.iter().filter(|it| !own.contains(it) && !stated.tolerations.contains(it));
                merged.tolerations.extend(given.cloned());
            }
            admit_tolerations(&mut merged, &facts)?;
            if let Some(submitted) = &mut submitted {
                submitted.tolerations = stated.tolerations;
            }
        }
        pod.spec = Some(merged.clone());
        warnings.extend(admit_update(&mut pod, &facts)?);
        if queue_name(&pod) != queue_name(&stored.pod) {
            let refusal = Refusal::invalid("can change only while the pod is gated");
            return Err(refusal.within(format_args!("metadata.labels[{}]", kueue::QUEUE_NAME)));
        }
        pod.spec = Some(Spec { node_name: admitted.node_name, scheduling_gates: admitted.scheduling_gates, ..merged });
        Ok(StoredPod { pod, submitted })
    }

    /// Records a report about a pod that has a node or quota, or was reported before. As for any placed pod, what its
    /// flavors added to it is not stored, and the queue's gate is.
    fn observe(&self, mut pod: pb::Pod, stored: &StoredPod, decision: &Decision) -> StoredPod {
        let stated = spec_of(&pod);
        let admitted = spec_of(&stored.pod);
        // The submitted spec does not count here: a pod can be resized back to it.
        let Comparison { mut merged, changed } = self.compare_with_placed(&stated, stored, None, decision);
        merged.scheduling_gates.clone_from(&admitted.scheduling_gates);
        if let Some(reservation) = &decision.summary.reservation {
            merged.tolerations.retain(|it| admitted.tolerations.contains(it) || !reservation.tolerations.contains(it));
        }

        let is_where_berth_has_it = decision.node().is_some_and(|node| *node == stated.node_name);
        pod.spec = Some(Spec { node_name: admitted.node_name.clone(), ..merged.clone() });
        if is_where_berth_has_it && pod == stored.pod {
            return stored.clone();
        }

        // The request that placed the pod must still count as a repeat after this.
        let is_as_submitted = admitted.node_name.is_empty() && admitted.runtime_class_name.is_empty();
        let mut submitted =
            stored.submitted.clone().or((is_as_submitted && !changed.is_empty()).then(|| admitted.clone()));
        let is_own = |it: &&pb::Toleration| !is_api_server_default(it);
        if let Some(submitted) = &mut submitted
            && merged.tolerations.iter().filter(is_own).ne(admitted.tolerations.iter().filter(is_own))
        {
            submitted.tolerations.clone_from(&merged.tolerations);
        }
        pod.spec = Some(merged);
        StoredPod { pod, submitted }
    }

    fn compare_with_placed(
        &self,
        stated: &Spec,
        stored: &StoredPod,
        submitted: Option<&Spec>,
        decision: &Decision,
    ) -> Comparison {
        let normalized = |spec: &Spec| Normalized::new(spec, self.fleet);
        let admitted = spec_of(&stored.pod);
        let versions = [
            submitted.map_or_else(|| normalized(&admitted).without_runtime_class(stated), normalized),
            normalized(&admitted),
            normalized(&spec_of(&pod_as_placed(stored.pod.clone(), Some(decision)))),
        ];
        compare(stated, &admitted, &versions, self.fleet)
    }
}

/// Whether `stated` is another pod under the stored one's name.
fn is_successor(stated: &pb::Pod, stored: &pb::Pod, stated_by: StatedBy) -> bool {
    if is_recreated(stated.metadata.as_ref(), stored.metadata.as_ref()) {
        return true;
    }
    // Without uids, only the phase can tell: a pod that has finished never runs again.
    stored.is_finished()
        && match stated.status.unwrap_or_default().phase() {
            Phase::Pending | Phase::Running | Phase::Unknown => true,
            Phase::Succeeded | Phase::Failed => false,
            // To place it is to ask for a run, but applying the same files again must not start one.
            Phase::Unspecified => {
                stated_by == StatedBy::Place && [stated, stored].iter().any(|pod| uid(pod.metadata.as_ref()).is_none())
            }
        }
}

fn admit_anew(mut pod: pb::Pod, facts: &Facts<'_>, warnings: &mut Vec<String>) -> Result<StoredPod, Refusal> {
    let mut submitted = spec_of(&pod);
    warnings.extend(admit(&mut pod, facts)?);
    // The comparison allows for default requests and for the queue's gate, so they are no reason to store a second spec.
    fill_default_requests(&mut submitted);
    let is_needed = pod.spec.as_ref().filter(|_| !pod.is_observation()).is_some_and(|admitted| {
        submitted.scheduling_gates.clone_from(&admitted.scheduling_gates);
        submitted != *admitted || !admitted.runtime_class_name.is_empty()
    });
    Ok(StoredPod { pod, submitted: is_needed.then_some(submitted) })
}

fn spec_of(pod: &pb::Pod) -> Spec {
    pod.spec.clone().unwrap_or_default()
}

fn queue_name(pod: &pb::Pod) -> Option<&str> {
    pod.metadata.as_ref()?.labels.value(kueue::QUEUE_NAME)
}

/// A pod that has finished still counts in its group, and is in one only by what admission gave it.
fn keep_in_group(pod: &mut pb::Pod, stored: &pb::Pod) {
    pod.spec.get_or_insert_default().scheduling_gates = spec_of(stored).scheduling_gates;
    let labels = &mut pod.metadata.get_or_insert_default().labels;
    let given = stored.metadata.iter().flat_map(|metadata| &metadata.labels);
    for (key, value) in given.filter(|(key, _)| [kueue::QUEUE_NAME, kueue::MANAGED].contains(&key.as_str())) {
        labels.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
