use crate::cli::connection::Common;
use crate::cli::output::{self, Page, SCREENFUL};
use crate::cli::{Error, kinds, pages, show, time};
use crate::model::{Refusal, Time};
use crate::proto::{self as pb, object_ref::Kind};
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth history checkout
  berth history --target frankfurt --since 2h    what came to a cluster or left it
  berth history --since 30m --summary            a line for each cause
  berth history --objects --since 30m            who changed which fields, and why
  berth history --objects cluster/frankfurt";

/// Show what happened to decisions or to objects, and why, oldest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace")))]
pub struct History {
    /// Only this workload, or with --objects this NAME or KIND/NAME
    name: Option<String>,
    /// Only the changes that concern this cluster or node
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Only those whose labels match, before or after
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// The audit trail: each write's objects, changed fields, actor and reason
    #[arg(long)]
    objects: bool,
    /// One line for each cause, or for each write
    #[arg(long)]
    summary: bool,
    /// Every namespace, which is the default without a name
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "name"])]
    all_namespaces: bool,
    /// From this time: RFC 3339, or a span ago such as 10m
    #[arg(long, value_name = "TIME", value_parser = time::behind, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Up to this time: RFC 3339, or a span ago
    #[arg(long, value_name = "TIME", value_parser = time::behind, allow_hyphen_values = true)]
    until: Option<Time>,
    #[command(flatten)]
    common: Common,
}

impl History {
    pub async fn run(self) -> Result<(), Error> {
        if self.selector.is_some() {
            self.common.require_recent_server("--selector").await?;
        }
        if self.summary && !self.common.output.is_for_people() {
            return Err(Refusal::invalid("--summary is for people, and has no JSON or YAML form").into());
        }
        let client = self.common.client()?;
        if self.objects { self.print_writes(&client).await } else { self.print_changes(&client).await }
    }

    async fn print_changes(&self, client: &Client) -> Result<(), Error> {
        let request = pb::ListHistoryRequest {
            namespace: self.common.namespace.clone().unwrap_or_default(),
            name: kinds::parse_workload(self.name.as_deref().unwrap_or_default())?,
            target: self.target.clone().unwrap_or_default(),
            selector: self.selector.clone().unwrap_or_default(),
            since: self.since.map(Time::to_message),
            until: self.until.map(Time::to_message),
            ..Default::default()
        };
        let all = pages::history(client, request.clone()).await?;
        if all.changes.is_empty() {
            pages::note_unknown(client, &self.common, &request.name, &request.target).await;
        }
        self.common.output.print(&all, || {
            if all.changes.is_empty() {
                output::note("No change found.");
            }
            let mut page = Page::default();
            if self.summary {
                show::causes::table(&mut page, &all.changes);
                return page;
            }
            show::changes::timeline(&mut page, &all.changes, |at| format!("{at:.3}"));
            if all.changes.len() > SCREENFUL {
                page.gap();
                page.line(format!("{} changes. Give --summary for a line for each cause.", all.changes.len()));
            }
            page
        })
    }

    async fn print_writes(&self, client: &Client) -> Result<(), Error> {
        let (kind, name) = match (self.name.as_deref(), self.target.as_deref()) {
            (Some(_), Some(_)) => return Err(Refusal::invalid("give a name or --target, not both").into()),
            (Some(name), None) => match name.split_once('/') {
                Some((kind, name)) => (kinds::parse(kind)?, name),
                None => (Kind::Unspecified, name),
            },
            (None, target) => (Kind::Unspecified, target.unwrap_or_default()),
        };
        let is_global = kind != Kind::Unspecified && !kind.is_namespaced();
        let request = pb::ListWritesRequest {
            kind: kind.into(),
            namespace: self.common.namespace.clone().filter(|_| !is_global).unwrap_or_default(),
            name: name.into(),
            selector: self.selector.clone().unwrap_or_default(),
            since: self.since.map(Time::to_message),
            until: self.until.map(Time::to_message),
            ..Default::default()
        };
        let mut all = pages::writes(client, request).await?;
        // A large write spans pages.
        all.writes.dedup_by(|next, first| {
            let is_same = next.revision == first.revision;
            if is_same {
                first.edits.append(&mut next.edits);
            }
            is_same
        });
        self.common.output.print(&all, || {
            if all.writes.is_empty() {
                output::note(if name.is_empty() {
                    "No write found.".into()
                } else {
                    format!("No write to anything named {name} found.")
                });
            }
            let mut page = Page::default();
            let edits: usize = all.writes.iter().map(|write| write.edits.len()).sum();
            match self.summary {
                true => {
                    all.writes.iter().for_each(|write| show::writes::line(&mut page, write, |at| format!("{at:.3}")))
                }
                false => show::writes::trail(&mut page, &all.writes, |at| format!("{at:.3}")),
            }
            if !self.summary && edits > SCREENFUL {
                page.gap();
                page.line(format!(
                    "{edits} edits in {}. Give --summary for a line for each.",
                    show::counted(all.writes.len(), "write")
                ));
            }
            page
        })
    }
}
