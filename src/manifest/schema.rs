//! Upstream's ranges, patterns and choices for the fields that Berth does not keep.
//!
//! Such a field changes no answer here, but a manifest that Berth takes should be one that a cluster takes too. The
//! fields that Berth keeps can also arrive as messages, so they are checked in `api`.

use super::field::Field;
use crate::{
    model::{Refusal, Within, check_namespace, check_subdomain},
    proto::object_ref::Kind,
    quantity::Quantity,
};

/// A path, as for [`Field::visit`], and what its value must be if it is stated.
struct Rule(&'static str, Valid);

enum Valid {
    OneOf(&'static [&'static str]),
    Text(fn(&str) -> Result<(), Refusal>),
    /// A rule that reads other fields too. It gets the object, then the field.
    Given(fn(&Field, &Field) -> Result<(), Refusal>),
}

use Valid::{Given, OneOf, Text};

const PLACEMENT: &[Rule] =
    &[Rule("spec.sortBy", OneOf(&["ClusterName", "Score"])), Rule("spec.scoreRateLimit", Text(check_rate_limit))];

const CLUSTER_QUEUE: &[Rule] = &[
    Rule("spec.admissionScope.admissionMode", OneOf(&["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"])),
    Rule("spec.concurrentAdmissionPolicy.migration.mode", OneOf(&["TryPreferredFlavors", "RetainFirstAdmission"])),
    Rule("spec.concurrentAdmissionPolicy.migration.constraints.lastAcceptableFlavorName", Text(check_subdomain)),
    Rule("spec.flavorFungibility.whenCanBorrow", Given(|queue, field| check_fungibility(queue, field, "Borrow"))),
    Rule("spec.flavorFungibility.whenCanPreempt", Given(|queue, field| check_fungibility(queue, field, "Preempt"))),
];

pub fn check(kind: Kind, object: &Field) -> Result<(), Refusal> {
    let rules = match kind {
        Kind::Placement => PLACEMENT,
        Kind::ManagedClusterSet => &[Rule("spec.managedNamespaces.*.name", Text(check_namespace))],
        Kind::ClusterQueue => CLUSTER_QUEUE,
        Kind::LocalQueue => &[Rule("spec.fairSharing.weight", Text(check_amount))],
        _ => &[],
    };
    for Rule(path, valid) in rules {
        object.visit(path, &mut |field| match valid {
            _ if !field.is_stated() => Ok(()),
            OneOf(choices) => field.one_of(choices),
            Text(check) => check(field.text()?).within(field.path()),
            Given(check) => check(object, field),
        })?;
    }
    Ok(())
}

fn check_amount(text: &str) -> Result<(), Refusal> {
    if text.parse::<Quantity>()?.nanos() < 0 { Err(Refusal::invalid("must not be negative")) } else { Ok(()) }
}

fn check_rate_limit(text: &str) -> Result<(), Refusal> {
    match text.strip_suffix(['h', 'm', 's']) {
        Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => Ok(()),
        _ => Err(Refusal::invalid("must be a whole number and then h, m or s, such as 5m")),
    }
}

/// Kueue's v1beta1 has a second name for `MayStopSearch`.
fn check_fungibility(queue: &Field, field: &Field, old_name: &str) -> Result<(), Refusal> {
    if field.says(old_name) && queue.get("apiVersion").text()?.ends_with("/v1beta1") {
        return Ok(());
    }
    field.one_of(&["MayStopSearch", "TryNextFlavor"])
}
