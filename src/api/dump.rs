//! `Dump`: a fleet as the objects that restore it.

use std::iter;

use prost::Message;

use super::View;
use crate::{
    model::{Kind, TargetKind},
    proto as pb,
};

const PART_BYTES: usize = 1 << 20;

/// The parts are made as they are read. Until then they hold only pointers into the fleet.
///
/// Workloads come in the order of their arrival and decisions in that of their admission, since `Apply` numbers them by
/// their place in the file.
pub fn dump(view: &View<'_>) -> impl Iterator<Item = pb::DumpResponse> + Send + use<> {
    let View { fleet, scope, .. } = view;
    let mut objects: Vec<_> = Kind::ALL.into_iter().flat_map(|kind| fleet.objects_of(kind)).cloned().collect();
    objects.retain(|stored| scope.shows(stored.object.key()));
    // Of two default storage classes, the newer counts.
    let goes_by_age = |kind: Kind| kind.runs_on_nodes() || kind == Kind::StorageClass;
    objects.sort_by_key(|stored| goes_by_age(stored.object.key().kind).then_some(stored.created));
    let workloads = objects.iter().map(|stored| stored.object.key()).filter(|key| key.kind.is_workload());
    let mut decisions: Vec<_> =
        workloads.filter_map(|key| Some((key.workload(), fleet.decision(&key.workload())?.clone()))).collect();
    decisions.sort_by_key(|(_, it)| it.summary.reservation.is_some().then_some(it.summary.admission_order));

    let braked = TargetKind::ALL.into_iter().filter(|kind| fleet.is_braked(*kind));
    let warning =
        |kind| format!("the brake is on, and a dump does not hold it: a restore evicts from the silent {kind}s");
    let empty = pb::DumpResponse {
        objects: vec![],
        total: (objects.len() + decisions.len()) as u64,
        warnings: braked.map(warning).collect(),
        revision: view.revision(),
    };
    let objects = objects.into_iter().map(|stored| pb::Object { submitted_spec: None, ..stored.object.to_message() });
    let decisions = decisions.into_iter().map(|(key, decision)| {
        let metadata = pb::ObjectMeta::default().with_namespace(key.namespace).with_name(key.name);
        decision.to_saved().with_metadata(metadata).into()
    });
    let mut all = objects.chain(decisions);
    let mut is_first = true;
    iter::from_fn(move || {
        let (mut part, mut bytes) = (empty.clone(), 0);
        while bytes < PART_BYTES
            && let Some(object) = all.next()
        {
            bytes += object.encoded_len();
            part.objects.push(object);
        }
        (std::mem::take(&mut is_first) || !part.objects.is_empty()).then_some(part)
    })
}
