use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar};
use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::input::Files;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, show};
use crate::model::Refusal;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth apply -f examples/fleet
  berth apply -f clusters.yaml --dry-run                   see which decisions would change, and when
  kubectl get managedclusters -o yaml | berth apply -f -";

/// A quicker write shows no progress.
const QUICK: Duration = Duration::from_millis(500);

/// Create or replace objects, all or nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("paths", |paths| paths.required(true)))]
pub struct Apply {
    #[command(flatten)]
    files: Files,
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
        let files = self.files.read()?;
        let bytes = HumanBytes(files.iter().map(|file| file.text.len() as u64).sum());
        let request = pb::ApplyRequest {
            files,
            namespace: self.common.namespace(),
            reason: self.writing.reason,
            dry_run: self.writing.dry_run,
            force: self.writing.force,
            status_only: self.status_only,
            ..Default::default()
        };
        let client = self.common.client()?;
        let answer = with_progress(&format!("applying {bytes} of manifests"), client.apply(request)).await?;
        output::skipped(&answer.skipped);
        output::warnings(&answer.warnings);
        if answer.results.is_empty() && answer.skipped.is_empty() {
            // What an earlier command in a pipe leaves when it fails.
            return Err(Refusal::invalid("the input holds no object").into());
        } else if answer.results.is_empty() {
            output::warning("there was no object to apply");
        }
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        self.common.output.print(&answer, || page(&answer, self.writing.dry_run))
    }
}

/// The spinner draws on standard error, and only if that is a terminal.
async fn with_progress<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + QUICK, Duration::from_millis(100));
    let spinner = ProgressBar::new_spinner();
    loop {
        tokio::select! {
            result = &mut work => {
                spinner.finish_and_clear();
                return result;
            }
            _ = ticks.tick() => {
                spinner.set_message(format!("{doing} ({}s)", spinner.elapsed().as_secs()));
                spinner.tick();
            }
        }
    }
}

fn page(answer: &pb::ApplyResponse, dry_run: bool) -> Page {
    let pb::ApplyResponse { results, created, configured, unchanged, forecast, .. } = answer;
    let mut page = Page::default();
    for result in results {
        let Some(object) = &result.object else { continue };
        page.line(show::outcome(object, &result.outcome().as_str_name().to_lowercase(), dry_run));
    }
    let total: u64 = [created, configured, unchanged].into_iter().map(|count| u64::from(*count)).sum();
    if total > results.len() as u64 {
        page.line(format!("and more: in all, {created} created, {configured} configured, {unchanged} unchanged"));
    }
    show::changes::forecast(&mut page, forecast.as_ref(), Timestamp::now());
    show::disruption::line(&mut page, answer.disruption);
    page
}
