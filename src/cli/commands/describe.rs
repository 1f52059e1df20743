use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::show::{self, explanation};
use crate::cli::{Error, kinds, pages, time};
use crate::manifest::{to_manifest, to_yaml};
use crate::model::{Refusal, TargetKind};
use crate::proto::{self as pb, object_ref::Kind};
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth describe cluster frankfurt
  berth describe placement/checkout";

/// How many of an object's latest changes and writes are shown.
const RECENT: u32 = 5;

/// Show an object, its state, and what last happened to it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| output.hide(true)))]
pub struct Describe {
    /// A kind, as kubectl names it
    kind: String,
    /// Without a name, all of the kind
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only those whose labels match
    #[arg(short = 'l', long, conflicts_with = "names")]
    selector: Option<String>,
    #[command(flatten)]
    common: Common,
}

impl Describe {
    pub async fn run(self) -> Result<(), Error> {
        if !self.common.output.is_for_people() {
            return Err(Refusal::invalid("describe is for people; for JSON and YAML, use get and explain").into());
        }
        let (client, namespace) = (self.common.client()?, self.common.namespace());
        let mut objects = Vec::new();
        let selector = self.selector.unwrap_or_default();
        for (kind, mut names) in kinds::parse_with_names(&self.kind, &self.names)? {
            if kind == Kind::PlacementDecision && names.is_empty() {
                let request = pb::ListDecisionsRequest::default().with_namespace(&namespace).with_selector(&selector);
                names.extend(pages::decisions(&client, request).await?.decisions.into_iter().map(|it| it.name));
            }
            for name in &names {
                let mut object = kinds::reference(kind, &namespace, name);
                if kind == Kind::PlacementDecision {
                    let request = pb::GetDecisionRequest::default().with_namespace(&namespace).with_name(name);
                    object.kind = client.get_decision(request).await?.decision.unwrap_or_default().kind;
                }
                objects.extend(client.get(pb::GetRequest::default().with_object(object)).await?.object);
            }
            if names.is_empty() {
                let request = pb::ListRequest::default().with_kind(kind).with_namespace(&namespace);
                objects.extend(pages::objects(&client, request.with_selector(&selector)).await?.objects);
            }
        }
        if objects.is_empty() {
            output::note("Nothing found.");
        }
        for (index, object) in objects.iter().enumerate() {
            output::print(if index > 0 { "\n" } else { "" })?;
            describe(&client, object).await?.trimmed().print()?;
        }
        Ok(())
    }
}

async fn describe(client: &Client, object: &pb::Object) -> Result<Page, Error> {
    let reference @ pb::ObjectRef { namespace, name, .. } = &kinds::reference_to(object, "");
    let kind = reference.kind();
    let mut page = Page::default();
    page.heading(&show::object(reference));
    let mut history = pb::ListHistoryRequest::default().with_newest_first(true).with_page_size(RECENT);
    if TargetKind::of(kind).is_some() {
        let listed = client.list_targets(pb::ListTargetsRequest::default().with_kind(kind).with_names([name])).await?;
        let now = time::of(listed.time.unwrap_or_default());
        listed.targets.iter().for_each(|target| show::targets::details(&mut page, target, now));
        let mut decisions =
            pages::decisions(client, pb::ListDecisionsRequest::default().with_target(name)).await?.decisions;
        // A cluster and a node may share a name.
        decisions.retain(|decision| TargetKind::hosting(decision.kind()).kind() == kind);
        page.gap();
        let shown = &decisions[..decisions.len().min(output::SCREENFUL)];
        page.append(show::decisions::table(shown, &show::Columns { namespaces: true, ..Default::default() }, now));
        if decisions.len() > shown.len() {
            page.line(format!("and {} more: berth get decisions -A --target {name}", decisions.len() - shown.len()));
        }
        history.target.clone_from(name);
    } else {
        to_yaml(&to_manifest(object)).lines().for_each(|line| page.line(format!("  {line}")));
    }
    if kind.is_workload() {
        let request = pb::ExplainRequest::default().with_namespace(namespace).with_name(name).with_limit(RECENT);
        page.gap();
        page.append(explanation::of_workload(&client.explain(request).await?));
        history = history.with_namespace(namespace).with_name(name);
    }

    if kind.is_workload() || !history.target.is_empty() {
        let mut changes = client.list_history(history).await?.changes;
        changes.reverse();
        changes.first().iter().for_each(|_| page.heading("Last changes"));
        show::changes::timeline(&mut page, &changes, |at| format!("{at:.0}"));
    }
    let request = pb::ListWritesRequest::default().with_kind(kind).with_namespace(namespace).with_name(name);
    let mut writes = client
        .list_writes(request.with_without_reports(true).with_newest_first(true).with_page_size(RECENT))
        .await?
        .writes;
    writes.reverse();
    writes.first().iter().for_each(|_| page.heading("Last writes"));
    show::writes::trail(&mut page, &writes, |at| format!("{at:.0}"));
    Ok(page)
}
