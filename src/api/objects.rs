//! `Get` and `List`.

use std::{cell::LazyCell, collections::BTreeMap, ops::Deref};

use super::{
    View,
    page::{page, resume_after},
    queue_status::{cohort_status, queue_status},
};
use crate::{
    fleet::{Fleet, QuotaTree, Stored, pod_as_placed, quota_in_use},
    model::{Kind, Labels, ObjectKey, Refusal, Selector, Within},
    proto::{self as pb, object::Kind as Stated},
};

pub fn get(view: &View<'_>, request: &pb::GetRequest) -> Result<pb::GetResponse, Refusal> {
    let pb::GetRequest { object, min_revision: _ } = request;
    let key = object.as_ref().ok_or_else(Refusal::required).and_then(ObjectKey::parse).within("object")?;
    let key = view.scope.check_key(key)?;
    let quota = LazyCell::new(|| quota_in_use(view.fleet));
    let stored = view.fleet.object(&key).map(|stored| shown(view.fleet, &quota, stored));
    let object = stored.or_else(|| (key.kind == Kind::Cohort).then(|| named_cohort(&quota, &key))?);
    let object = object.ok_or_else(|| Refusal::not_found(format!("there is no {key}")))?;
    Ok(pb::GetResponse { object: Some(object), revision: view.revision(), stale: view.stale })
}

pub fn list(view: &View<'_>, request: &pb::ListRequest) -> Result<pb::ListResponse, Refusal> {
    let pb::ListRequest { kind, namespace, selector, page_size, page_token, min_revision: _ } = request;
    let kind = Kind::parse(*kind).within("kind")?;
    let namespace =
        if namespace.is_empty() { "" } else { ObjectKey::namespace_of(kind, namespace).within("namespace")? };
    view.scope.check(namespace)?;
    let selector: Selector = selector.parse().within("selector")?;
    let after = resume_after(page_token)?.map(|after| after.object(kind));

    let quota = LazyCell::new(|| quota_in_use(view.fleet));
    let start = ObjectKey::new(kind, namespace, "");
    let listed = view.fleet.objects_from(after.clone().map_or(start.clone(), |after| after.max(start)));
    let entries = listed
        .take_while(|stored| namespace.is_empty() || stored.object.key().namespace == namespace)
        .filter(|stored| {
            Some(stored.object.key()) != after.as_ref() && view.scope.allows(&stored.object.key().namespace)
        })
        .filter(|stored| selector.0.is_empty() || stored.object.matches(&selector))
        .map(|stored| (stored.object.key().workload(), shown(view.fleet, &quota, stored)));
    let (objects, next_page_token) = match kind {
        Kind::Cohort if selector.matches(&Labels::default()) => {
            let members = view.fleet.quota_tree().shape.members.iter().filter(|member| !member.is_queue);
            let keys = members
                .map(|it| ObjectKey::global(kind, it.name.clone()))
                .filter(|key| Some(key) > after.as_ref() && view.fleet.object(key).is_none());
            let mut all: BTreeMap<_, _> =
                keys.filter_map(|key| Some((key.workload(), named_cohort(&quota, &key)?))).collect();
            all.extend(entries);
            page(all.into_iter(), *page_size)
        }
        _ => page(entries, *page_size),
    };
    Ok(pb::ListResponse { objects, next_page_token, revision: view.revision(), stale: view.stale })
}

/// The stored message, with what the fleet knows about it besides.
fn shown(fleet: &Fleet, quota: &impl Deref<Target = QuotaTree>, stored: &Stored) -> pb::Object {
    let key = stored.object.key();
    let mut message = stored.object.to_message();
    match &mut message.kind {
        Some(Stated::Pod(pod)) => {
            *pod = pod_as_placed(std::mem::take(pod), fleet.decision(&key.workload()).map(AsRef::as_ref))
        }
        Some(Stated::ClusterQueue(queue)) => queue.status = queue_status(fleet, quota, &key.name),
        Some(Stated::Cohort(cohort)) => cohort.status = cohort_status(quota, &key.name),
        _ => {}
    }
    pb::Object { revision: stored.revision.0, submitted_spec: None, ..message }
}

/// A cohort exists once something names it. Until it is created, it has the revision 0.
fn named_cohort(quota: &QuotaTree, key: &ObjectKey) -> Option<pb::Object> {
    let status = cohort_status(quota, &key.name)?;
    let metadata = pb::ObjectMeta { name: key.name.to_string(), ..Default::default() };
    let cohort = pb::Cohort { metadata: Some(metadata), spec: None, status: Some(status) };
    Some(pb::Object { kind: Some(Stated::Cohort(cohort)), ..Default::default() })
}
