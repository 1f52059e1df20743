mod follow;

use jiff::Timestamp;
use serde_json::{Value, json};
use tonic::Code;

use crate::cli::connection::Common;
use crate::cli::output::{self, Format, Headers, Page, SCREENFUL};
use crate::cli::show::{self, Columns, decisions, objects::Listing};
use crate::cli::{Error, kinds, pages, time};
use crate::manifest::to_manifest;
use crate::model::{Refusal, TargetKind, Time};
use crate::proto::{self as pb, object_ref::Kind};
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth get clusters -l region=eu -L env
  berth get decisions -A --unsatisfied
  berth get decisions -A --target frankfurt      everything that is placed on a cluster
  berth get decision checkout --at 2h            the decision as it stood two hours ago
  berth get placement checkout -o yaml           a manifest that apply takes back";

/// Print objects or decisions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Get {
    /// decision, cluster, placement, node, pod or any other kind, as kubectl names it. Give several with commas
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
    /// Add a column for each of these labels
    #[arg(short = 'L', long, value_name = "KEY", value_delimiter = ',')]
    label_columns: Vec<String>,
    /// Print a table's rows alone
    #[arg(long)]
    no_headers: bool,
    /// Then print each as it changes
    #[arg(short, long, conflicts_with = "at")]
    watch: bool,
    /// Only the decisions that have this cluster or node
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Only the decisions that lack some of what was asked for
    #[arg(long)]
    unsatisfied: bool,
    /// Only the decisions that keep a target which is due to be removed
    #[arg(long)]
    held: bool,
    /// The decisions as they stood then: RFC 3339, or a span ago such as 10m
    #[arg(long, value_name = "TIME", value_parser = time::behind, allow_hyphen_values = true)]
    at: Option<Time>,
    #[command(flatten)]
    common: Common,
}

impl Get {
    pub async fn run(self) -> Result<(), Error> {
        let wanted = kinds::parse_with_names(&self.kind, &self.names)?;
        let of_decisions = wanted.iter().all(|(kind, _)| *kind == Kind::PlacementDecision);
        let is_named = wanted.iter().any(|(_, names)| !names.is_empty());
        let is_mixed = !of_decisions && wanted.iter().any(|(kind, _)| *kind == Kind::PlacementDecision);
        for (is_broken, rule) in [
            (self.at.is_some() && !of_decisions, "--at is for `get decisions`"),
            (self.target.is_some() && (!of_decisions || is_named), "--target is for `get decisions`"),
            (
                (self.unsatisfied || self.held) && (!of_decisions || is_named),
                "--unsatisfied and --held are for `get decisions`",
            ),
            (
                is_named && (self.selector.is_some() || self.all_namespaces),
                "a name cannot go with --selector or --all-namespaces",
            ),
            (
                wanted.iter().any(|(kind, _)| *kind == Kind::SavedDecision),
                "a SavedDecision is not stored: dump prints one for each decision",
            ),
            (self.watch && wanted.len() > 1, "--watch takes one kind"),
            (
                is_mixed && !self.common.output.is_for_people(),
                "decisions are not manifests, so they need a list of their own",
            ),
        ] {
            if is_broken {
                return Err(Refusal::invalid(rule).into());
            }
        }
        if self.unsatisfied || self.held || (self.at.is_some() && wanted.iter().any(|(_, names)| names.is_empty())) {
            self.common.require_recent_server("a list with --unsatisfied, --held or --at").await?;
        }
        let client = self.common.client()?;
        match &wanted[..] {
            [(kind, names)] if self.watch => return self.follow(&client, *kind, names).await,
            _ if !of_decisions && !self.common.output.is_for_people() => {
                return self.print_manifests(&client, &wanted).await;
            }
            _ => {}
        }
        for (index, (kind, names)) in wanted.iter().enumerate() {
            output::print(if index > 0 && self.common.output != Format::Name { "\n" } else { "" })?;
            match kind {
                Kind::PlacementDecision => self.print_decisions(&client, names).await?,
                _ => self.print_table(&client, *kind, names, wanted.len() > 1).await?,
            }
        }
        Ok(())
    }

