//! What Berth has when a full sync begins, and whether it is this cluster's Berth at all.

use std::collections::HashSet;

use tonic::Code;

use super::{Mirror, Stored};
use crate::{
    bridge::{
        Context, Error,
        resource::{Key, Resource},
        role::Role,
        statement::{MARK, TRUE_NAME},
    },
    proto::{self as pb, object::Kind as Stated},
};

/// A Berth that has another cluster's targets would send this cluster's workloads to them.
pub async fn check_owner<R: Role>(context: &Context) -> Result<(), Error> {
    // A server that lacks this call would ignore a pod's options too, and move what must stay.
    match context.berth.get_status(pb::GetStatusRequest::default()).await {
        Err(status) if status.code() == Code::Unimplemented => {
            return Err(Error::Fatal("the server is too old for this bridge; upgrade it first".into()));
        }
        answer => answer?,
    };
    let mut marks = Vec::new();
    list(context, R::TARGETS, |key, object| marks.push((key, mark(&object).map(str::to_owned)))).await?;
    for (key, mark) in marks {
        let fault = match mark {
            Some(mark) if mark == context.cluster_id => continue,
            Some(mark) => format!("was mirrored from another cluster, whose kube-system has the UID {mark:?}"),
            None if context.cluster.get(&key).await?.is_some() => continue,
            None => "is not in this cluster".into(),
        };
        return Err(Error::Fatal(format!("Berth has {key}, which {fault}; check --server, or delete it from Berth")));
    }
    Ok(())
}

impl<'a> Mirror<'a> {
    /// Everything that bears the cluster's mark is dirty, so what the cluster no longer has will be deleted. Nothing else
    /// ever is.
    pub async fn of_what_berth_has<R: Role>(context: &'a Context) -> Result<Self, Error> {
        let mut mirror = Self {
            context,
            role: R::NAME,
            watches: R::WATCHES,
            // In shadow nothing follows from a write, and there is no lease by which to force one.
            is_guarded: R::IS_GUARDED && context.recorder.is_some(),
            dirty: Default::default(),
            stored: Default::default(),
            refused: Default::default(),
            held: Default::default(),
            is_held_sorted: true,
            true_keys: Default::default(),
            decisions: Default::default(),
            answered: Default::default(),
        };
        for resource in R::WATCHES {
            list(context, *resource, |key, object| mirror.take_stock(key, &object)).await?;
        }
        Ok(mirror)
    }

    /// States again what someone has deleted in Berth. The watch tells only of deletions that change a decision.
    pub async fn restate_the_missing<R: Role>(&mut self) -> Result<(), Error> {
        let mut present = HashSet::new();
        for resource in R::WATCHES.iter().filter(|resource| **resource != R::WORKLOADS) {
            list(self.context, *resource, |key, _| _ = present.insert(key)).await?;
        }
        let missing = self.stored.extract_if(|key, _| key.resource != R::WORKLOADS && !present.contains(key));
        self.dirty.extend(missing.map(|(key, _)| key));
        Ok(())
    }

    /// After a break the cluster is right. A placement adopts its pages. A pod that Berth placed, and that was never bound,
    /// may have been placed on a part of the truth.
    fn take_stock(&mut self, in_berth: Key, object: &pb::Object) {
        let Some(metadata) = object.metadata().filter(|_| mark(object) == Some(&self.context.cluster_id)) else {
            return;
        };
        let mut key = in_berth.clone();
        if let Some(name) = metadata.annotations.get(TRUE_NAME).filter(|_| key.resource == Resource::Pod) {
            key.name = name.into();
            self.true_keys.insert(in_berth.clone(), key.clone());
        }
        let has_node =
            matches!(&object.kind, Some(Stated::Pod(pod)) if pod.spec.iter().any(|it| !it.node_name.is_empty()));
        let stored = Stored {
            name: in_berth.name,
            uid: metadata.uid.clone(),
            revision: Some(object.revision),
            stated_at: object.revision,
            must_adopt: true,
            must_choose_again: has_node,
            ..Stored::default()
        };
        self.stored.insert(key.clone(), stored);
        self.dirty.insert(key);
    }
}

pub(super) fn mark(object: &pb::Object) -> Option<&str> {
    object.metadata()?.annotations.get(MARK).map(String::as_str)
}

async fn list(context: &Context, resource: Resource, mut take: impl FnMut(Key, pb::Object)) -> Result<(), Error> {
    let Some(kind) = resource.mirrored_as() else { return Ok(()) };
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page = context.berth.list(pb::ListRequest::default().with_kind(kind).with_page_token(token)).await?;
        for object in page.objects {
            let Some(metadata) = object.metadata() else { continue };
            take(resource.key(&metadata.namespace, &metadata.name), object);
        }
        next = Some(page.next_page_token).filter(|token| !token.is_empty());
    }
    Ok(())
}
