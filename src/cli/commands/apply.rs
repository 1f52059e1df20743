use indicatif::HumanBytes;
use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::input::Desired;
use crate::cli::output::{self, Page, SCREENFUL};
use crate::cli::writing::Writing;
use crate::cli::{Error, progress, show};
use crate::model::Refusal;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth apply -f examples/fleet
  berth apply -f clusters.yaml --dry-run                   see which decisions would change, and when
  berth apply -f fleet/ --prune -l owner=git               also delete what has left the folder
  kubectl get managedclusters -o yaml | berth apply -f -";

/// Create or replace objects, all or nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Apply {
    #[command(flatten)]
    desired: Desired,
    /// Take only the status of clusters and nodes, and add-on scores
    #[arg(long)]
    status_only: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Apply {
    pub async fn run(self) -> Result<(), Error> {
        let request = self.desired.request(self.common.namespace.as_ref())?;
        if request.prune.is_some() {
            self.common.require_recent_server("--prune").await?;
        }
        let bytes = HumanBytes(request.files.iter().map(|file| file.text.len() as u64).sum());
        let request = pb::ApplyRequest {
            reason: self.writing.reason,
            dry_run: self.writing.dry_run,
            force: self.writing.force,
            status_only: self.status_only,
            ..request
        };
        let client = self.common.client()?;
        let answer = progress::shown(|| format!("applying {bytes} of manifests"), client.apply(request)).await?;
        report_input(&answer)?;
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        self.common.output.print(&answer, || page(&answer, self.writing.dry_run))
    }
}

pub fn report_input(answer: &pb::ApplyResponse) -> Result<(), Error> {
    output::skipped(&answer.skipped);
    output::warnings(&answer.warnings);
    if answer.created + answer.configured + answer.unchanged > 0 {
        return Ok(());
    }
    if answer.skipped.is_empty() {
        // What an earlier command in a pipe leaves when it fails.
        return Err(Refusal::invalid("the input holds no object").into());
    }
    output::warning("there was no object to apply");
    Ok(())
}

fn page(answer: &pb::ApplyResponse, dry_run: bool) -> Page {
    let pb::ApplyResponse { results, created, configured, unchanged, deleted, deleted_count, forecast, .. } = answer;
    let mut page = Page::default();
    for result in results {
        let Some(object) = &result.object else { continue };
        page.line(show::outcome(object, &result.outcome().as_str_name().to_lowercase(), dry_run));
    }
    deleted.iter().for_each(|object| page.line(show::outcome(object, "pruned", dry_run)));
    let total = (created + configured + unchanged + deleted_count) as usize;
    let is_cut = total > results.len() + deleted.len();
    if is_cut || total > SCREENFUL {
        let pruned = if *deleted_count > 0 { format!(", {deleted_count} pruned") } else { String::new() };
        let start = if is_cut { "and more: in all" } else { "In all" };
        page.line(format!("{start}, {created} created, {configured} configured, {unchanged} unchanged{pruned}"));
    }
    show::changes::forecast(&mut page, forecast.as_ref(), Timestamp::now());
    show::disruption::line(&mut page, answer.disruption);
    page
}
