use crate::cli::connection::Common;
use crate::cli::output::Page;
use crate::cli::{Error, kinds, show};
use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind};

const EXAMPLES: &str = "Examples:
  berth heartbeat cluster frankfurt paris
  while sleep 10; do berth heartbeat node \"$(hostname)\"; done
  berth heartbeat node gpu-7 --forget            before its agent is switched off";

/// Report targets alive. From then on, they are tainted when they fall silent
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Heartbeat {
    /// cluster or node
    kind: String,
    /// The targets that are alive
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Stop watching them instead, until their next heartbeat, and remove any taint of silence
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    common: Common,
}

impl Heartbeat {
    pub async fn run(self) -> Result<(), Error> {
        let kind = kinds::parse_target(&self.kind)?;
        let (count, forget) = (self.names.len(), self.forget);
        if forget {
            self.common.require_recent_server("--forget").await?;
        }
        let request = match kind {
            Kind::Node => pb::HeartbeatRequest { nodes: self.names, clusters: Vec::new(), forget },
            _ => pb::HeartbeatRequest { clusters: self.names, nodes: Vec::new(), forget },
        };
        let answer = self.common.client()?.heartbeat(request).await?;
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            page.line(format!(
                "{} {}",
                show::counted(count.saturating_sub(answer.unknown.len()), kinds::name(kind)),
                if forget { "no longer watched" } else { "heard" }
            ));
            page
        })?;
        if answer.unknown.is_empty() {
            return Ok(());
        }
        let unknown: Vec<_> = answer.unknown.iter().map(show::object).collect();
        Err(Refusal::not_found(format!("there is no {}", show::some(&unknown))).into())
    }
}
