//! What upstream's schemas refuse or warn of, beyond what the model needs of a value.
//!
//! These rules hold for what arrives, as a message or as a manifest, and never for what is loaded: an earlier release
//! may have stored an object that breaks one.

use std::collections::{BTreeMap, BTreeSet};

use prost_types::value::Kind as Value;

use crate::{
    model::{MEMORY, Object, Refusal, Within, built_in_priority, check_namespace, check_subdomain},
    proto::{
        self as pb,
        decision_strategy::{DecisionGroup, GroupStrategy},
        managed_cluster::{Claim, Condition},
        object::Kind as Stated,
    },
    quantity::{NANOS_PER_UNIT, Quantity},
    text::quoted,
};

/// The compiled regular expressions of one placement, which stay in memory for as long as it is stored.
const PATTERN_BYTES_PER_PLACEMENT: usize = 256 << 10;
const PATTERN_BYTES_PER_WRITE: usize = 256 << 20;

const HIGHEST_USER_PRIORITY: i32 = 1_000_000_000;

pub fn check(object: &pb::Object) -> Result<(), Refusal> {
    match &object.kind {
        Some(Stated::Placement(placement)) => {
            let strategy = placement.spec.as_ref().and_then(|spec| spec.decision_strategy.as_ref());
            let groups = strategy.and_then(|strategy| strategy.group_strategy.as_ref());
            groups.map_or(Ok(()), check_groups).within("spec.decisionStrategy.groupStrategy")
        }
        Some(Stated::ManagedCluster(cluster)) => {
            cluster.status.as_ref().map_or(Ok(()), check_cluster_status).within("status")
        }
        Some(Stated::AddOnPlacementScore(score)) => {
            let scores = score.status.iter().flat_map(|status| &status.scores);
            check_unique(scores.map(|score| &score.name), "name").within("status.scores")
        }
        Some(Stated::ClusterQueue(queue)) => {
            let groups = queue.spec.as_ref().map_or(&[][..], |spec| &spec.resource_groups);
            check_resource_groups(groups).within("spec.resourceGroups")
        }
        Some(Stated::Cohort(cohort)) => {
            let groups = cohort.spec.as_ref().map_or(&[][..], |spec| &spec.resource_groups);
            check_resource_groups(groups).within("spec.resourceGroups")
        }
        Some(Stated::WorkloadPriorityClass(class)) => check_length(&class.description, 2048).within("description"),
        Some(Stated::PriorityClass(class)) => check_priority_class(class),
        Some(Stated::RuntimeClass(class)) if !class.handler.is_empty() => {
            // Kubernetes has one rule for both.
            check_namespace(&class.handler).within("handler")
        }
        _ => Ok(()),
    }
}

/// What is counted over all the objects of one request.
#[derive(Default)]
pub struct Tally {
    pattern_bytes: usize,
    first_fraction: Option<String>,
    more_fractions: usize,
}

impl Tally {
    pub fn add_message(&mut self, object: &pb::Object, origin: &str) {
        match (fractional_bytes(object, ""), &self.first_fraction) {
            (None, _) => {}
            (Some(warning), None) => self.first_fraction = Some(format!("{origin}: {warning}")),
            (Some(_), Some(_)) => self.more_fractions += 1,
        }
    }

    pub fn add_object(&mut self, object: &Object) -> Result<(), Refusal> {
        self.pattern_bytes += pattern_bytes(object);
        if self.pattern_bytes > PATTERN_BYTES_PER_WRITE {
            let limit = PATTERN_BYTES_PER_WRITE >> 20;
            return Err(Refusal::too_large(format!("the regular expressions of one write may compile to {limit} MiB")));
        }
        Ok(())
    }

    pub fn warning(self) -> Option<String> {
        match self.more_fractions {
            0 => self.first_fraction,
            more => Some(format!("{} (and the like in {more} more objects)", self.first_fraction?)),
        }
    }
}

