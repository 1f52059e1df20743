//! The checks that every object's `metadata` passes.

use super::{Kind, Labels, ObjectKey, Refusal, Time, Within, check_subdomain};
use crate::proto as pb;

/// The name may be missing here, because a question needs none.
pub(super) fn check(kind: Kind, metadata: Option<&pb::ObjectMeta>) -> Result<(), Refusal> {
    let Some(pb::ObjectMeta {
        name,
        generate_name: _,
        namespace,
        labels,
        annotations: _,
        finalizers: _,
        owner_references: _,
        creation_timestamp,
        deletion_timestamp,
        uid: _,
    }) = metadata
    else {
        return Ok(());
    };
    if !name.is_empty() {
        check_subdomain(name).within("metadata.name")?;
    }
    ObjectKey::namespace_of(kind, namespace).within("metadata.namespace")?;
    Labels::check(labels).within("metadata.labels")?;
    Time::parse_optional(creation_timestamp.as_ref()).within("metadata.creationTimestamp")?;
    Time::parse_optional(deletion_timestamp.as_ref()).within("metadata.deletionTimestamp")?;
    Ok(())
}

/// The labels of metadata that has passed [`check`].
pub(super) fn labels(metadata: Option<&pb::ObjectMeta>) -> Labels {
    metadata.iter().flat_map(|metadata| &metadata.labels).map(|(key, value)| (key.into(), value.into())).collect()
}
