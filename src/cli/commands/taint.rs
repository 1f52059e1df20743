use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, show, time};
use crate::model::{Refusal, Time, parse_taint_text};
use crate::proto::{self as pb, object_ref::Kind, taint::Effect};

const USAGE: &str = "berth taint [OPTIONS] cluster|node <NAME...|-l SELECTOR> <TAINT>";

const EXAMPLES: &str = "Effects:
  cluster          node
  NoSelect         NoExecute           evicts, at once or when the toleration runs out
  NoSelectIfNew    NoSchedule          bars new work, and keeps what is there
  PreferNoSelect   PreferNoSchedule    lowers the score

Examples:
  berth taint cluster frankfurt outage=power:NoSelect --reason 'power failure'
  berth taint cluster -l region=eu upgrade:NoSelect --at 2h --until 3h --dry-run
  berth taint cluster frankfurt outage-";

/// Put a taint on clusters or nodes, or take it off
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
    pub async fn run(mut self) -> Result<(), Error> {
        let kind = kinds::parse_target(&self.kind)?;
        let text = self.words.pop().unwrap_or_default();
        let is_taint = |word: &String| word.contains(':') || word.ends_with('-');
        if self.words.is_empty() == self.selector.is_none() || self.words.iter().any(is_taint) {
            return Err(Refusal::invalid("give either names or --selector, and then one taint").into());
        }
        match text.strip_suffix('-') {
            Some(removed) => self.remove(kind, removed).await,
            None => self.add(kind, &text).await,
        }
    }

    async fn add(&self, kind: Kind, text: &str) -> Result<(), Error> {
        let time_added = self.at.map(Time::to_message);
        let until = self.until.map(Time::to_message);
        let request = pb::AddTaintRequest {
            kind: kind.into(),
            names: self.words.clone(),
            selector: self.selector.clone().unwrap_or_default(),
            taint: Some(pb::Taint { time_added, until, ..parse_taint_text(text)? }),
            reason: self.writing.reason.clone(),
            dry_run: self.writing.dry_run,
            force: self.writing.force,
        };
        let answer = self.common.client()?.add_taint(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        let outcomes = [("tainted", &answer.changed), ("already has that taint", &answer.unchanged)];
        self.common
            .output
            .print(&answer, || self.page(kind, outcomes, answer.omitted, answer.forecast.as_ref(), answer.disruption))
    }

    async fn remove(&self, kind: Kind, text: &str) -> Result<(), Error> {
        if self.at.or(self.until).is_some() {
            return Err(
                Refusal::invalid("a taint is removed at once; to plan its end, set it again with --until").into()
            );
        }
        // As in kubectl, the value plays no part in a removal.
        let (key, effect) = if text.contains(':') {
            let taint = parse_taint_text(text)?;
            (taint.key, taint.effect)
        } else {
            (text.split('=').next().unwrap_or(text).to_owned(), Effect::Unspecified.into())
        };
        let request = pb::RemoveTaintRequest {
            kind: kind.into(),
            names: self.words.clone(),
            selector: self.selector.clone().unwrap_or_default(),
            key,
            effect,
            reason: self.writing.reason.clone(),
            dry_run: self.writing.dry_run,
            force: self.writing.force,
        };
        let answer = self.common.client()?.remove_taint(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        let outcomes = [("untainted", &answer.changed), ("has no such taint", &answer.unchanged)];
        self.common
            .output
            .print(&answer, || self.page(kind, outcomes, answer.omitted, answer.forecast.as_ref(), answer.disruption))
    }

    fn page(
        &self,
        kind: Kind,
        outcomes: [(&str, &Vec<String>); 2],
        omitted: u32,
        forecast: Option<&pb::Forecast>,
        disruption: Option<pb::Disruption>,
    ) -> Page {
        let mut page = Page::default();
        for (verb, names) in outcomes {
            for name in names {
                page.line(show::outcome(&kinds::reference(kind, "", name), verb, self.writing.dry_run));
            }
        }
        if omitted > 0 {
            page.line(format!("and {omitted} more"));
        }
        show::changes::forecast(&mut page, forecast, Timestamp::now());
        show::disruption::line(&mut page, disruption);
        page
    }
}
