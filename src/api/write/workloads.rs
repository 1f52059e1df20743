//! `Place` and `Release`.

use sha2::{Digest, Sha256};

use super::{Options, Simulation, Write};
use crate::{
    api::{
        Caller,
        parse::{default_namespace, no_workload, stated, submit},
        schema,
    },
    fleet::{Action, Outcome, Written, pod_as_placed},
    manifest::{self, Wanted},
    model::{DEFAULT_NAMESPACE, Refusal, Revision, Within, WorkloadKey, check_subdomain, check_text},
    proto::{self as pb, object::Kind as Stated, place_request::Workload},
};

/// `entropy` makes a name for a workload that has only `generateName`, unless the request has an id.
pub fn place(request: pb::PlaceRequest, caller: &Caller, entropy: u128) -> Result<Write<pb::PlaceResponse>, Refusal> {
    let pb::PlaceRequest {
        workload,
        namespace,
        dry_run,
        expected_revision,
        request_id,
        reason,
        force,
        min_revision: _,
    } = request;
    let manifest::ParsedWorkload { mut object, mut warnings, path: _ } = match workload.ok_or_else(no_workload)? {
        Workload::Placement(placement) => stated(placement, "")?,
        Workload::Pod(pod) => stated(pod, "")?,
        Workload::Job(job) => stated(job, "")?,
        Workload::Manifest(text) => manifest::read_workload(&text, Wanted::ToPlace)?,
    };
    warnings.extend(schema::fractional_bytes(&object, ""));
    check_text(&request_id).within("requestId")?;
    object.expected_revision = expected_revision;
    if let Some(metadata) = object.metadata_mut().filter(|metadata| metadata.name.is_empty()) {
        default_namespace(metadata, &namespace);
        default_namespace(metadata, DEFAULT_NAMESPACE);
        // A question needs no name.
        let prefix = if metadata.generate_name.is_empty() && dry_run { "unnamed-" } else { &metadata.generate_name };
        if !prefix.is_empty() {
            metadata.name =
                generate_name(prefix, &metadata.namespace, &request_id, entropy).within("metadata.generateName")?;
        }
    }
    let submission = submit(object, &namespace, String::new())?;
    caller.scope.check(&submission.object.key().namespace)?;
    let scope = caller.scope.clone();

    Write::new(
        Action::Place(submission),
        Options { reason, dry_run, force },
        caller,
        move |outcome: Outcome, Simulation { stale, .. }| {
            let (object, decision) = outcome.placed.map(|(stored, decision)| (stored.object, decision)).unzip();
            let decision = decision.flatten();
            let pod =
                object.as_ref().filter(|object| object.pod().is_some()).and_then(|object| object.to_message().kind);
            let shown = object
                .zip(decision.as_ref())
                .map(|(object, it)| scope.redacted(it.to_message(&object.key().workload())));
            pb::PlaceResponse {
                preempted: shown.iter().flat_map(|decision| decision.preempted.clone()).collect(),
                decision: shown,
                pod: if let Some(Stated::Pod(pod)) = pod {
                    Some(pod_as_placed(pod, decision.as_deref()))
                } else {
                    None
                },
                warnings: [warnings.clone(), outcome.warnings].concat(),
                revision: outcome.revision.0,
                stale,
                disruption: Some(outcome.disruption),
                workload_revision: outcome.written.first().map_or(0, |(.., revision)| revision.0),
            }
        },
    )
}

/// The suffix is a hash of the request's id, so a retry on any replica makes the same name with nothing stored.
fn generate_name(prefix: &str, namespace: &str, request_id: &str, entropy: u128) -> Result<String, Refusal> {
    /// No vowels, so no words.
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz0123456789";
    /// 64 bits: among a million workloads of one prefix, two share a name about once in thirty million fleets.
    const LENGTH: usize = 13;
    let seed = if request_id.is_empty() { &entropy.to_be_bytes()[..] } else { request_id.as_bytes() };
    let digest = Sha256::new().chain_update(namespace).chain_update("/").chain_update(seed).finalize();
    let suffix = digest.iter().take(LENGTH).map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]));
    let name: String = prefix.chars().take(253 - LENGTH).chain(suffix).collect();
    check_subdomain(&name).map(|()| name)
}

pub fn release(request: pb::ReleaseRequest, caller: &Caller) -> Result<Write<pb::ReleaseResponse>, Refusal> {
    let pb::ReleaseRequest { namespace, name, expected_revision, reason } = request;
    let key = WorkloadKey::parse(&namespace, &name)?;
    caller.scope.check(&key.namespace)?;
    Write::new(
        Action::Release(key, expected_revision.map(Revision)),
        Options::because(reason),
        caller,
        |outcome: Outcome, _| {
            let released = outcome.written.iter().any(|(_, written, _)| *written == Written::Deleted);
            pb::ReleaseResponse { released, revision: outcome.revision.0 }
        },
    )
}
