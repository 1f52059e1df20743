use std::path::PathBuf;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::source::SnapshotAt;
use crate::cli::{Error, input, show};
use crate::proto::{self as pb, filter_request::Workload};

const EXAMPLES: &str = "Examples:
  berth filter -f placement.yaml
  berth filter -f deployment.yaml --fleet nodes.yaml --fleet pods.yaml    from kubectl's dumps, with no server";

/// Show which targets could take a workload, and why the others cannot
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Filter {
    /// A placement, a pod, or a Deployment, a Job or the like; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Filter {
    pub async fn run(self) -> Result<(), Error> {
        let pb::File { name, text } = input::read(&self.filename)?;
        let workload = Some(Workload::Manifest(text));
        let request = pb::FilterRequest { workload, namespace: self.common.namespace(), ..Default::default() };
        let answer =
            self.snapshot.or_server(&self.common)?.filter(request).await.map_err(|error| error.in_file(&name))?;
        output::warnings(&answer.warnings);
        output::staleness(answer.stale);
        self.common.output.print(&answer, || page(&answer))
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
