//! Helm's hooks, which `helm template` prints among a chart's other objects.

use std::fmt::Display;

use super::{field::Field, warnings::Warner};
use crate::text::listed;

const ANNOTATION: &str = "helm.sh/hook";

/// Whether only `helm test` creates the object. Installing the chart does not, so it takes no room in the cluster.
/// A pod that is on a node has been created all the same.
pub fn is_test(object: &Field) -> bool {
    let metadata = object.get("metadata");
    let annotations = metadata.get("annotations");
    let events = annotations.get(ANNOTATION).text().unwrap_or_default();
    events.split(',').all(|event| matches!(event.trim(), "test" | "test-success" | "test-failure"))
        && !object.get("spec").get("nodeName").is_stated()
}

/// A warning that names the tests that were passed over, if there were any.
pub fn skipped_tests(names: &[impl Display]) -> Option<String> {
    let listed = listed(names, names.len());
    (!names.is_empty()).then(|| format!("skipped Helm's test hooks ({ANNOTATION}), which no install creates: {listed}"))
}

/// For a pod that is about to be stored.
pub fn warn_if_hook(pod: &Field, warner: &mut Warner) {
    let metadata = pod.get("metadata");
    let annotations = metadata.get("annotations");
    let hook = annotations.get(ANNOTATION);
    if hook.is_stated() && !pod.get("spec").get("nodeName").is_stated() {
        warner.warn(&hook, "Helm runs this pod once, but Berth keeps it until it is deleted or reported finished");
    }
}
