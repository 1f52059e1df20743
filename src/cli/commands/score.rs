use crate::cli::Error;
use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::source::SnapshotAt;
use crate::cli::workloads::{Answer, Collection, WorkloadFile};
use crate::proto::{self as pb, score_request::Workload};

const EXAMPLES: &str = "Examples:
  berth score -f placement.yaml --limit 10
  berth score -f pod.yaml --fleet dump.yaml";

/// Rank the targets that could take a workload
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Score {
    #[command(flatten)]
    file: WorkloadFile,
    /// Rank only the best N
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Score {
    pub async fn run(self) -> Result<(), Error> {
        let workloads = self.file.read()?;
        let source = self.snapshot.or_server(&self.common)?;
        let ask = async |text: String, workload_name: String| {
            let request = pb::ScoreRequest {
                workload: Some(Workload::Manifest(text)),
                workload_name,
                namespace: self.common.namespace(),
                limit: self.limit.unwrap_or_default(),
                ..Default::default()
            };
            let answer = source.score(request).await?;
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

/// A column for each scorer, headed by its weight. Every target has the same scorers.
fn page(answer: &pb::ScoreResponse) -> Page {
    let mut page = Page::default();
    let Some(best) = answer.ranking.first() else {
        page.line("No target is feasible; `berth filter` says why.");
        return page;
    };
    let mut header = ["RANK", "TARGET", "TOTAL"].map(String::from).to_vec();
    header.extend(best.scores.iter().map(|it| format!("{}×{}", it.scorer, it.weight)));
    let rows = answer.ranking.iter().zip(1_usize..).map(|(ranked, rank)| {
        let mut row = vec![rank.to_string(), ranked.target.clone(), ranked.total.to_string()];
        row.extend(ranked.scores.iter().map(|it| it.score.to_string()));
        row
    });
    page.table(&header, rows);
    if answer.omitted > 0 {
        page.line(format!("and {} more", answer.omitted));
    }
    page
}
