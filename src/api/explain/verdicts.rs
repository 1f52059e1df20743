//! Each target's position with one workload.

use std::collections::BTreeMap;

use crate::{
    api::page::{ANSWER_BYTES, SizeLimit},
    model::Decision,
    proto::{
        Verdict,
        decision::{Hold, State},
        explain_response::RunnerUp,
        stored::Assignment,
        verdict::Outcome,
    },
    schedule::{Query, Ranking, Rejection, Slot, Slots},
};

pub struct Verdicts<'a> {
    query: &'a Query<'a>,
    decision: &'a Decision,
    ranking: Ranking<'a>,
    /// The feasible targets, best first.
    order: Vec<Slot>,
    ranks: BTreeMap<Slot, i32>,
    /// The worst of the chosen targets, which is the one to beat, and its total.
    rival: Option<(&'a str, i32)>,
}

impl<'a> Verdicts<'a> {
    pub fn new(query: &'a Query<'a>, decision: &'a Decision, feasible: &Slots) -> Self {
        let ranking = query.rank(feasible);
        let order = ranking.all();
        let worst = order.iter().copied().rfind(|slot| query.context.current.contains(*slot));
        let rival = worst.and_then(|slot| Some((query.context.targets.name(slot).as_str(), ranking.scores(slot)?.0)));
        Self { query, decision, ranking, ranks: order.iter().copied().zip(1..).collect(), order, rival }
    }

    /// At most `limit` of each outcome, or with 0, as many as fit the answer.
    pub fn list(&self, rejected: &Slots, limit: u32) -> Vec<Verdict> {
        let (targets, chosen) = (self.query.context.targets, &self.query.context.current);
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        let by_name = |slots: Slots| targets.in_name_order(&slots).into_iter().map(|(slot, _)| slot);
        let by_rank =
            |is_chosen: bool| self.order.iter().copied().filter(move |slot| chosen.contains(*slot) == is_chosen);
        let slots = (by_name(chosen & rejected).chain(by_rank(true)).take(limit))
            .chain(by_rank(false).take(limit))
            .chain(by_name(rejected - chosen).take(limit));
        SizeLimit(ANSWER_BYTES * 3 / 4).fill(slots.filter_map(|slot| self.of(targets.name(slot))))
    }

    pub fn of(&self, name: &str) -> Option<Verdict> {
        let targets = self.query.context.targets;
        let (slot, target) = targets.slot(name).zip(targets.get(name))?;
        let reasons = self.query.reasons(slot, target);
        let (total, scores) = self.ranking.scores(slot).unwrap_or_default();
        let rank = self.ranks.get(&slot).copied().unwrap_or(0);
        let position = format!("ranks {rank} of {} with a score of {total}", self.order.len());
        let listed = reasons.iter().map(Rejection::to_string).collect::<Vec<_>>().join("; ");
        let state = self.decision.summary.state();
        let moves = &self.decision.summary.moves;
        let leaving = moves.iter().find(|it| it.from == name);
        let replaced = moves.iter().find(|it| it.to == name).map(|it| it.from.as_str());
        let listed = leaving.filter(|_| listed.is_empty()).map_or(listed, |it| it.why.clone());
        let (outcome, message) = match self.decision.targets.get(name).map(Assignment::held) {
            Some(Hold::Unspecified) if leaving.is_some() => (Outcome::Chosen, format!("leaving: {listed}")),
            Some(Hold::Unspecified) if let Some(replaced) = replaced => {
                (Outcome::Chosen, format!("joining in place of {replaced}: it {position}"))
            }
            None if let Some(replaced) = replaced => {
                (Outcome::Feasible, format!("to replace {replaced} once that is no longer held: it {position}"))
            }
            Some(Hold::Unspecified) if reasons.is_empty() => (Outcome::Chosen, format!("chosen: it {position}")),
            Some(Hold::Unspecified) => (Outcome::Chosen, format!("kept, though it would not be chosen now: {listed}")),
            Some(held) => (Outcome::Chosen, format!("held {}: {listed}", held.why())),
            None if reasons.is_empty() && matches!(state, State::Queued | State::Gated) => {
                (Outcome::Feasible, format!("not chosen: it {position}, but the pod is {}", state.as_str_name()))
            }
            None if reasons.is_empty() => {
                (Outcome::Feasible, format!("not chosen: it {position}{}", self.against_worst_chosen(total)))
            }
            None => (Outcome::Rejected, format!("rejected: {listed}")),
        };
        let mut remedies: Vec<_> =
            reasons.iter().filter(|_| outcome == Outcome::Rejected).map(Rejection::remedy).collect();
        remedies.dedup();
        Some(Verdict {
            target: name.into(),
            outcome: outcome.into(),
            message,
            rank,
            total,
            scores,
            remedies,
            reasons: reasons.iter().map(Rejection::to_message).collect(),
        })
    }

    pub fn runner_up(&self) -> Option<RunnerUp> {
        let best_loser = *self.order.iter().find(|slot| !self.query.context.current.contains(**slot))?;
        let (rival, rival_total) = self.rival?;
        let target = self.query.context.targets.name(best_loser).to_string();
        Some(RunnerUp { target, rival: rival.into(), behind_by: rival_total - self.ranking.scores(best_loser)?.0 })
    }

    fn against_worst_chosen(&self, total: i32) -> String {
        match self.rival {
            None => String::new(),
            Some((rival, theirs)) if theirs > total => format!(", {} behind {rival}", theirs - total),
            Some((rival, theirs)) if theirs == total => format!(", level with {rival}"),
            Some((rival, theirs)) => {
                format!(", {} ahead of {rival}, which stays for stability or spread", total - theirs)
            }
        }
    }
}
