//! The rows that a commit changes. Its events say where to look, and the fleets on either side say what to write, so
//! the cost follows the change and a key is written once however often the commit touched it.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::{
    head::Head,
    tables::{Rows, Table, Verb},
    value::Value,
};
use crate::{
    fleet::{Event, Fleet, Stored},
    model::{Decision, Name, ObjectKey, Revision, TargetKind, Time, WorkloadKey},
    proto::{object_ref::Kind, stored},
};

/// About what a row of `events` and its index entries take beyond the event itself.
const EVENT_OVERHEAD: i64 = 150;

impl Rows {
    /// Appends events to the log as one commit, and moves the head past them.
    pub fn log(&mut self, head: &mut Head, events: &[Event]) {
        if !events.is_empty() {
            head.position.commit = rand::random();
            head.time = head.now;
        }
        for event in events {
            let encoded = event.encode();
            head.position.revision = Revision(head.position.revision.0 + 1);
            head.logged_bytes += EVENT_OVERHEAD + encoded.len() as i64;
            let place = [
                head.position.revision.into(),
                head.position.commit.into(),
                head.time.into(),
                head.logged_bytes.into(),
            ];
            self.push(Table::Events, Verb::Insert, place.into_iter().chain(subject(event)).chain([encoded.into()]));
        }
    }

    /// Takes the tables from one fleet to another, given the events between them and the targets heard at `now`.
    pub fn change(
        &mut self,
        before: &Fleet,
        after: &Fleet,
        events: &[Event],
        heard: &BTreeSet<(TargetKind, Name)>,
        now: Time,
    ) {
        let touched = Touched::by(events);
        for key in touched.objects {
            self.object(key, before.object(key), after.object(key));
        }
        for (key, targets) in &touched.decisions {
            self.decision(
                key,
                targets,
                before.decision(key).map(AsRef::as_ref),
                after.decision(key).map(AsRef::as_ref),
            );
        }
        for key in touched.tasks.iter().filter(|key| before.task(key) != after.task(key)) {
            let task = after.task(key).map(|task| [task.encode_to_vec().into()]);
            self.set(Table::Backlog, [(&key.namespace).into(), (&key.name).into()], before.task(key).is_some(), task);
        }
        let (old, new) = (before.cluster_changes(), after.cluster_changes());
        for since in old.keys().chain(new.keys()).filter(|since| old.contains_key(*since) != new.contains_key(*since)) {
            let changes = new.get(since).map(|changes| [changes.to_message().encode_to_vec().into()]);
            self.set(Table::ClusterChanges, [(*since).into()], old.contains_key(since), changes);
        }
        for target in heard.union(&touched.deleted_targets) {
            self.heartbeat(target, (!touched.deleted_targets.contains(target)).then_some(now));
        }
    }

    pub fn heartbeat(&mut self, (kind, name): &(TargetKind, Name), heard: Option<Time>) {
        let key = [kind.kind().as_str_name().into(), name.into()];
        self.set(Table::Heartbeats, key, true, heard.map(|time| [time.into()]));
    }

    fn object(&mut self, key: &ObjectKey, before: Option<&Stored>, after: Option<&Stored>) {
        let (namespace, name, existed) = (Value::from(&key.namespace), Value::from(&key.name), before.is_some());
        let rest =
            after.map(|stored| [stored.revision.into(), stored.created.into(), stored.object.bytes().clone().into()]);
        match key.kind {
            Kind::ManagedCluster | Kind::Node => {
                let table = if key.kind == Kind::Node { Table::Nodes } else { Table::Clusters };
                let rest = after
                    .zip(rest)
                    .map(|(stored, [revision, created, object])| [labels(stored), revision, created, object]);
                self.set(table, [name], existed, rest);
                self.taints(key, before, after);
            }
            Kind::Placement => self.set(Table::Placements, [namespace, name], existed, rest),
            Kind::Pod => self.set(Table::Pods, [namespace, name], existed, rest),
            other => self.set(Table::Objects, [other.as_str_name().into(), namespace, name], existed, rest),
        }
    }

    /// One commit may hold several edits of a target, so its rows come from comparing the two ends.
    fn taints(&mut self, target: &ObjectKey, before: Option<&Stored>, after: Option<&Stored>) {
        let [before, after] = [before, after].map(|stored| stored.map_or(&[][..], |stored| stored.object.taints()));
        for ordinal in (0..before.len().max(after.len())).filter(|&ordinal| before.get(ordinal) != after.get(ordinal)) {
            let key = [target.kind.as_str_name().into(), (&target.name).into(), (ordinal as i64).into()];
            let rest = after.get(ordinal).map(|taint| {
                let effect = taint.effect.as_str_name();
                [(&taint.key).into(), (&taint.value).into(), effect.into(), taint.time_added.into(), taint.until.into()]
            });
            self.set(Table::Taints, key, ordinal < before.len(), rest);
        }
    }

