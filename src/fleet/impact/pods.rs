//! The pods that an edit touches. A placed pod is looked at only if it might be evicted.

use super::{Edit, Impact};
use crate::{
    fleet::{
        Fleet,
        agenda::{Agenda, Item, Opening},
    },
    model::{Body, Kind, Object, StopPolicy, TargetKind},
};

impl Impact<'_> {
    pub(super) fn on_pods(&self, agenda: &mut Agenda, opening: &mut Opening) {
        for edit in self.edits {
            match edit.key.kind {
                Kind::Node => self.on_node(edit, agenda, opening),
                Kind::ClusterQueue | Kind::LocalQueue => self.on_drain(edit, agenda),
                Kind::PriorityClass | Kind::WorkloadPriorityClass => opening.everywhere(&edit.cause),
                _ => {}
            }
        }
        let first_of = |kinds: &[Kind]| self.edits.iter().find(|edit| kinds.contains(&edit.key.kind));
        if let Some(edit) = first_of(&[Kind::Namespace, Kind::ResourceFlavor, Kind::ClusterQueue, Kind::LocalQueue]) {
            self.on_routes(edit, agenda);
            opening.everywhere(&edit.cause);
        }
        let is_new_queue =
            |edit: &&Edit| edit.before.is_none() && matches!(edit.key.kind, Kind::ClusterQueue | Kind::LocalQueue);
        self.edits.iter().find(is_new_queue).inspect(|edit| self.on_new_queue(edit, agenda));
        let has_nodes = |fleet: &Fleet| !fleet.targets(TargetKind::Node).all().is_empty();
        // With no nodes at all, quota alone admits a pod. With any, it must find one.
        if let Some(edit) = first_of(&[Kind::Node]).filter(|_| has_nodes(self.before) != has_nodes(self.after)) {
            self.after.ledger.all_holders().for_each(|pod| agenda.add(pod, Item::repair(&edit.cause)));
            let waiting = self.after.lines.iter().flat_map(|(_, line)| &line.order);
            waiting.for_each(|ticket| agenda.add(&ticket.pod, Item::repair(&edit.cause).edited()));
            opening.everywhere(&edit.cause);
        }
    }

    /// Pods that were recorded as running before their queue existed use its quota too.
    fn on_new_queue(&self, edit: &Edit, agenda: &mut Agenda) {
        let queued =
            self.after.objects_of(Kind::Pod).filter(|stored| stored.object.pod().is_some_and(|pod| pod.queued));
        for key in queued.map(|stored| stored.object.key().workload()) {
            if self.after.decision(&key).is_some_and(|it| it.node().is_some() && it.summary.reservation.is_none()) {
                agenda.add(&key, Item::repair(&edit.cause).urgent());
            }
        }
    }

    fn on_node(&self, edit: &Edit, agenda: &mut Agenda, opening: &mut Opening) {
        let item = if edit.after.is_some() { Item::repair } else { Item::afresh };
        if edit.bears_on_occupants() {
            let occupants = self.after.targets(TargetKind::Node).occupants(&edit.key.name);
            occupants.for_each(|pod| agenda.add(pod, item(&edit.cause).urgent()));
        }
        if edit.after.is_some() {
            opening.on_node(&edit.key.name, &edit.cause);
        }
    }

    fn on_drain(&self, edit: &Edit, agenda: &mut Agenda) {
        let cluster_queue = match edit.after.as_ref().map(Object::body) {
            Some(Body::ClusterQueue(queue)) if queue.stop == StopPolicy::HoldAndDrain => &edit.key.name,
            Some(Body::LocalQueue(queue)) if queue.stop == StopPolicy::HoldAndDrain => &queue.cluster_queue,
            _ => return,
        };
        self.after.ledger.holders(cluster_queue).for_each(|pod| agenda.add(pod, Item::repair(&edit.cause).urgent()));
    }

    /// When a line is blocked or unblocked, every pod in it waits for something else than its decision says.
    fn on_routes(&self, edit: &Edit, agenda: &mut Agenda) {
        for (key, line) in self.after.lines.iter().filter(|(key, _)| key.is_queued()) {
            let local_queue = self.before.local_queue(&key.namespace, &key.local_queue);
            let mut earlier = key.clone();
            earlier.cluster_queue = local_queue.map(|queue| queue.cluster_queue.clone()).unwrap_or_default();
            if self.before.route(&earlier).err() != self.after.route(key).err() {
                let item = Item::repair(&edit.cause).edited();
                line.order.iter().for_each(|ticket| agenda.add(&ticket.pod, item.clone()));
            }
        }
    }
}