/// The memory that an object's regular expressions keep. A few bytes of text can compile to a hundred kilobytes, so
/// the limits on a request's size do not bound it.
fn pattern_bytes(object: &Object) -> usize {
    let predicates = object.placement().into_iter().flat_map(|placement| &placement.predicates);
    predicates.flat_map(|predicate| &predicate.programs).map(|program| program.pattern_bytes()).sum()
}

pub fn check_pattern_bytes(object: &Object) -> Result<(), Refusal> {
    match pattern_bytes(object) {
        ..=PATTERN_BYTES_PER_PLACEMENT => Ok(()),
        bytes => {
            let (size, limit) = (bytes.div_ceil(1024), PATTERN_BYTES_PER_PLACEMENT / 1024);
            let message = format!("their regular expressions compile to {size} KiB, and the limit is {limit} KiB");
            Err(Refusal::too_large(message).within("spec.predicates"))
        }
    }
}

/// A warning of the first amount of memory or storage that is not a whole number of bytes, such as `512m` for `512Mi`.
/// `path` is where the object is in its manifest.
pub fn fractional_bytes(object: &pb::Object, path: &str) -> Option<String> {
    let in_list = |amounts: &BTreeMap<String, String>| {
        amounts.iter().find_map(|(resource, amount)| Some(format!("[{resource}]: {}", fraction(resource, amount)?)))
    };
    let in_containers = |containers: &[pb::Container]| {
        containers.iter().enumerate().find_map(|(index, container)| {
            let resources = container.resources.as_ref()?;
            let found = under("requests", in_list(&resources.requests));
            let found = found.or_else(|| under("limits", in_list(&resources.limits)))?;
            Some(format!("[{index}].resources.{found}"))
        })
    };
    let found = match object.kind.as_ref()? {
        Stated::Pod(pb::Pod { spec: Some(spec), .. }) => under("spec.containers", in_containers(&spec.containers))
            .or_else(|| under("spec.initContainers", in_containers(&spec.init_containers)))
            .or_else(|| under("spec.overhead", in_list(&spec.overhead))),
        Stated::RuntimeClass(class) => under("overhead.podFixed", in_list(&class.overhead.as_ref()?.pod_fixed)),
        Stated::Node(node) => under("status.allocatable", in_list(&node.status.as_ref()?.allocatable)),
        Stated::ClusterQueue(queue) => {
            let mut flavors = queue.spec.as_ref()?.resource_groups.iter().flat_map(|group| &group.flavors);
            flavors.find_map(|flavor| {
                let found = flavor.resources.iter().find_map(|quota| fraction(&quota.name, &quota.nominal_quota))?;
                Some(format!("spec.resourceGroups: the nominalQuota of flavor {}: {found}", quoted(&flavor.name)))
            })
        }
        _ => None,
    };
    if path.is_empty() { found } else { under(&format!("{path}."), found) }
}

fn under(parent: &str, found: Option<String>) -> Option<String> {
    found.map(|found| format!("{parent}{found}"))
}

fn fraction(resource: &str, amount: &str) -> Option<String> {
    if !matches!(resource, MEMORY | "ephemeral-storage") {
        return None;
    }
    let quantity = amount.parse::<Quantity>().ok().filter(|quantity| quantity.nanos() % NANOS_PER_UNIT != 0)?;
    let bytes = quantity.amount(resource);
    // The API server prints 1.1Gi in thousandths too, and that is no slip.
    let hint = match amount.trim().strip_suffix('m') {
        Some(number) if bytes < 1024 => format!("; did you mean {number}Mi?"),
        _ => String::new(),
    };
    Some(format!("{} of {resource} is not a whole number of bytes, and counts as {bytes}{hint}", quoted(amount)))
}

