use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::{Error, kinds, show, time};
use crate::model::Time;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth history checkout
  berth history --target frankfurt --since 2h    what came to a cluster or left it";

/// Show what happened to decisions and why, oldest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace")))]
pub struct History {
    /// Only this workload
    name: Option<String>,
    /// Only the changes that concern this cluster or node
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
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
        let client = self.common.client()?;
        let request = pb::ListHistoryRequest {
            namespace: self.common.namespace.clone().unwrap_or_default(),
            name: kinds::parse_workload(&self.name.unwrap_or_default())?,
            target: self.target.unwrap_or_default(),
            since: self.since.map(Time::to_message),
            until: self.until.map(Time::to_message),
            ..Default::default()
        };
        let mut all = client.list_history(request.clone()).await?;
        while !all.next_page_token.is_empty() {
            let page = client
                .list_history(pb::ListHistoryRequest { page_token: all.next_page_token, ..request.clone() })
                .await?;
            all.changes.extend(page.changes);
            (all.next_page_token, all.revision) = (page.next_page_token, page.revision);
        }
        self.common.output.print(&all, || {
            if all.changes.is_empty() {
                output::note("No change found.");
            }
            let mut page = Page::default();
            show::changes::timeline(&mut page, &all.changes, |at| format!("{at:.3}"));
            page
        })
    }
}
