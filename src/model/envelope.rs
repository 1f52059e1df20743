//! What `pb::Object`'s kinds have in common.

use super::Kind;
use crate::proto::{self as pb, object::Kind as Stated};

macro_rules! for_each_kind {
    ($($kind:ident),* $(,)?) => {
        impl pb::Object {
            pub(crate) fn kind(&self) -> Kind {
                match &self.kind {
                    $(Some(Stated::$kind(_)) => Kind::$kind,)*
                    None => Kind::Unspecified,
                }
            }

            pub(crate) fn metadata(&self) -> Option<&pb::ObjectMeta> {
                match self.kind.as_ref()? {
                    $(Stated::$kind(object) => object.metadata.as_ref(),)*
                }
            }

            /// `None` only if the object has no kind.
            pub(crate) fn metadata_mut(&mut self) -> Option<&mut pb::ObjectMeta> {
                match self.kind.as_mut()? {
                    $(Stated::$kind(object) => Some(object.metadata.get_or_insert_default()),)*
                }
            }
        }

        $(impl From<pb::$kind> for pb::Object {
            fn from(object: pb::$kind) -> Self {
                Self { kind: Some(Stated::$kind(object)), ..Self::default() }
            }
        })*
    };
}

for_each_kind!(
    Settings,
    Namespace,
    RuntimeClass,
    PriorityClass,
    WorkloadPriorityClass,
    ResourceFlavor,
    ClusterQueue,
    LocalQueue,
    ManagedClusterSet,
    ManagedClusterSetBinding,
    ManagedCluster,
    AddOnPlacementScore,
    Node,
    Placement,
    PlacementDecision,
    Pod,
);
