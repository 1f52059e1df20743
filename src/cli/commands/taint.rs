use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page, SCREENFUL};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, show, time};
use crate::model::{Refusal, Time, parse_taint_text};
use crate::proto::{self as pb, object_ref::Kind};

const USAGE: &str = "berth taint [OPTIONS] cluster|node <NAME...|-l SELECTOR> <TAINT>...";

const EXAMPLES: &str = "Effects:
  cluster          node
  NoSelect         NoExecute           evicts, at once or when the toleration runs out
  NoSelectIfNew    NoSchedule          bars new work, and keeps what is there
  PreferNoSelect   PreferNoSchedule    lowers the score

Examples:
  berth taint cluster frankfurt outage=power:NoSelect --reason 'power failure'
  berth taint cluster -l region=eu upgrade:NoSelect --at 2h --until 3h --dry-run
  berth taint cluster frankfurt outage-";

/// Put taints on clusters or nodes, or take them off
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub struct Taint {
    /// cluster or node
    kind: String,
    /// The targets' names, then key=value:Effect or key:Effect to add, or key- or key:Effect- to remove
    #[arg(value_name = "NAME|TAINT", required = true)]
    words: Vec<String>,
    /// In place of names, the targets whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// When the taint begins: RFC 3339, or a span from now such as 10m
    #[arg(long, value_name = "TIME", value_parser = time::ahead, allow_hyphen_values = true)]
    at: Option<Time>,
    /// When Berth removes it: RFC 3339, or a span from now
    #[arg(long, value_name = "TIME", value_parser = time::ahead, allow_hyphen_values = true)]
    until: Option<Time>,
    /// For those used to kubectl. A taint always replaces one with its key and effect
    #[arg(long = "overwrite", hide = true)]
    _overwrite: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Taint {
    pub async fn run(self) -> Result<(), Error> {
        let is_taint = |word: &String| word.contains(':') || word.ends_with('-');
        // The last word is a taint whatever it looks like, so that its fault is named.
        let (names, texts) =
            self.words.split_at(self.words.iter().position(is_taint).unwrap_or(self.words.len().saturating_sub(1)));
        let (kind, names) = kinds::parse_targets(&self.kind, names)?;
        if names.is_empty() == self.selector.is_none() {
            return Err(Refusal::invalid("give either names or --selector, and then the taints").into());
        }
        let (time_added, until) = (self.at.map(Time::to_message), self.until.map(Time::to_message));
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for text in texts {
            match text.strip_suffix('-') {
                None => added.push(pb::Taint { time_added, until, ..parse_taint_text(text)? }),
                // As in kubectl, the value plays no part in a removal.
                Some(text) if text.contains(':') => removed.push(parse_taint_text(text)?),
                Some(text) => removed.push(pb::Taint::default().with_key(text.split('=').next().unwrap_or(text))),
            }
        }
        if added.is_empty() && time_added.or(until).is_some() {
            return Err(
                Refusal::invalid("a taint is removed at once; to plan its end, set it again with --until").into()
            );
        }
        let verbs =
            if added.is_empty() { ["untainted", "has no such taint"] } else { ["tainted", "already has that taint"] };
        let retaint = Retaint { kind, names, selector: self.selector.unwrap_or_default(), added, removed };
        retaint.send(&self.writing, &self.common, verbs).await
    }
}

/// One write to the taints of some targets.
pub struct Retaint {
    pub kind: Kind,
    pub names: Vec<String>,
    pub selector: String,
    pub added: Vec<pb::Taint>,
    pub removed: Vec<pb::Taint>,
}

impl Retaint {
    /// `verbs` are for the targets that it changes, and for the others.
    pub async fn send(self, writing: &Writing, common: &Common, verbs: [&str; 2]) -> Result<(), Error> {
        let Self { kind, names, selector, added, removed } = self;
        if added.len() + removed.len() > 1 {
            common.require_recent_server("several taints at once").await?;
        }
        let (client, mut added) = (common.client()?, added.into_iter());
        let (reason, dry_run, force) = (writing.reason.clone(), writing.dry_run, writing.force);
        let answer = match (added.next(), &removed[..]) {
            // A server of any release knows this call.
            (None, [pb::Taint { key, effect, .. }]) => {
                let request = pb::RemoveTaintRequest {
                    kind: kind.into(),
                    names,
                    selector,
                    key: key.clone(),
                    effect: *effect,
                    reason,
                    dry_run,
                    force,
                };
                let pb::RemoveTaintResponse { changed, unchanged, forecast, revision, omitted, warnings, disruption } =
                    client.remove_taint(request).await?;
                pb::AddTaintResponse { changed, unchanged, forecast, revision, omitted, warnings, disruption }
            }
            (taint, _) => {
                let (more_taints, removed_taints) = (added.collect(), removed);
                client
                    .add_taint(pb::AddTaintRequest {
                        kind: kind.into(),
                        names,
                        selector,
                        taint,
                        reason,
                        dry_run,
                        force,
                        more_taints,
                        removed_taints,
                    })
                    .await?
            }
        };
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, dry_run);
        common.output.print(&answer, || {
            let mut page = Page::default();
            for (verb, names) in verbs.into_iter().zip([&answer.changed, &answer.unchanged]) {
                names
                    .iter()
                    .for_each(|name| page.line(show::outcome(&kinds::reference(kind, "", name), verb, dry_run)));
            }
            if answer.omitted > 0 {
                page.line(format!("and {} more", answer.omitted));
            } else if answer.changed.len() > SCREENFUL {
                page.line(format!("In all, {} {}", answer.changed.len(), verbs[0]));
            }
            show::changes::forecast(&mut page, answer.forecast.as_ref(), Timestamp::now());
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
