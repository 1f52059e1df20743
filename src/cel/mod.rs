//! CEL selectors, as Open Cluster Management evaluates them.
//!
//! Expressions come from users and run inside the writer, on every replica, over every cluster. That asks for a cost
//! limit, for maps that iterate in order, and for `exists` and `all` that outlive an error. The `cel` crate's
//! interpreter has none of the three, so the language is implemented here.

mod cost;
mod evaluate;
mod expression;
mod fault;
mod field;
mod lexer;
mod library;
mod operators;
mod parser;
mod pattern;
mod subject;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use self::evaluate::Interpreter;
use self::expression::Expression;
pub use self::field::Field;
pub use self::subject::Subject;
use self::value::Value;
use crate::proto::add_on_placement_score::Score;

/// The longest expression, in bytes.
const MAX_BYTES: usize = 8192;

/// What starting an evaluation costs, in steps: mostly fetching a cluster that is not in the processor's cache.
const STEPS_TO_START: usize = 30;

/// One cluster's AddOnPlacementScores, by name.
type Scores<'a> = &'a [(&'a str, &'a [Score])];

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct Program(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    root: Expression,
    dialect: Dialect,
    reads: Vec<Field>,
    reads_scores: bool,
}

/// How much of CEL an expression needs. A release cannot load a stored expression that it cannot compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// What every release compiles.
    Original,
    /// What only the releases that read store format 2 compile.
    Extended,
}

/// Why a text is not an expression.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    pub message: String,
}

impl Program {
    /// Refuses what does not parse, names an unknown variable or function, or is too long or too deep.
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        if source.len() > MAX_BYTES {
            return Err(CompileError { message: format!("a CEL expression may be at most {MAX_BYTES} bytes long") });
        }
        let (root, dialect) =
            parser::parse(source).map_err(|error| CompileError { message: error.describe(source) })?;
        let reads = field::read_by(&root);
        let reads_scores = root.calls(library::SCORES);
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), root, dialect, reads, reads_scores })))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn dialect(&self) -> Dialect {
        self.0.dialect
    }

    /// The memory that its compiled regular expressions take, which can be thousands of times that of their text.
    pub fn pattern_bytes(&self) -> usize {
        self.0.root.pattern_bytes()
    }

    /// The parts of the cluster whose change can change the result, in order. It may list more than are really read.
    pub fn reads(&self) -> &[Field] {
        &self.0.reads
    }

    /// Whether a change of an AddOnPlacementScore can change the result.
    pub fn reads_scores(&self) -> bool {
        self.0.reads_scores
    }

    /// The result, and the steps spent. An error, given in words, fails this cluster only.
    ///
    /// The steps are roughly in proportion to the time taken, and the same on every replica. They can exceed the limit
    /// of one evaluation, which leaves out the overhead of slow functions.
    pub fn evaluate_with_cost(&self, subject: &Subject, scores: Scores<'_>) -> (Result<bool, String>, usize) {
        let mut interpreter = Interpreter::new(subject, scores);
        let result = match interpreter.value(&self.0.root) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!("the result is of type {}, not bool", other.type_name())),
            Err(fault) => Err(fault.to_string()),
        };
        (result, STEPS_TO_START + interpreter.cost())
    }
}
