use std::{collections::BTreeSet, num::NonZero, process, time::Duration};

use futures_util::future::join_all;

use super::taint::Retaint;
use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::show::decisions::workload;
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, pages, show, waiting};
use crate::model::{Refusal, TargetKind};
use crate::proto::{self as pb, decision::Hold, object_ref::Kind, taint::Effect};
use crate::server::duration;
use crate::text::abridged;
use crate::v1::Client;

const TAINT: &str = "berth/drain";
const MAX_MARK_BYTES: usize = 200;

const EXAMPLES: &str = "Examples:
  berth drain cluster -l region=eu --max-unavailable 2 -- ./upgrade {}
  berth drain node gpu-7 -- sh -c 'ssh $BERTH_TARGET reboot'
  berth drain node gpu-7                         with no command it stays drained; undo: taint node gpu-7 berth/drain-

For each wave: taint it, wait until it is empty, run the command for each target, untaint it, and wait until the
workloads that it moved are satisfied again. A failure leaves its targets tainted, and the next run begins with them.";

/// Empty targets a few at a time, and run a command for each
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.hide(true)))]
pub struct Drain {
    /// cluster or node
    kind: String,
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// In place of names, the targets whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// How many targets a wave has
    #[arg(long, value_name = "N", default_value = "1")]
    max_unavailable: NonZero<usize>,
    /// Fail if one wait takes longer
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    timeout: Duration,
    /// Leave the workloads that tolerate the taint for ever, such as the pods of a DaemonSet
    #[arg(long, alias = "ignore-daemonsets")]
    ignore_tolerating: bool,
    /// Begin with the first target, even if an earlier run stopped at a later one
    #[arg(long)]
    restart: bool,
    /// Run for each target, whose name replaces {} and is in BERTH_TARGET
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Drain {
    pub async fn run(mut self) -> Result<(), Error> {
        let (kind, mut names) = kinds::parse_targets(&self.kind, &self.names)?;
        names.sort();
        let mark = format!("drain of {}", abridged(self.selector.as_ref().unwrap_or(&names.join(",")), MAX_MARK_BYTES));
        if !self.command.is_empty() {
            let reason = &self.writing.reason;
            self.writing.reason = if reason.is_empty() { mark.clone() } else { format!("{mark}; {reason}") };
        }
        let client = self.common.client()?;
        let names = self.remaining(&client, kind, names, &mark).await?;
        let size = self.max_unavailable.get();
        for (index, wave) in names.chunks(size).enumerate() {
            let title = format!("Wave {} of {}: {}", index + 1, names.len().div_ceil(size), wave.join(", "));
            let work = async {
                self.say(&title)?;
                match self.writing.dry_run {
                    true => self.retaint(kind, wave, true).await,
                    false => self.drain(&client, kind, wave).await,
                }
            };
            if let Err(error) = work.await {
                let later = &names[index * size + wave.len()..];
                if !later.is_empty() {
                    output::note(format!("Not begun: {}.", show::some(later)));
                }
                // Other commands end well when their reader leaves, but this one has left its work half done.
                return Err(if matches!(error, Error::ClosedPipe) { Error::failed(error) } else { error });
            }
        }
        Ok(())
    }

    /// In name order, so the first target that an earlier run left tainted tells how far it came. The taint's reason
    /// begins with that run's `mark`, since a drain of other targets says nothing about these. Tainted targets go
    /// first, so that no more are unavailable than were.
    async fn remaining(
        &self,
        client: &Client,
        kind: Kind,
        names: Vec<String>,
        mark: &str,
    ) -> Result<Vec<String>, Error> {
        let selector = self.selector.clone().unwrap_or_default();
        if names.is_empty() == selector.trim().is_empty() {
            return Err(Refusal::invalid("give either names or --selector").into());
        }
        let request = pb::ListTargetsRequest::default().with_kind(kind).with_names(&names).with_selector(selector);
        let mut targets = pages::targets(client, request).await?.targets;
        if let Some(name) = names.iter().find(|name| !targets.iter().any(|target| target.name == **name)) {
            return Err(Refusal::not_found(format!("there is no {} named {name}", kinds::name(kind))).into());
        } else if targets.is_empty() {
            return Err(Refusal::not_found(format!("no {} matches the selector", kinds::name(kind))).into());
        }
        let is_tainted = |target: &pb::TargetStatus| target.taints.iter().any(|taint| taint.key == TAINT);
        let is_marked = |target: &pb::TargetStatus| {
            let mut origins = target.taints.iter().filter(|taint| taint.key == TAINT).flat_map(|taint| &taint.origin);
            origins.any(|origin| origin.reason.split("; ").next() == Some(mark))
        };
        let resumes = !self.restart && !self.command.is_empty();
        let first = targets.iter().position(is_marked).filter(|_| resumes).unwrap_or(0);
        let done: Vec<_> = targets.drain(..first).map(|it| it.name).collect();
        if !done.is_empty() {
            output::note(format!("An earlier run got past {}. Give --restart to do those again.", show::some(&done)));
        }
        targets.sort_by_key(|target| !is_tainted(target));
        Ok(targets.into_iter().map(|target| target.name).collect())
    }

    async fn drain(&self, client: &Client, kind: Kind, wave: &[String]) -> Result<(), Error> {
        let mut moved = BTreeSet::new();
        for name in wave {
            let decisions =
                pages::decisions(client, pb::ListDecisionsRequest::default().with_target(name)).await?.decisions;
            moved.extend(
                decisions
                    .iter()
                    .filter(|it| it.satisfied && TargetKind::hosting(it.kind()).kind() == kind)
                    .map(workload),
            );
        }
        self.retaint(kind, wave, true).await?;
        for name in wave {
            let (watch, what) =
                (pb::WatchDecisionsRequest::default().with_target(name), format!("for {name} to be empty"));
            waiting::until_none(client, watch, (&what, self.timeout), |all| self.leaving(kind, name, all)).await?;
        }
        if self.command.is_empty() {
            return self.say(&format!("{} drained", wave.join(", ")));
        }

        // A target whose command failed stays tainted. So do those after it, so that the next run leaves out only what
        // is done.
        let results = join_all(wave.iter().map(|name| self.run_command(name))).await;
        let done = results.iter().take_while(|result| result.is_ok()).count();
        if done > 0 {
            self.retaint(kind, &wave[..done], false).await?;
        }
        results.into_iter().collect::<Result<(), _>>()?;
        let unplaced = |all: &waiting::Decisions| {
            Ok(moved.iter().filter(|it| all.get(*it).is_some_and(|it| !it.satisfied)).cloned().collect())
        };
        let watch = pb::WatchDecisionsRequest::default().with_changes_only(true);
        waiting::until_none(client, watch, ("for all to be placed", self.timeout), unplaced).await
    }

    /// The workloads that are yet to leave a target. It is no use waiting for one that has no reason to.
    fn leaving(&self, kind: Kind, name: &str, all: &waiting::Decisions) -> Result<Vec<String>, Error> {
        let is_leaving = |decision: &pb::Decision| {
            let mut terms = decision.targets.iter().filter(|target| target.name == name);
            decision.eviction.is_some() || terms.any(|it| it.expires_at.is_some() || it.held() != Hold::Unspecified)
        };
        let (leaving, staying): (Vec<_>, Vec<_>) =
            waiting::on(kind, all).partition(|(_, decision)| is_leaving(decision));
        let [leaving, staying] =
            [leaving, staying].map(|some| Vec::from_iter(some.into_iter().map(|(name, _)| name.clone())));
        if staying.is_empty() || self.ignore_tolerating {
            return Ok(leaving);
        }
        let advice = "give --ignore-tolerating to go on without them";
        Err(Error::failed(format!("{} will never leave {name}, which stays tainted; {advice}", show::some(&staying))))
    }

    async fn retaint(&self, kind: Kind, wave: &[String], adds: bool) -> Result<(), Error> {
        let effect = if kind == Kind::Node { Effect::NoExecute } else { Effect::NoSelect };
        let taint = vec![pb::Taint::default().with_key(TAINT).with_effect(effect)];
        let (added, removed, verb) = if adds { (taint, vec![], "tainted") } else { (vec![], taint, "untainted") };
        let retaint = Retaint { kind, names: wave.to_vec(), selector: String::new(), added, removed };
        retaint.send(&self.writing, &self.common, [verb; 2]).await
    }

    async fn run_command(&self, target: &str) -> Result<(), Error> {
        let mut words = self.command.iter().map(|word| word.replace("{}", target));
        let program = words.next().unwrap_or_default();
        let mut command = process::Command::new(&program);
        command.args(words).env("BERTH_TARGET", target);
        let ended = tokio::task::spawn_blocking(move || command.status()).await.map_err(Error::failed)?;
        match ended.map_err(Error::because(format!("cannot run {program}, so {target} stays tainted")))? {
            status if status.success() => Ok(()),
            status => Err(Error::failed(format!("{program} failed for {target} ({status}), which stays tainted"))),
        }
    }

    /// With JSON or YAML, standard output has only the answers.
    fn say(&self, line: &str) -> Result<(), Error> {
        if !self.common.output.is_for_people() {
            output::note(line);
            return Ok(());
        }
        let mut page = Page::default();
        page.heading(line);
        page.print()
    }
}
