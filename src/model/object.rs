//! An object of any kind, in both its forms: the message that is stored, and the model that rules read.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::{
    AddOnScores, Claim, ClusterQueue, ClusterSet, Cohort, DEFAULT_NAMESPACE, DisruptionBudget, Flavor, Kind, Labels,
    LimitRange, LocalQueue, Name, ObjectKey, Placement, Pod, PriorityClass, Reach, Refusal, RuntimeClass,
    SavedDecision, Selector, Settings, StorageClass, StoreFormat, Taint, Target, Within, check_subdomain, limits,
    metadata,
    queue::parse_levels,
    refusal::known,
    refusal::{each, ensure},
    store_format::has_late_time,
};
use crate::{
    cel::Dialect,
    proto::{self as pb, object::Kind as Stated, pod::PreemptionPolicy},
};

pub const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";

#[derive(Debug, Clone)]
pub struct Object(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    key: ObjectKey,
    bytes: Bytes,
    body: Body,
    has_late_time: bool,
}

#[derive(Debug)]
pub enum Body {
    Settings(Arc<Settings>),
    Namespace(Labels),
    LimitRange(Box<LimitRange>),
    RuntimeClass(Box<RuntimeClass>),
    PriorityClass(PriorityClass),
    /// Node labels, the widest first.
    Topology(Vec<Name>),
    Cohort(Box<Cohort>),
    StorageClass(Box<StorageClass>),
    Volume(Reach),
    Claim(Box<Claim>),
    DisruptionBudget(Box<DisruptionBudget>),
    Flavor(Box<Flavor>),
    ClusterQueue(Box<ClusterQueue>),
    LocalQueue(LocalQueue),
    ClusterSet(ClusterSet),
    Binding,
    Target(Arc<Target>),
    Scores(Arc<AddOnScores>),
    Placement(Arc<Placement>),
    /// A decision that OCM made, or a part of one.
    Adoption {
        placement: Name,
        clusters: Vec<Name>,
    },
    SavedDecision(Box<SavedDecision>),
    /// Also a Job.
    Pod(Arc<Pod>),
}

impl Object {
    pub fn parse(mut message: pb::Object) -> Result<Self, Refusal> {
        let kind = message.kind();
        // These belong to a request, to an answer and to the store, so they are no part of what a caller states.
        message.expected_revision = None;
        message.revision = 0;
        message.submitted_spec = None;
        if let Some(metadata) = message.metadata_mut() {
            metadata.namespace =
                ObjectKey::namespace_of(kind, &metadata.namespace).within("metadata.namespace")?.into();
        }
        Self::of_forms(&message, message.encode_to_vec().into())
    }

    /// The object that an edit of this one's message makes.
    pub fn revise(&self, message: &pb::Object) -> Result<Self, Refusal> {
        let bytes = message.encode_to_vec();
        if bytes == self.0.bytes { Ok(self.clone()) } else { Self::of_forms(message, bytes.into()) }
    }

