use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::source::SnapshotAt;
use crate::cli::workloads::{Answer, Collection, WorkloadFile};
use crate::cli::{Error, show};
use crate::proto::{self as pb, filter_request::Workload};

const EXAMPLES: &str = "Examples:
  berth filter -f placement.yaml
  berth filter -f deployment.yaml --fleet nodes.yaml --fleet pods.yaml    from kubectl's dumps, with no server
  helm template shop ./chart | berth filter -f -                          every workload of a chart
  helm template shop ./chart | berth filter -f - deployment/web           one of them";

/// Show which targets could take a workload, and why the others cannot
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Filter {
    #[command(flatten)]
    file: WorkloadFile,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Filter {
    pub async fn run(self) -> Result<(), Error> {
        let workloads = self.file.read()?;
        let source = self.snapshot.or_server(&self.common)?;
        let ask = async |text: String, workload_name: String| {
            let request = pb::FilterRequest {
                workload: Some(Workload::Manifest(text)),
                workload_name,
                namespace: self.common.namespace(),
                ..Default::default()
            };
            let answer = source.filter(request).await?;
            Ok(Answer {
                page: page(&answer),
                value: output::json(&answer),
                stale: answer.stale,
                warnings: answer.warnings,
            })
        };
        workloads.ask(self.common.output, Collection::Responses, ask).await
    }
}

fn page(answer: &pb::FilterResponse) -> Page {
    let feasible = answer.feasible.iter().map(|target| [target.clone(), "yes".to_owned(), String::new()]);
    let rejected = answer.rejected.iter().map(|it| [it.target.clone(), "no".to_owned(), show::reasons(&it.reasons)]);
    let mut page = Page::default();
    page.table(&["TARGET", "FEASIBLE", "WHY NOT"], feasible.chain(rejected));
    if answer.omitted_feasible > 0 {
        page.line(format!("and {} more that are feasible", answer.omitted_feasible));
    }
    if answer.omitted > 0 {
        page.line(format!("and {} more that are not feasible", answer.omitted));
    } else if answer.feasible.is_empty() && answer.rejected.is_empty() {
        page.line("The fleet has no target for this kind of workload.");
    }
    page
}