fn check_groups(strategy: &GroupStrategy) -> Result<(), Refusal> {
    let GroupStrategy { decision_groups, clusters_per_decision_group } = strategy;
    // The schema's pattern holds only for text: OCM takes a count of 0, as no limit.
    if let Some(Value::StringValue(text)) = clusters_per_decision_group.as_ref().and_then(|size| size.kind.as_ref()) {
        let digits = text.strip_suffix('%').filter(|digits| digits.starts_with(|c| matches!(c, '1'..='9')));
        let rule = "must be a whole number, or a whole percentage from \"1%\" to \"100%\"";
        let is_percentage = matches!(digits.map(str::parse::<u8>), Some(Ok(1..=100)));
        require(is_percentage, rule).within("clustersPerDecisionGroup")?;
    }
    let check_group = |DecisionGroup { group_name, group_cluster_selector }: &DecisionGroup| {
        // The model checks the rest of the pattern, which is that of a label's value.
        require(group_name.len() >= 2, "must be at least 2 characters").within("groupName")?;
        let rule = "is required; write {} for a group that takes every remaining cluster";
        require(group_cluster_selector.is_some(), rule).within("groupClusterSelector")
    };
    check_each(decision_groups, check_group).within("decisionGroups")
}

/// Only what is stated is checked. A status that people write seldom has a condition's reason or message.
fn check_cluster_status(status: &pb::managed_cluster::Status) -> Result<(), Refusal> {
    let check_claim = |Claim { name, value }: &Claim| {
        check_length(name, 253).within("name")?;
        check_length(value, 1024).within("value")
    };
    check_each(&status.cluster_claims, check_claim).within("clusterClaims")?;
    check_each(&status.conditions, check_condition).within("conditions")?;
    check_unique(status.conditions.iter().map(|condition| &condition.r#type), "type").within("conditions")
}

fn check_condition(condition: &Condition) -> Result<(), Refusal> {
    let Condition { r#type, status, reason, message, last_transition_time: _ } = condition;
    let (domain, name) = r#type.split_once('/').map_or((None, &r#type[..]), |(domain, name)| (Some(domain), name));
    let is_type = domain.is_none_or(|domain| check_subdomain(domain).is_ok())
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.ends_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    require(is_type, "must be letters, digits, '-', '_' and '.', optionally after a domain and '/'").within("type")?;
    check_length(r#type, 316).within("type")?;

    let is_status = matches!(status.as_str(), "" | "True" | "False" | "Unknown");
    require(is_status, "must be \"True\", \"False\" or \"Unknown\"").within("status")?;

    let is_reason = reason.starts_with(|c: char| c.is_ascii_alphabetic())
        && !reason.ends_with([',', ':'])
        && reason.chars().all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c));
    require(reason.is_empty() || is_reason, "must be one word, such as ClusterAvailable").within("reason")?;
    check_length(reason, 1024).within("reason")?;
    check_length(message, 32_768).within("message")
}

fn check_resource_groups(groups: &[pb::cluster_queue::ResourceGroup]) -> Result<(), Refusal> {
    let at_most = |count: usize, limit: usize, what: &str| {
        if count > limit {
            Err(Refusal::too_large(format!("has {count} {what}, and the limit is {limit}")))
        } else {
            Ok(())
        }
    };
    check_each(groups, |group| {
        Refusal::past_limit(group.covered_resources.len(), 64).within("coveredResources")?;
        at_most(group.flavors.iter().map(|flavor| flavor.resources.len()).sum(), 512, "quotas").within("flavors")
    })?;
    at_most(groups.iter().map(|group| group.flavors.len()).sum(), 256, "flavors in all")?;
    at_most(groups.iter().map(|group| group.covered_resources.len()).sum(), 256, "covered resources in all")
}

fn check_priority_class(class: &pb::PriorityClass) -> Result<(), Refusal> {
    let name = class.metadata.as_ref().map_or("", |metadata| &metadata.name);
    match built_in_priority(name) {
        Some(value) => require(class.value == value, &format!("must be {value} for {name}")).within("value"),
        None => {
            let rule = "may begin with \"system-\" only for Kubernetes' own two classes";
            require(!name.starts_with("system-"), rule).within("metadata.name")?;
            let rule = format!("must be at most {HIGHEST_USER_PRIORITY}");
            require(class.value <= HIGHEST_USER_PRIORITY, &rule).within("value")
        }
    }
}

fn check_each<T>(entries: &[T], check: impl Fn(&T) -> Result<(), Refusal>) -> Result<(), Refusal> {
    entries.iter().enumerate().try_for_each(|(index, entry)| check(entry).within(format_args!("[{index}]")))
}

/// For a list that upstream treats as a map, with `field` as the key.
fn check_unique<'a>(mut keys: impl Iterator<Item = &'a String>, field: &str) -> Result<(), Refusal> {
    let mut seen = BTreeSet::new();
    match keys.position(|key| !seen.insert(key)) {
        Some(index) => Err(Refusal::invalid("repeats an earlier one").within(format_args!("[{index}].{field}"))),
        None => Ok(()),
    }
}

fn check_length(text: &str, limit: usize) -> Result<(), Refusal> {
    match text.chars().count() {
        length if length > limit => {
            Err(Refusal::too_large(format!("is {length} characters, and the limit is {limit}")))
        }
        _ => Ok(()),
    }
}

fn require(holds: bool, rule: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(rule)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::parse::ParsedObjects, model::StoreFormat};

    const OCM: &str = "cluster.open-cluster-management.io";

    fn read(kind: &str, body: &str) -> Result<ParsedObjects, Refusal> {
        let api_version = match kind {
            "Placement" => &format!("{OCM}/v1beta1"),
            "ManagedCluster" => &format!("{OCM}/v1"),
            "AddOnPlacementScore" => &format!("{OCM}/v1alpha1"),
            "PriorityClass" => "scheduling.k8s.io/v1",
            "RuntimeClass" => "node.k8s.io/v1",
            "ClusterQueue" => "kueue.x-k8s.io/v1beta2",
            _ => "v1",
        };
        let text = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a, namespace: a}}, {body}}}");
        // As messages, so that nothing rests on the manifest reader.
        let documents = crate::manifest::read(&[pb::File { name: String::new(), text }])?.documents;
        ParsedObjects::read(documents.into_iter().map(|document| document.object).collect(), &[], "", false)
    }

    fn with_cel(expressions: &[&str]) -> String {
        format!(
            "spec: {{predicates: [{{requiredClusterSelector: {{celSelector: {{celExpressions: {expressions:?}}}}}}}]}}"
        )
    }

    /// `X` in the body is replaced by a value that upstream takes, and then by one that it refuses.
    #[test]
    fn what_upstreams_schema_refuses_is_refused_by_name() {
        let groups = |strategy: &str| format!("spec: {{decisionStrategy: {{groupStrategy: {{{strategy}}}}}}}");
        let size = groups("clustersPerDecisionGroup: X");
        let covering = |count: usize| {
            let names = Vec::from_iter((0..count).map(|index| format!("r{index}")));
            let quotas = Vec::from_iter(names.iter().map(|name| format!("{{name: {name}, nominalQuota: 1}}")));
            format!("{{coveredResources: {names:?}, flavors: [{{name: a, resources: [{}]}}]}}", quotas.join(","))
        };
        for (kind, body, good, bad, field) in [
            ("Placement", &size[..], "1%", "0%", "clustersPerDecisionGroup"),
            ("Placement", &size, "100%", "150%", "clustersPerDecisionGroup"),
            ("Placement", &size, "0", "12.5%", "clustersPerDecisionGroup"),
            (
                "Placement",
                &groups("decisionGroups: [{groupName: X, groupClusterSelector: {}}]"),
                "eu",
                "''",
                "groupName",
            ),
            (
                "Placement",
                &groups("decisionGroups: [{groupName: eu, groupClusterSelector: X}]"),
                "{}",
                "~",
                "groupClusterSelector",
            ),
            ("ManagedCluster", "status: {conditions: [{type: Up, status: X}]}", "True", "true", "conditions[0].status"),
            ("ManagedCluster", "status: {conditions: [{type: X}]}", "a.io/Up", "Is up", "conditions[0].type"),
            ("ManagedCluster", "status: {conditions: [{type: Up, reason: X}]}", "LeaseOk", "lease ok", "reason"),
            ("ManagedCluster", "status: {conditions: [{type: Up}, {type: X}]}", "Joined", "Up", "conditions[1].type"),
            (
                "ManagedCluster",
                "status: {clusterClaims: [{name: a, value: X}]}",
                &"é".repeat(1024),
                &"e".repeat(1025),
                "value",
            ),
            ("AddOnPlacementScore", "status: {scores: [{name: a}, {name: X}]}", "b", "a", "scores[1].name"),
            ("ClusterQueue", "spec: {resourceGroups: [X]}", &covering(64), &covering(65), "coveredResources"),
            ("PriorityClass", "value: X", "1000000000", "1000000001", "value"),
            ("RuntimeClass", "handler: X", "kata-qemu", "kata_qemu", "handler"),
        ] {
            assert_eq!(read(kind, &body.replace('X', good)).err(), None, "{body}");
            let refusal = read(kind, &body.replace('X', bad)).err().expect(body);
            assert!(refusal.field.ends_with(field), "{body}: {refusal}");
        }
    }

    #[test]
    fn what_is_refused_on_arrival_still_loads() {
        let text = format!(
            "{{apiVersion: {OCM}/v1beta1, kind: Placement, metadata: {{name: a}}, \
             spec: {{decisionStrategy: {{groupStrategy: {{clustersPerDecisionGroup: 150%}}}}}}}}"
        );
        let message =
            crate::manifest::read(&[pb::File { name: String::new(), text }]).unwrap().documents.remove(0).object;
        assert!(check(&message).is_err());
        assert!(Object::decode(Object::parse(message).unwrap().bytes().clone()).is_ok());
    }

    #[test]
    fn a_fraction_of_a_byte_earns_a_warning() {
        let warnings = |requests: &str| {
            read("Pod", &format!("spec: {{containers: [{{}}, {{resources: {{requests: {{{requests}}}}}}}]}}"))
                .unwrap()
                .warnings
        };
        let expected = "objects[0]: spec.containers[1].resources.requests[memory]: \
                        \"512m\" of memory is not a whole number of bytes, and counts as 1; did you mean 512Mi?";
        assert_eq!(warnings("memory: 512m"), [expected]);
        assert_eq!(warnings("cpu: 512m, memory: 1.5Gi"), [""; 0]);
    }

    #[test]
    fn compiled_regular_expressions_are_weighed() {
        let heavy = "'a'.matches('[a-z]{1000}')";
        assert_eq!(read("Placement", &with_cel(&[r"'a'.matches('^[a-z0-9-]{1,63}$')"; 16])).err(), None);
        let refusal = read("Placement", &with_cel(&[heavy; 16])).err().unwrap();
        assert!(refusal.field == "spec.predicates" && refusal.message.contains("limit is 256 KiB"), "{refusal}");

        let placement = read("Placement", &with_cel(&[heavy])).unwrap().submissions.remove(0).object;
        let mut tally = Tally::default();
        let fitted = (0..100_000).take_while(|_| tally.add_object(&placement).is_ok()).count();
        assert_eq!(fitted, PATTERN_BYTES_PER_WRITE / pattern_bytes(&placement));
    }

    #[test]
    fn only_what_the_first_release_cannot_load_needs_the_second_store_format() {
        let until = |time: &str| format!("spec: {{taints: [{{key: a, effect: NoSelect, until: '{time}'}}]}}");
        let for_ever = "'9999-12-31T23:59:59Z'";
        for (kind, body, format) in [
            ("Placement", with_cel(&["[1].exists_one(n, n == 1)"]), StoreFormat::FIRST),
            ("Placement", with_cel(&["true", "[1].existsOne(n, n == 1)"]), StoreFormat::SECOND),
            ("ManagedCluster", until("9999-12-30T22:00:00Z"), StoreFormat::FIRST),
            ("ManagedCluster", until("9999-12-30T22:00:01Z"), StoreFormat::SECOND),
            (
                "ManagedCluster",
                format!("status: {{conditions: [{{type: Up, lastTransitionTime: {for_ever}}}]}}"),
                StoreFormat::SECOND,
            ),
            ("AddOnPlacementScore", format!("status: {{validUntil: {for_ever}}}"), StoreFormat::SECOND),
        ] {
            assert_eq!(read(kind, &body).unwrap().submissions[0].object.store_format(), format, "{body}");
        }
    }
}