    pub fn decode(bytes: Bytes) -> Result<Self, Refusal> {
        let message = pb::Object::decode(&*bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        // A copy, so that the object does not keep alive the buffer that a whole table was read into.
        Self::of_forms(&message, Bytes::copy_from_slice(&bytes))
    }

    fn of_forms(message: &pb::Object, bytes: Bytes) -> Result<Self, Refusal> {
        let stated = message.kind.as_ref().ok_or_else(|| Refusal::invalid("the object has no kind"))?;
        let metadata = message.metadata().ok_or_else(Refusal::required).within("metadata.name")?;
        let key = ObjectKey::checked(message.kind(), &metadata.namespace, &metadata.name).within("metadata")?;
        if !matches!(key.kind, Kind::Placement | Kind::Pod) {
            metadata::check(key.kind, Some(metadata))?;
        }
        let body = Body::parse(&key.name, metadata, stated, &bytes)?;
        Ok(Self(Arc::new(Parts { key, bytes, body, has_late_time: has_late_time(message) })))
    }

    pub fn key(&self) -> &ObjectKey {
        &self.0.key
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    pub fn body(&self) -> &Body {
        &self.0.body
    }

    /// The oldest store format whose releases read this object rightly. The commit that stores it raises the store's
    /// format to at least this.
    pub fn store_format(&self) -> StoreFormat {
        match self.body() {
            _ if self.0.has_late_time || self.has_options() => StoreFormat::SECOND,
            Body::Placement(placement) if uses_extended_cel(placement) => StoreFormat::SECOND,
            Body::LimitRange(_)
            | Body::Topology(_)
            | Body::Cohort(_)
            | Body::StorageClass(_)
            | Body::Volume(_)
            | Body::Claim(_)
            | Body::DisruptionBudget(_) => StoreFormat::SECOND,
            Body::Pod(pod) if pod.is_job || pod.needs_second_format => StoreFormat::SECOND,
            Body::ClusterQueue(queue) if queue.is_shared() => StoreFormat::SECOND,
            Body::Flavor(flavor) if flavor.topology.is_some() => StoreFormat::SECOND,
            Body::Placement(placement) if placement.has_say_in_moves() => StoreFormat::SECOND,
            Body::Settings(settings) if settings.needs_second_format() => StoreFormat::SECOND,
            _ => StoreFormat::FIRST,
        }
    }

    pub fn to_message(&self) -> pb::Object {
        pb::Object::decode(&*self.0.bytes).expect("the bytes were encoded from a message, or decoded to one")
    }

    pub fn target(&self) -> Option<&Arc<Target>> {
        if let Body::Target(target) = self.body() { Some(target) } else { None }
    }

    pub fn placement(&self) -> Option<&Arc<Placement>> {
        if let Body::Placement(placement) = self.body() { Some(placement) } else { None }
    }

    pub fn pod(&self) -> Option<&Arc<Pod>> {
        if let Body::Pod(pod) = self.body() { Some(pod) } else { None }
    }

    pub fn has_options(&self) -> bool {
        self.pod().is_some_and(|pod| pod.has_options) || self.placement().is_some_and(|it| it.options.is_some())
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        match self.body() {
            Body::Target(target) => selector.matches(&target.labels),
            Body::Placement(placement) => selector.matches(&placement.labels),
            Body::Pod(pod) => selector.matches(&pod.labels),
            _ => self.to_message().metadata().is_some_and(|metadata| selector.matches(&metadata.labels)),
        }
    }

    pub fn taints(&self) -> &[Taint] {
        self.target().map_or(&[], |target| &target.taints)
    }
}

fn uses_extended_cel(placement: &Placement) -> bool {
    let mut programs = placement.predicates.iter().flat_map(|predicate| &predicate.programs);
    programs.any(|program| program.dialect() == Dialect::Extended)
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Body {
    fn parse(name: &Name, metadata: &pb::ObjectMeta, message: &Stated, bytes: &Bytes) -> Result<Self, Refusal> {
        fn spec<S: Default, T>(spec: &Option<S>, parse: impl Fn(&S) -> Result<T, Refusal>) -> Result<T, Refusal> {
            parse(spec.as_ref().unwrap_or(&S::default())).within("spec")
        }
        Ok(match message {
            Stated::Settings(settings) => {
                ensure(name == DEFAULT_NAMESPACE, "metadata.name", "must be \"default\": a fleet has one Settings")?;
                Self::Settings(spec(&settings.spec, Settings::parse)?.into())
            }
            Stated::Namespace(_) => Self::Namespace(metadata::labels(Some(metadata))),
            Stated::LimitRange(range) => Self::LimitRange(spec(&range.spec, LimitRange::parse)?.into()),
            Stated::RuntimeClass(class) => Self::RuntimeClass(RuntimeClass::parse(class)?.into()),
            Stated::PriorityClass(class) => {
                let policy: PreemptionPolicy = known(class.preemption_policy).within("preemptionPolicy")?;
                Self::PriorityClass(PriorityClass {
                    value: class.value,
                    is_global_default: class.global_default,
                    never_preempts: policy == PreemptionPolicy::Never,
                })
            }
            Stated::WorkloadPriorityClass(class) => {
                Self::PriorityClass(PriorityClass { value: class.value, ..PriorityClass::default() })
            }
            Stated::Topology(topology) => Self::Topology(spec(&topology.spec, parse_levels)?),
            Stated::Cohort(cohort) => Self::Cohort(spec(&cohort.spec, Cohort::parse)?.into()),
            Stated::StorageClass(class) => Self::StorageClass(StorageClass::parse(metadata, class)?.into()),
            Stated::PersistentVolume(volume) => Self::Volume(spec(&volume.spec, Reach::of_volume)?),
            Stated::PersistentVolumeClaim(claim) => {
                Self::Claim(spec(&claim.spec, |spec| Ok(Claim::new(metadata, spec)))?.into())
            }
            Stated::PodDisruptionBudget(budget) => Self::DisruptionBudget(DisruptionBudget::parse(budget)?.into()),
            Stated::Job(job) => Self::Pod(Pod::of_job(job)?.into()),
            Stated::ResourceFlavor(flavor) => Self::Flavor(spec(&flavor.spec, Flavor::parse)?.into()),
            Stated::ClusterQueue(queue) => Self::ClusterQueue(spec(&queue.spec, ClusterQueue::parse)?.into()),
            Stated::LocalQueue(queue) => Self::LocalQueue(spec(&queue.spec, LocalQueue::parse)?),
            Stated::ManagedClusterSet(set) => {
                Self::ClusterSet(ClusterSet::parse(name, set).within("spec.clusterSelector")?)
            }
            Stated::ManagedClusterSetBinding(binding) => {
                let set = binding.spec.as_ref().map_or("", |spec| &spec.cluster_set);
                ensure(set == name, "spec.clusterSet", "must be the same as the binding's name")?;
                Self::Binding
            }
            Stated::ManagedCluster(cluster) => {
                Self::Target(Target::of_cluster(name.clone(), cluster, bytes.clone())?.into())
            }
            Stated::Node(node) => Self::Target(Target::of_node(name.clone(), node, bytes.clone())?.into()),
            Stated::AddOnPlacementScore(score) => {
                Self::Scores(AddOnScores::parse(score.status.as_ref()).within("status")?.into())
            }
            Stated::Placement(placement) => Self::Placement(Placement::parse(placement)?.into()),
            Stated::PlacementDecision(decision) => Self::parse_adoption(metadata, decision)?,
            Stated::SavedDecision(saved) => Self::SavedDecision(SavedDecision::parse(saved)?.into()),
            Stated::Pod(pod) => Self::Pod(Pod::parse(pod)?.into()),
        })
    }

    fn parse_adoption(metadata: &pb::ObjectMeta, decision: &pb::PlacementDecision) -> Result<Self, Refusal> {
        let listed = decision.status.as_ref().map_or(&[][..], |status| &status.decisions);
        let clusters = each(listed, limits::OBJECTS_PER_WRITE, |cluster| {
            check_subdomain(&cluster.cluster_name).map(|()| Name::from(&cluster.cluster_name)).within("clusterName")
        });
        let placement = metadata.labels.get(PLACEMENT_LABEL).map(Name::from).unwrap_or_default();
        Ok(Self::Adoption { placement, clusters: clusters.within("status.decisions")? })
    }
}
