use jiff::Timestamp;
use serde_json::{Value, json};
use tonic::Code;

use crate::cli::connection::Common;
use crate::cli::output::{self, Format};
use crate::cli::show::{decisions, objects::Listing};
use crate::cli::{Error, kinds, time};
use crate::manifest::to_manifest;
use crate::model::{Refusal, Time};
use crate::proto::{self as pb, object_ref::Kind};
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth get clusters -l region=eu
  berth get decisions -A --target frankfurt      everything that is placed on a cluster
  berth get decision checkout --at 2h            the decision as it stood two hours ago
  berth get placement checkout -o yaml           a manifest that apply takes back";

/// Print objects or decisions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Get {
    /// decision, cluster, placement, node, pod, clusterqueue or any other kind, as kubectl names it
    kind: String,
    /// Without a name, all of the kind
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only those whose labels match, such as 'env=prod,region in (eu,us)'
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// List every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Add a column of labels
    #[arg(long)]
    show_labels: bool,
    /// Only the decisions that have this cluster or node
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// A named decision as it stood then: RFC 3339, or a span ago such as 10m
    #[arg(long, value_name = "TIME", value_parser = time::behind, allow_hyphen_values = true)]
    at: Option<Time>,
    #[command(flatten)]
    common: Common,
}

impl Get {
    pub async fn run(mut self) -> Result<(), Error> {
        let kind;
        (kind, self.names) = kinds::parse_with_names(&self.kind, &self.names)?;
        let of_decisions = kind == Kind::PlacementDecision;
        let named = !self.names.is_empty();
        if self.at.is_some() && !(of_decisions && named) {
            return Err(Refusal::invalid("--at is for `get decision NAME`").into());
        }
        if self.target.is_some() && (!of_decisions || named) {
            return Err(Refusal::invalid("--target is for `get decisions`").into());
        }
        if named && (self.selector.is_some() || self.all_namespaces) {
            return Err(Refusal::invalid("a name cannot go with --selector or --all-namespaces").into());
        }
        let client = self.common.client()?;
        if of_decisions { self.print_decisions(&client).await } else { self.print_objects(&client, kind).await }
    }

    async fn print_decisions(&self, client: &Client) -> Result<(), Error> {
        let list = self.decisions(client, &[]).await?;
        output::staleness(list.stale);
        self.note_if_none(list.decisions.len(), Kind::PlacementDecision);
        let now = self.at.map(Time::to_message).map_or_else(Timestamp::now, time::of);
        match (self.names.len(), list.decisions.first()) {
            (1, Some(decision)) => self.common.output.print(decision, || decisions::details(decision, now)),
            _ => self
                .common
                .output
                .print(&list, || decisions::table(&list.decisions, self.all_namespaces, self.show_labels, now)),
        }
    }

    async fn print_objects(&self, client: &Client, kind: Kind) -> Result<(), Error> {
        let pb::ListResponse { objects, stale, .. } = self.objects(client, kind).await?;
        output::staleness(stale);
        self.note_if_none(objects.len(), kind);
        let decisions = match self.common.output {
            Format::Table if kind.is_workload() => self.decisions(client, &[Code::NotFound]).await?.decisions,
            _ => Vec::new(),
        };
        let manifests = || match (self.names.len(), objects.first()) {
            (1, Some(object)) => Ok(to_manifest(object)),
            _ => Ok(
                json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().map(to_manifest).collect::<Value>()}),
            ),
        };
        let listing = Listing {
            decisions: &decisions,
            all_namespaces: self.all_namespaces,
            labels: self.show_labels,
            now: Timestamp::now(),
        };
        self.common.output.print_as(manifests, || listing.table(&objects))
    }

    async fn objects(&self, client: &Client, kind: Kind) -> Result<pb::ListResponse, Error> {
        let mut all = pb::ListResponse::default();
        for name in &self.names {
            let object = Some(kinds::reference(kind, &self.common.namespace(), name));
            let answer = client.get(pb::GetRequest { object, min_revision: 0 }).await?;
            all.objects.extend(answer.object);
            all.stale |= answer.stale;
        }
        let mut next = self.names.is_empty().then(String::new);
        while let Some(page_token) = next {
            let namespace = self.listed_namespace(kind);
            let selector = self.selector.clone().unwrap_or_default();
            let page = client
                .list(pb::ListRequest { kind: kind.into(), namespace, selector, page_token, ..Default::default() })
                .await?;
            all.objects.extend(page.objects);
            all.stale |= page.stale;
            next = Some(page.next_page_token).filter(|token| !token.is_empty());
        }
        Ok(all)
    }

    /// A named decision that fails with one of the `excused` codes is left out.
    async fn decisions(&self, client: &Client, excused: &[Code]) -> Result<pb::ListDecisionsResponse, Error> {
        let mut all = pb::ListDecisionsResponse::default();
        for name in &self.names {
            let namespace = self.common.namespace();
            let at = self.at.map(Time::to_message);
            let answer = match client
                .get_decision(pb::GetDecisionRequest { namespace, name: name.clone(), at, min_revision: 0 })
                .await
            {
                Err(status) if excused.contains(&status.code()) => continue,
                answer => answer?,
            };
            all.decisions.extend(answer.decision);
            (all.revision, all.stale) = (answer.revision, all.stale || answer.stale);
        }
        let mut next = self.names.is_empty().then(String::new);
        while let Some(page_token) = next {
            let request = pb::ListDecisionsRequest {
                namespace: self.listed_namespace(Kind::PlacementDecision),
                selector: self.selector.clone().unwrap_or_default(),
                target: self.target.clone().unwrap_or_default(),
                page_token,
                ..Default::default()
            };
            let page = client.list_decisions(request).await?;
            all.decisions.extend(page.decisions);
            (all.revision, all.stale) = (page.revision, all.stale || page.stale);
            next = Some(page.next_page_token).filter(|token| !token.is_empty());
        }
        Ok(all)
    }

    /// Empty means all.
    fn listed_namespace(&self, kind: Kind) -> String {
        if self.all_namespaces || !kind.is_namespaced() { String::new() } else { self.common.namespace() }
    }

    fn note_if_none(&self, count: usize, kind: Kind) {
        if count == 0 && self.common.output == Format::Table {
            output::note(match self.listed_namespace(kind).as_str() {
                "" => format!("No {} found.", kinds::name(kind)),
                namespace => format!("No {} found in namespace {namespace}.", kinds::name(kind)),
            });
        }
    }
}
