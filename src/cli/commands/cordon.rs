use super::taint::Retaint;
use crate::cli::connection::Common;
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, output, pages};
use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind, taint::Effect};

pub const EXAMPLES: &str = "Examples:
  berth cordon node gpu-7 --reason 'ticket 4711'
  berth cordon cluster -l region=eu
  berth uncordon node gpu-7";

// A cordon is a taint, so it outlasts an apply, and keeps who set it and why.
#[derive(clap::Args)]
pub struct Cordon {
    /// cluster or node
    kind: String,
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// In place of names, the targets whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Cordon {
    pub async fn run(self, is_cordon: bool) -> Result<(), Error> {
        let (kind, names) = kinds::parse_targets(&self.kind, &self.names)?;
        if names.is_empty() == self.selector.is_none() {
            return Err(Refusal::invalid("give either names or --selector").into());
        }
        // A node's is the one that Kubernetes sets, which the pods of a DaemonSet tolerate.
        let (key, effect) = match kind {
            Kind::Node => ("node.kubernetes.io/unschedulable", Effect::NoSchedule),
            _ => ("berth/cordon", Effect::NoSelectIfNew),
        };
        let (taints, selector) =
            (vec![pb::Taint::default().with_key(key).with_effect(effect)], self.selector.unwrap_or_default());
        let listing = pb::ListTargetsRequest::default().with_kind(kind).with_names(&names).with_selector(&selector);
        let retaint = Retaint { kind, names, selector, added: vec![], removed: vec![] };
        if is_cordon {
            let retaint = Retaint { added: taints, ..retaint };
            return retaint.send(&self.writing, &self.common, ["cordoned", "already cordoned"]).await;
        }
        Retaint { removed: taints, ..retaint }
            .send(&self.writing, &self.common, ["uncordoned", "already uncordoned"])
            .await?;
        let targets = pages::targets(&self.common.client()?, listing).await?.targets;
        for node in targets.iter().filter(|target| target.unschedulable && kind == Kind::Node) {
            output::warning(format!("node/{} still takes no pod: its manifest says spec.unschedulable", node.name));
        }
        Ok(())
    }
}
