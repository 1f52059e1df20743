use super::*;
use crate::cel::Field::{self, *};
use crate::proto::managed_cluster::{Condition, Version};

fn reads(source: &str) -> Vec<Field> {
    Program::compile(source).unwrap().reads().to_vec()
}

#[test]
fn a_program_reads_what_lies_under_its_literal_paths() {
    for (source, expected) in [
        ("1 < 2 && managedCluster.kind == 'x'", &[][..]),
        ("managedCluster.scores('usage') == []", &[]),
        ("managedCluster.scores(managedCluster.metadata.labels.a) == []", &[Labels]),
        ("has(managedCluster.metadata.labels) || managedCluster['spec'].?taints.hasValue()", &[Labels, Taints]),
        ("managedCluster.metadata.name == 'a'", &[OtherMetadata]),
        ("managedCluster.status.clusterClaims.exists(c, c.name == 'a')", &[Claims]),
        ("managedCluster.status.capacity[managedCluster.metadata.annotations.a] == ''", &[Annotations, Capacity]),
        ("managedCluster.spec['tai' + 'nts'] == []", &[Taints, OtherSpec]),
        ("[{'spec': 1}].all(managedCluster, managedCluster.spec == 1)", &[]),
        ("[managedCluster].all(c, c.spec.hubAcceptsClient)", Field::under(&[])),
    ] {
        assert_eq!(reads(source), expected, "{source}");
    }
}

#[test]
fn each_edit_of_a_cluster_differs_in_its_own_field() {
    type Edit = fn(&mut pb::ObjectMeta, &mut Spec, &mut Status);
    let edits: [(Field, Edit); 10] = [
        (Labels, |metadata, _, _| metadata.labels.clear()),
        (Annotations, |metadata, _, _| metadata.annotations.extend([("a".into(), "b".into())])),
        (OtherMetadata, |metadata, _, _| metadata.finalizers.push("a".into())),
        (Taints, |_, spec, _| spec.taints[0].value = "now".into()),
        (OtherSpec, |_, spec, _| spec.hub_accepts_client = true),
        (Claims, |_, _, status| status.cluster_claims.push(Claim::default())),
        (Capacity, |_, _, status| status.capacity.extend([("cpu".into(), "1".into())])),
        (Allocatable, |_, _, status| status.allocatable.extend([("cpu".into(), "17".into())])),
        (Version, |_, _, status| status.version = Some(Version { kubernetes: "v1.34.0".into() })),
        (Conditions, |_, _, status| status.conditions.push(Condition::default())),
    ];
    let before = Subject::new(&cluster());
    assert_eq!(before.differences(&Subject::new(&cluster())), []);
    for (field, edit) in edits {
        let mut edited = cluster();
        edit(edited.metadata.as_mut().unwrap(), edited.spec.as_mut().unwrap(), edited.status.as_mut().unwrap());
        let after = Subject::new(&edited);
        assert_eq!(before.differences(&after), [field]);
        assert_eq!(after.differences(&before), [field]);
    }
}

#[test]
fn a_slow_function_adds_to_the_cost_but_not_to_what_the_limit_counts() {
    let run = |source: &str| Program::compile(source).unwrap().evaluate_with_cost(&Subject::new(&cluster()), &[]);
    let (_, plain) = run("dyn('1.2.3') != null");
    for slow in ["semver('1.2.3')", "quantity('1.2')", "'1'.parseJSON()", "'a'.matches('a+')"] {
        assert!(run(&format!("{slow} != null")).1 > plain, "{slow}");
    }
    let list = format!("[{}]", "1,".repeat(60));
    let (result, cost) = run(&format!("{list}.all(a, {list}.all(b, isQuantity('1')))"));
    assert_eq!(result, Ok(true));
    assert!(cost > crate::cel::cost::MAX_STEPS, "{cost}");
}