    fn decision(
        &mut self,
        key: &WorkloadKey,
        targets: &BTreeSet<&str>,
        before: Option<&Decision>,
        after: Option<&Decision>,
    ) {
        let summary = after.map(|Decision { summary, .. }| {
            [
                summary.kind().as_str_name().into(),
                summary.state().as_str_name().into(),
                summary.satisfied.into(),
                summary.reason.as_str().into(),
                summary.encode_to_vec().into(),
            ]
        });
        self.set(Table::Decisions, [(&key.namespace).into(), (&key.name).into()], before.is_some(), summary);

        // One commit can end a pod and give its name to a placement.
        for (kind, table) in [(TargetKind::Cluster, Table::PlacementDecisions), (TargetKind::Node, Table::PodDecisions)]
        {
            let sides =
                [before, after].map(|decision| decision.filter(|it| TargetKind::hosting(it.summary.kind()) == kind));
            for &target in targets {
                let [before, after] = sides.map(|decision| decision?.targets.get(target));
                if before != after {
                    let rest =
                        after.map(|assignment| [assignment.deadline().into(), assignment.encode_to_vec().into()]);
                    self.set(
                        table,
                        [(&key.name).into(), (&key.namespace).into(), target.into()],
                        before.is_some(),
                        rest,
                    );
                }
            }
        }
    }
}

#[derive(Default)]
struct Touched<'a> {
    objects: BTreeSet<&'a ObjectKey>,
    /// Each with the names of the targets that changed.
    decisions: BTreeMap<WorkloadKey, BTreeSet<&'a str>>,
    tasks: BTreeSet<WorkloadKey>,
    deleted_targets: BTreeSet<(TargetKind, Name)>,
}

impl<'a> Touched<'a> {
    fn by(events: &'a [Event]) -> Touched<'a> {
        let mut touched = Touched::default();
        for event in events {
            match event {
                Event::Put(object, _) => {
                    touched.objects.insert(object.key());
                }
                Event::Deleted(key, _) => {
                    touched.objects.insert(key);
                    touched.deleted_targets.extend(TargetKind::of(key.kind).map(|kind| (kind, key.name.clone())));
                    touched.tasks.extend(key.kind.is_workload().then(|| WorkloadKey::new(&*key.namespace, &*key.name)));
                }
                Event::Decided(delta) => {
                    let targets = delta.targets.iter().map(|target| target.name.as_str());
                    touched.decisions.entry(delta.key()).or_default().extend(targets);
                }
                Event::Deferred(stored::Deferral { workloads, .. })
                | Event::Completed(stored::Completion { workloads, .. }) => {
                    touched
                        .tasks
                        .extend(workloads.iter().map(|workload| WorkloadKey::new(&workload.namespace, &workload.name)));
                }
                Event::ClusterChangesDeferred(_) | Event::ClusterChangesCompleted(_) | Event::Control(_) => {}
            }
        }
        touched
    }
}

/// An event's `type`, `kind`, `namespace` and `name`.
fn subject(event: &Event) -> [Value; 4] {
    match event {
        Event::Put(object, _) => ["Put", object.key().kind.as_str_name(), &object.key().namespace, &object.key().name],
        Event::Deleted(key, _) => ["Deleted", key.kind.as_str_name(), &key.namespace, &key.name],
        Event::Decided(delta) => {
            let kind =
                delta.after.as_ref().or(delta.before.as_ref()).map_or("", |summary| summary.kind().as_str_name());
            ["Decided", kind, &delta.namespace, &delta.name]
        }
        Event::Deferred(_) | Event::ClusterChangesDeferred(_) => ["Deferred", "", "", ""],
        Event::Completed(_) | Event::ClusterChangesCompleted(_) => ["Completed", "", "", ""],
        Event::Control(_) => ["Control", "", "", ""],
    }
    .map(Value::from)
}

/// As a JSON object.
fn labels(stored: &Stored) -> Value {
    let message = stored.object.to_message();
    let labels = message.metadata().into_iter().flat_map(|metadata| metadata.labels.clone());
    labels.collect::<serde_json::Value>().to_string().as_str().into()
}
