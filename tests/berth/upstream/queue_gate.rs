//! Kueue's tests of its pod webhook.

use serde_json::json;

use crate::support::{Berth, objects::*};

#[tokio::test]
async fn a_managed_pod_gets_the_gate_the_label_and_the_finalizer() {
    let berth = Berth::start().await;
    for (rule, manage_all, pod, managed) in [
        ("a queue name makes a pod managed", false, pod("a").namespace("team").queue("jobs"), true),
        ("but not in kube-system", false, pod("b").namespace("kube-system").queue("jobs"), false),
        ("a pod with no queue name is left alone", false, pod("c").namespace("team"), false),
        ("unless the settings take all pods", true, pod("d").namespace("team"), true),
        ("and even then not in kube-system", true, pod("e").namespace("kube-system"), false),
    ] {
        berth.apply(settings(json!({"queueing": {"manageJobsWithoutQueueName": manage_all}}))).await;
        let admitted = berth.try_admit(&pod).await.unwrap().pod;
        let stored = berth.try_place(&pod).await.unwrap().pod;

        for pod in [admitted.unwrap(), stored.unwrap()] {
            let (metadata, spec) = (pod.metadata.unwrap(), pod.spec.unwrap());
            let if_managed = |mark: &str| Vec::from_iter(managed.then(|| mark.to_owned()));
            let gates = Vec::from_iter(spec.scheduling_gates.into_iter().map(|gate| gate.name));
            assert_eq!(gates, if_managed("kueue.x-k8s.io/admission"), "{rule}");
            assert_eq!(metadata.labels.get("kueue.x-k8s.io/managed"), if_managed("true").first(), "{rule}");
            assert_eq!(metadata.finalizers, if_managed("kueue.x-k8s.io/managed"), "{rule}");
        }
    }
}
