//! What is stored when a caller states a Job. Its template is admitted once, as the pod that it stands for would be.

use super::{
    StoredPod,
    compare::{Normalized, compare},
    spec_of, warnings,
};
use crate::{
    admit::{Facts, admit},
    fleet::edit::{
        Editor, Merged,
        identity::{is_recreated, keep_uid},
    },
    model::{Object, Refusal, Within},
    proto::{self as pb, object::Kind as Stated},
};

impl Editor<'_> {
    /// As in Kueue, an admitted Job that grows, or changes its template or its queue, waits again.
    pub(in crate::fleet::edit) fn merge_job(&mut self, stated: &Object) -> Result<Merged, Refusal> {
        let key = stated.key();
        let (mut job, _) = parts(stated);
        let stored = self.fleet.object(key).map(|stored| (&stored.object, parts(&stored.object)));
        let is_successor =
            stored.as_ref().is_some_and(|(_, (it, _))| is_recreated(job.metadata.as_ref(), it.metadata.as_ref()));
        let stored = stored.filter(|_| !is_successor);
        let decision = self.fleet.decision(&key.workload()).filter(|it| !is_successor && it.holds_anything());

        let mut template = job.template_pod();
        let mut repeat = None;
        if let Some((_, (earlier, submitted))) = &stored {
            keep_uid(job.metadata.as_mut(), earlier.metadata.as_ref());
            job.status = job.status.take().filter(|status| *status != Default::default()).or(earlier.status.clone());
            let (spec, earlier) =
                (spec_of(&template), StoredPod { pod: earlier.template_pod(), submitted: submitted.clone() });
            let admitted = spec_of(&earlier.pod);
            let versions = submitted.iter().chain([&admitted]).map(|spec| Normalized::new(spec, self.fleet));
            let comparison = match decision {
                Some(decision) => self.compare_with_placed(&spec, &earlier, submitted.as_ref(), decision),
                None => compare(&spec, &admitted, &Vec::from_iter(versions), self.fleet),
            };
            repeat = comparison.changed.is_empty().then_some((comparison.merged, earlier.submitted));
        }
        let is_repeat = repeat.is_some();
        let has_ended = stated.pod().is_some_and(|job| job.is_ending());
        let mut warnings = Vec::new();
        let (spec, submitted_spec) = match repeat {
            Some(stored) => stored,
            // The end of a Job must free what it holds, whatever has become of its runtime class.
            None if has_ended => (spec_of(&template), None),
            None => {
                let (submitted, facts) =
                    (spec_of(&template), Facts { may_gate: false, ..self.fleet.admission_facts(&template) });
                warnings = admit(&mut template, &facts).within("spec.template")?;
                (spec_of(&template), Some(submitted))
            }
        };
        job.spec.get_or_insert_default().template.get_or_insert_default().spec = Some(spec);
        let merged = stated.revise(&pb::Object { submitted_spec, ..job.into() })?;
        warnings.extend(merged.pod().into_iter().flat_map(|job| warnings::about(self.fleet, key, job)));
        self.warnings.extend(warnings.iter().map(|warning| format!("{key}: {warning}")));

        let pair = stored.and_then(|(earlier, _)| earlier.pod()).zip(merged.pod());
        let needs_admission = decision.is_some()
            && pair.is_some_and(|(old, new)| {
                let has_grown = new.requirements.count > old.requirements.count;
                let has_moved =
                    old.queue_name() != new.queue_name() || old.requirements.topology != new.requirements.topology;
                !new.is_ending() && (!is_repeat || has_grown || has_moved)
            });
        Ok(match (is_successor, needs_admission) {
            (true, _) => Merged::Successor(merged),
            (false, true) => Merged::Reschedule(merged),
            (false, false) => Merged::Update(merged),
        })
    }
}

/// The Job, and its template's spec as its caller sent it.
fn parts(object: &Object) -> (pb::Job, Option<pb::pod::Spec>) {
    let pb::Object { kind, submitted_spec, .. } = object.to_message();
    (if let Some(Stated::Job(job)) = kind { job } else { pb::Job::default() }, submitted_spec)
}
