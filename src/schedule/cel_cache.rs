//! CEL for a whole decision: sliced, cached and limited.
//!
//! One expression on one cluster has a small cost limit, but a placement may have many, and a fleet has thousands of
//! clusters. So a decision's CEL can take far longer than a batch may. When the batch's time is up, the evaluator
//! halts, the decision is thrown away, and the results so far are cached. The next attempt reads those and gets further.
//!
//! A result is cached under a digest of all that it was computed from, so the cache can be shared by every copy of the
//! fleet and is never invalidated. It changes how long a decision takes, and never what it is.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use imbl::OrdMap;
use sha2::{Digest as _, Sha256};

use super::{AddOns, Update};
use crate::{
    cel::{Field, Program},
    model::{Placement, Target},
    proto::add_on_placement_score::Score,
};

/// What all the CEL of one decision may cost, cached or not. It is some seconds of work.
pub const MAX_CEL_STEPS: usize = if cfg!(test) { 2_000_000 } else { 500_000_000 };
/// A decision that has cost this much and is not finished may be long work, which nobody else should wait behind.
const LONG_WORK_STEPS: usize = MAX_CEL_STEPS / 100;
/// The least that an attempt adds to the cache before it may halt, so that each gets further than the last.
const STEPS_BETWEEN_TIME_CHECKS: usize = 20_000;
/// A result that cost this much is worth its memory even after its decision is made.
const COSTLY_STEPS: usize = 2_000;
/// A cache also holds results for clusters as they once were, so it is emptied when it has this many for each cluster.
const MAX_RESULTS_PER_CLUSTER: usize = 4;

type Digest = [u8; 16];
type Results = HashMap<Digest, Evaluated>;

#[derive(Clone)]
struct Evaluated {
    result: Result<bool, Arc<str>>,
    steps: usize,
}

/// A cache for each expression that a stored placement has, by its source.
#[derive(Clone, Default)]
pub struct CelCaches(OrdMap<Arc<str>, Cache>);

#[derive(Clone, Default)]
struct Cache {
    /// How many placements have the expression.
    users: usize,
    results: Arc<Mutex<Results>>,
}

impl CelCaches {
    pub fn update(&mut self, update: Update, placement: &Placement) {
        for program in placement.predicates.iter().flat_map(|predicate| &predicate.programs) {
            let cache = self.0.entry(program.source().into()).or_default();
            match update {
                Update::Add => cache.users += 1,
                Update::Remove if cache.users > 1 => cache.users -= 1,
                Update::Remove => drop(self.0.remove(program.source())),
            }
        }
    }
}

impl Cache {
    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why an evaluator stopped. From then on it fails every cluster, so whatever was computed with it is void.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CelHalt {
    OutOfTime,
    TooCostly,
}

/// Evaluates the CEL of one decision or one question.
pub struct CelEvaluator<'a> {
    caches: &'a CelCaches,
    max_steps: usize,
    /// Only the writer has one, and only the writer adds to the caches.
    out_of_time: Option<&'a dyn Fn() -> bool>,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    programs: Vec<Seen>,
    steps: usize,
    steps_since_time_check: usize,
    halt: Option<CelHalt>,
}

struct Seen {
    program: Program,
    cache: Option<Cache>,
    /// Those that were not in the cache.
    new: Results,
}

impl<'a> CelEvaluator<'a> {
    /// For a question, which runs off the writer. It never halts.
    pub fn unlimited(caches: &'a CelCaches) -> Self {
        Self { max_steps: usize::MAX, ..Self::limited(caches, None) }
    }

    pub fn limited(caches: &'a CelCaches, out_of_time: Option<&'a dyn Fn() -> bool>) -> Self {
        Self { caches, max_steps: MAX_CEL_STEPS, out_of_time, progress: RefCell::default() }
    }

    pub(super) fn evaluate(&self, program: &Program, cluster: &Target, add_ons: &AddOns) -> Result<bool, Arc<str>> {
        let progress = &mut *self.progress.borrow_mut();
        if progress.halt.is_some() {
            return Ok(false);
        }
        let known = progress.programs.iter().position(|seen| std::ptr::eq(seen.program.source(), program.source()));
        let index = known.unwrap_or_else(|| {
            let cache = self.caches.0.get(program.source()).cloned();
            progress.programs.push(Seen { program: program.clone(), cache, new: Results::new() });
            progress.programs.len() - 1
        });
        let Seen { cache, new, .. } = &mut progress.programs[index];

        let scores = if program.reads_scores() { add_ons.of_cluster(&cluster.name) } else { vec![] };
        // Reports change these fields all the time, and must not undo the work done for an expression that ignores them.
        let reads_reports =
            program.reads().iter().any(|it| matches!(it, Field::Capacity | Field::Allocatable | Field::Conditions));
        let digest = if reads_reports { cluster.digest() } else { cluster.digest_without_reports() };
        let digest = if scores.is_empty() { digest } else { with_scores(digest, &scores) };
        let cached = new.get(&digest).cloned().or_else(|| cache.as_ref()?.results().get(&digest).cloned());
        let Evaluated { result, steps } = cached.unwrap_or_else(|| {
            let (result, steps) = program.evaluate_with_cost(cluster.subject(), &scores);
            progress.steps_since_time_check += steps;
            new.entry(digest).or_insert(Evaluated { result: result.map_err(Arc::from), steps }).clone()
        });

        progress.steps += steps;
        if progress.steps > self.max_steps {
            progress.halt = Some(CelHalt::TooCostly);
        } else if progress.steps_since_time_check >= STEPS_BETWEEN_TIME_CHECKS {
            progress.steps_since_time_check = 0;
            progress.halt = self.out_of_time.is_some_and(|is_up| is_up()).then_some(CelHalt::OutOfTime);
        }
        result
    }

    pub fn is_long_work(&self) -> bool {
        self.progress.borrow().steps > LONG_WORK_STEPS
    }

    /// Says whether its answers were real, and caches those that will be wanted again: all of them if it halted, and
    /// otherwise the costly ones and those of an expression that several placements have.
    pub fn finish(&self) -> Result<(), CelHalt> {
        let progress = &mut *self.progress.borrow_mut();
        for Seen { cache, new, .. } in progress.programs.iter_mut().filter(|_| self.out_of_time.is_some()) {
            if let Some(cache) = cache {
                let keeps_all = progress.halt.is_some() || cache.users > 1;
                cache.results().extend(new.drain().filter(|(_, it)| keeps_all || it.steps >= COSTLY_STEPS));
            }
        }
        progress.halt.map_or(Ok(()), Err)
    }

    /// Frees what was cached only so that a decision could be finished, now that it is.
    pub fn trim_caches(&self, clusters: usize) {
        let progress = self.progress.borrow();
        for cache in progress.programs.iter().filter(|_| self.out_of_time.is_some()).flat_map(|seen| &seen.cache) {
            let mut results = cache.results();
            if results.len() > MAX_RESULTS_PER_CLUSTER * clusters {
                *results = Results::new();
            } else if cache.users == 1 {
                results.retain(|_, evaluated| evaluated.steps >= COSTLY_STEPS);
                results.shrink_to_fit();
            }
        }
    }
}

fn with_scores(cluster: Digest, scores: &[(&str, &[Score])]) -> Digest {
    let hash = Sha256::new().chain_update(cluster).chain_update(format!("{scores:?}")).finalize();
    std::array::from_fn(|index| hash[index])
}
