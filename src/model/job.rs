//! A Job, which is scheduled as one pod that stands for several.

use std::sync::Arc;

use super::{Name, Pod, Refusal, TopologyRequest, Within, check_subdomain, kueue, limits, metadata, refusal::ensure};
use crate::proto::{self as pb, pod::status::Phase};

/// The labels by which the Job controller marks a Job's pods.
const NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];

impl Pod {
    /// A resource of which a Job's pod asks for more than the Job's template does.
    pub fn resource_beyond(&self, job: &Self) -> Option<&Name> {
        let mut requests = self.requirements.requests.iter();
        requests.find(|(resource, amount)| *amount > job.requirements.requests.of(resource)).map(|(name, _)| name)
    }

    pub(super) fn of_job(message: &pb::Job) -> Result<Self, Refusal> {
        let pb::Job { metadata, spec, status } = message;
        let labels = metadata::labels(metadata.as_ref());
        check_subdomain(labels.get(kueue::QUEUE_NAME).map_or("", |name| name))
            .within(format_args!("metadata.labels[{}]", kueue::QUEUE_NAME))?;
        let template = message.template_pod();
        let mut pod = Self::parse(&template).within("spec.template")?;
        ensure(pod.node_name.is_none(), "spec.template.spec.nodeName", "must be empty: Berth chooses a Job's nodes")?;
        TopologyRequest::parse(&template.metadata.unwrap_or_default()).within("spec.template.metadata")?;

        let pb::job::Status { succeeded, conditions } = status.clone().unwrap_or_default();
        let is = |kind: &str| conditions.iter().any(|it| it.r#type == kind && it.status == "True");
        let requirements = Arc::make_mut(&mut pod.requirements);
        requirements.count = count(spec.as_ref().unwrap_or(&Default::default()), succeeded).within("spec")?;
        requirements.group = None;
        requirements.priority.workload_class = labels.get(kueue::PRIORITY_CLASS).cloned();
        let absent = pb::ObjectMeta::default();
        let metadata = metadata.as_ref().unwrap_or(&absent);
        Ok(Self {
            labels,
            created: super::Time::parse_optional(metadata.creation_timestamp.as_ref())?,
            queued: true,
            phase: if is("Failed") {
                Phase::Failed
            } else if is("Complete") {
                Phase::Succeeded
            } else {
                Phase::Unspecified
            },
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_job: true,
            group: None,
            ..pod
        })
    }
}

/// How many pods it runs at once.
fn count(spec: &pb::job::Spec, succeeded: i32) -> Result<u32, Refusal> {
    let pb::job::Spec { parallelism, completions, template: _ } = spec;
    ensure(parallelism.is_none_or(|count| count >= 0), "parallelism", "must not be negative")?;
    ensure(completions.is_none_or(|count| count >= 0), "completions", "must not be negative")?;
    let left = completions.map_or(i32::MAX, |count| (count - succeeded.max(0)).max(0));
    match parallelism.unwrap_or(1).min(left).unsigned_abs() {
        count @ ..=limits::JOB_PODS => Ok(count),
        count => {
            let message = format!("is {count} pods at once, and the limit is {}", limits::JOB_PODS);
            Err(Refusal::too_large(message).within("parallelism"))
        }
    }
}

impl pb::Job {
    /// A pod as the Job controller would make it.
    pub(crate) fn template_pod(&self) -> pb::Pod {
        let pb::ObjectMeta { name, namespace, .. } = self.metadata.clone().unwrap_or_default();
        let pb::job::Template { metadata, spec } =
            self.spec.as_ref().and_then(|spec| spec.template.clone()).unwrap_or_default();
        let pb::ObjectMeta { mut labels, annotations, .. } = metadata.unwrap_or_default();
        // A Job's name may be too long for a label, and the API server then refuses the Job.
        for key in NAME_LABELS.into_iter().filter(|_| name.len() <= 63) {
            labels.entry(key.into()).or_insert_with(|| name.clone());
        }
        let metadata = pb::ObjectMeta { namespace, labels, annotations, ..Default::default() };
        pb::Pod { metadata: Some(metadata), spec, ..Default::default() }
    }
}