    fn columns(&self) -> Columns<'_> {
        Columns {
            headers: if self.no_headers { Headers::Hidden } else { Headers::Shown },
            namespaces: self.all_namespaces,
            kinds: false,
            wide: self.common.output == Format::Wide,
            labels: &self.label_columns,
            all_labels: self.show_labels,
        }
    }

    async fn print_decisions(&self, client: &Client, names: &[String]) -> Result<(), Error> {
        let list = self.decisions(client, names, &[]).await?;
        output::staleness(list.stale);
        let now = self.at.map(Time::to_message).map_or_else(Timestamp::now, time::of);
        let is_plain = self.common.output == Format::Table && !self.no_headers && self.label_columns.is_empty();
        match (names, &list.decisions[..]) {
            ([_], [one]) if is_plain || !self.common.output.is_for_people() => {
                self.common.output.print(one, || decisions::details(one, now))?
            }
            (_, all) => self.common.output.print(&list, || self.decision_rows(all, &self.columns(), now))?,
        }
        let unsatisfied = list.decisions.iter().filter(|decision| !decision.satisfied).count();
        self.sum_up(client, Kind::PlacementDecision, list.decisions.len(), &format!(", {unsatisfied} unsatisfied"))
            .await;
        Ok(())
    }

    fn decision_rows(&self, all: &[pb::Decision], columns: &Columns<'_>, now: Timestamp) -> Page {
        match self.common.output {
            Format::Name => name_lines(all.iter().map(|decision| (Kind::PlacementDecision, &decision.name))),
            _ => decisions::table(all, columns, now),
        }
    }

    async fn print_table(&self, client: &Client, kind: Kind, names: &[String], with_kinds: bool) -> Result<(), Error> {
        let objects = self.objects(client, kind, names).await?;
        let decisions = match kind.is_workload() && self.common.output != Format::Name {
            true => self.decisions(client, names, &[Code::NotFound]).await?.decisions,
            false => Vec::new(),
        };
        self.object_rows(client, &objects, &decisions, Columns { kinds: with_kinds, ..self.columns() })
            .await?
            .print()?;
        self.sum_up(client, kind, objects.len(), "").await;
        Ok(())
    }

    /// The objects are of one kind.
    async fn object_rows(
        &self,
        client: &Client,
        objects: &[pb::Object],
        decisions: &[pb::Decision],
        columns: Columns<'_>,
    ) -> Result<Page, Error> {
        let names = objects.iter().filter_map(|object| Some((object.kind(), &object.metadata()?.name)));
        if self.common.output == Format::Name {
            return Ok(name_lines(names));
        }
        let mut targets = Vec::new();
        if let Some(kind) = objects.first().map(pb::Object::kind).filter(|kind| TargetKind::of(*kind).is_some()) {
            let request = pb::ListTargetsRequest::default().with_kind(kind).with_names(names.map(|(_, name)| name));
            // A server of the first release has no such call, and its table has only what the objects say.
            targets = pages::targets(client, request).await.map(|list| list.targets).unwrap_or_default();
        }
        Ok(Listing { decisions, targets: &targets, columns, now: Timestamp::now() }.table(objects))
    }

    async fn print_manifests(&self, client: &Client, wanted: &[(Kind, Vec<String>)]) -> Result<(), Error> {
        let mut manifests = Vec::new();
        for (kind, names) in wanted {
            manifests.extend(self.objects(client, *kind, names).await?.iter().map(to_manifest));
        }
        let is_one = matches!(wanted, [(_, names)] if names.len() == 1);
        let one: Option<Value> = manifests.pop_if(|_| is_one);
        let printed = one.unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "List", "items": manifests}));
        self.common.output.print_as(|| Ok(printed), Page::default)
    }

    async fn objects(&self, client: &Client, kind: Kind, names: &[String]) -> Result<Vec<pb::Object>, Error> {
        let mut all = pb::ListResponse::default();
        for name in names {
            let object = kinds::reference(kind, &self.common.namespace(), name);
            let answer = client.get(pb::GetRequest::default().with_object(object)).await?;
            all.objects.extend(answer.object);
            all.stale |= answer.stale;
        }
        if names.is_empty() {
            let request = pb::ListRequest::default().with_kind(kind).with_namespace(self.listed_namespace(kind));
            all = pages::objects(client, request.with_selector(self.selector.clone().unwrap_or_default())).await?;
        }
        output::staleness(all.stale);
        Ok(all.objects)
    }

    /// A named decision that fails with one of the `excused` codes is left out.
    async fn decisions(
        &self,
        client: &Client,
        names: &[String],
        excused: &[Code],
    ) -> Result<pb::ListDecisionsResponse, Error> {
        let at = self.at.map(Time::to_message);
        if names.is_empty() {
            let request = pb::ListDecisionsRequest {
                namespace: self.listed_namespace(Kind::PlacementDecision),
                selector: self.selector.clone().unwrap_or_default(),
                target: self.target.clone().unwrap_or_default(),
                unsatisfied: self.unsatisfied,
                held: self.held,
                at,
                ..Default::default()
            };
            return pages::decisions(client, request).await;
        }
        let mut all = pb::ListDecisionsResponse::default();
        for name in names {
            let request =
                pb::GetDecisionRequest { namespace: self.common.namespace(), name: name.clone(), at, min_revision: 0 };
            let answer = match client.get_decision(request).await {
                Err(status) if excused.contains(&status.code()) => continue,
                answer => answer?,
            };
            all.decisions.extend(answer.decision);
            (all.revision, all.stale) = (answer.revision, all.stale || answer.stale);
        }
        Ok(all)
    }

    /// Empty means all.
    fn listed_namespace(&self, kind: Kind) -> String {
        if self.all_namespaces || !kind.is_namespaced() { String::new() } else { self.common.namespace() }
    }

    /// On standard error, so that a table stays a table in a pipe.
    async fn sum_up(&self, client: &Client, kind: Kind, count: usize, detail: &str) {
        if !matches!(self.common.output, Format::Table | Format::Wide) {
            return;
        } else if count > SCREENFUL && !self.no_headers {
            output::note(format!("{count} in all{detail}."));
        }
        if count > 0 {
            return;
        }
        pages::note_unknown(client, &self.common, "", self.target.as_deref().unwrap_or_default()).await;
        let (name, namespace) = (kinds::name(kind), self.listed_namespace(kind));
        output::note(match namespace.is_empty() {
            true => format!("No {name} found."),
            false if is_anywhere(client, kind).await => {
                format!("No {name} found in namespace {namespace}. Give -A for every namespace.")
            }
            false => format!("No {name} found in namespace {namespace}."),
        });
    }
}

async fn is_anywhere(client: &Client, kind: Kind) -> bool {
    match kind {
        Kind::PlacementDecision => {
            let request = pb::ListDecisionsRequest::default().with_page_size(1);
            client.list_decisions(request).await.is_ok_and(|page| !page.decisions.is_empty())
        }
        _ => client
            .list(pb::ListRequest::default().with_kind(kind).with_page_size(1))
            .await
            .is_ok_and(|page| !page.objects.is_empty()),
    }
}

fn name_lines<'a>(names: impl Iterator<Item = (Kind, &'a String)>) -> Page {
    let mut page = Page::default();
    names.for_each(|(kind, name)| page.line(show::object(&kinds::reference(kind, "", name))));
    page
}
