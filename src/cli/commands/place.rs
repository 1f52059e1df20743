use std::path::PathBuf;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::source::SnapshotAt;
use crate::cli::writing::Writing;
use crate::cli::{Error, input, show};
use crate::proto::{self as pb, place_request::Workload};

const EXAMPLES: &str = "Examples:
  berth place -f placement.yaml
  berth place -f pod.yaml --dry-run
  berth place -f placement.yaml --fleet hub.yaml --at 1h     where it would go in an hour, with no server";

/// Store a workload, decide it, and keep the decision current until it is deleted
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Place {
    /// A placement, a pod, or a Job that names a queue; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    #[command(flatten)]
    writing: Writing,
    /// Go ahead only if the stored workload has this revision; 0 means only if there is none
    #[arg(long, value_name = "REVISION")]
    expected_revision: Option<u64>,
    /// With generateName, the same ID gives the same name, so that running the command again is safe
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Place {
    pub async fn run(self) -> Result<(), Error> {
        let pb::File { name, text } = input::read(&self.filename)?;
        let request = pb::PlaceRequest {
            workload: Some(Workload::Manifest(text)),
            namespace: self.common.namespace(),
            dry_run: self.writing.dry_run,
            expected_revision: self.expected_revision,
            request_id: self.request_id.unwrap_or_default(),
            reason: self.writing.reason,
            force: self.writing.force,
            min_revision: 0,
        };
        let source = self.snapshot.or_server(&self.common)?;
        let answer = source.place(request).await.map_err(|error| error.in_file(&name))?;
        output::warnings(&answer.warnings);
        output::staleness(answer.stale);
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        self.common.output.print(&answer, || {
            let details = |decision| show::decisions::details(decision, source.now());
            let mut page: Page = answer.decision.as_ref().map(details).unwrap_or_default();
            if self.writing.dry_run {
                page.line("(dry run: nothing is stored)");
            }
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
