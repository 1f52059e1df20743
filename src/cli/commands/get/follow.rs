//! `get --watch`.

use std::{collections::BTreeMap, slice, time::Duration};

use jiff::Timestamp;
use tonic::Code;

use super::Get;
use crate::cli::output::{self, Headers};
use crate::cli::show::{self, Columns};
use crate::cli::{Error, kinds};
use crate::manifest::to_manifest;
use crate::proto::{self as pb, decision::Hold, object_ref::Kind, watch_decisions_response::Type};
use crate::v1::Client;

/// Only decisions have a watch, so other objects are listed again this often, if anything has been written.
const POLL: Duration = Duration::from_secs(1);

impl Get {
    pub(super) async fn follow(&self, client: &Client, kind: Kind, names: &[String]) -> Result<(), Error> {
        // This also refuses a name that does not exist.
        let objects = match kind {
            Kind::PlacementDecision if names.is_empty() => vec![],
            Kind::PlacementDecision => self.decisions(client, names, &[]).await.map(|_| vec![])?,
            _ => self.objects(client, kind, names).await?,
        };
        match kind == Kind::PlacementDecision || kind.is_workload() {
            true => self.follow_decisions(client, kind, names, objects).await,
            false => self.follow_objects(client, kind, names, objects).await,
        }
    }

    async fn follow_decisions(
        &self,
        client: &Client,
        kind: Kind,
        names: &[String],
        objects: Vec<pb::Object>,
    ) -> Result<(), Error> {
        let mut watch = client.watch(pb::WatchDecisionsRequest {
            namespace: self.listed_namespace(kind),
            selector: self.selector.clone().unwrap_or_default(),
            target: self.target.clone().unwrap_or_default(),
            ..Default::default()
        });
        let is_wanted = |decision: &pb::Decision| {
            (kind == Kind::PlacementDecision || kind == decision.kind())
                && (names.is_empty() || names.contains(&decision.name))
                && !(self.unsatisfied && decision.satisfied)
                && (!self.held || decision.targets.iter().any(|target| target.held() != Hold::Unspecified))
        };
        let mut snapshot = Vec::new();
        loop {
            let event = watch.next().await?;
            match (event.r#type(), event.decision.filter(is_wanted)) {
                (Type::Snapshot, decision) => snapshot.extend(decision),
                (Type::Synced, _) => self.print_rows(client, kind, &objects, &snapshot, self.columns()).await?,
                (Type::Removed, Some(it)) => note_gone(&kinds::reference(kind, &it.namespace, &it.name), event.ended),
                (_, Some(decision)) => {
                    let request = pb::GetRequest::default().with_object(kinds::reference(
                        kind,
                        &decision.namespace,
                        &decision.name,
                    ));
                    let objects = match kind {
                        Kind::PlacementDecision => vec![],
                        _ => match client.get(request).await {
                            Err(status) if status.code() == Code::NotFound => continue,
                            answer => Vec::from_iter(answer?.object),
                        },
                    };
                    self.print_rows(client, kind, &objects, slice::from_ref(&decision), self.later_columns()).await?;
                }
                (_, None) => {}
            }
        }
    }

    async fn follow_objects(
        &self,
        client: &Client,
        kind: Kind,
        names: &[String],
        objects: Vec<pb::Object>,
    ) -> Result<(), Error> {
        let by_name = |objects: Vec<pb::Object>| {
            BTreeMap::from_iter(objects.into_iter().map(|it| (show::object(&kinds::reference_to(&it, "")), it)))
        };
        self.print_rows(client, kind, &objects, &[], self.columns()).await?;
        let (mut known, mut revision) = (by_name(objects), 0);
        loop {
            tokio::time::sleep(POLL).await;
            let latest = client.list(pb::ListRequest::default().with_kind(kind).with_page_size(1)).await?.revision;
            if std::mem::replace(&mut revision, latest) == latest {
                continue;
            }
            let mut now = by_name(self.objects(client, kind, &[]).await?);
            now.retain(|_, it| {
                names.is_empty() || it.metadata().is_some_and(|metadata| names.contains(&metadata.name))
            });
            let changed: Vec<_> =
                now.iter().filter(|(name, it)| known.get(*name) != Some(it)).map(|(_, it)| it.clone()).collect();
            self.print_rows(client, kind, &changed, &[], self.later_columns()).await?;
            let gone = known.iter().filter(|(name, _)| !now.contains_key(*name));
            gone.for_each(|(_, object)| note_gone(&kinds::reference_to(object, ""), self.selector.is_none()));
            known = now;
        }
    }

    fn later_columns(&self) -> Columns<'_> {
        Columns { headers: Headers::Hidden, ..self.columns() }
    }

    async fn print_rows(
        &self,
        client: &Client,
        kind: Kind,
        objects: &[pb::Object],
        decisions: &[pb::Decision],
        columns: Columns<'_>,
    ) -> Result<(), Error> {
        let format = self.common.output;
        match (kind, format.is_for_people()) {
            (Kind::PlacementDecision, true) => self.decision_rows(decisions, &columns, Timestamp::now()).print(),
            (Kind::PlacementDecision, false) => {
                decisions.iter().try_for_each(|it| format.print_next(it, Default::default))
            }
            (_, true) => self.object_rows(client, objects, decisions, columns).await?.print(),
            (_, false) => {
                objects.iter().try_for_each(|it| format.print_next_as(|| Ok(to_manifest(it)), Default::default))
            }
        }
    }
}

fn note_gone(object: &pb::ObjectRef, is_deleted: bool) {
    output::note(format!(
        "{} {}",
        show::object(object),
        if is_deleted { "was deleted" } else { "is no longer listed" }
    ));
}
