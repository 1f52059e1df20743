//! CEL selectors, as Open Cluster Management evaluates them.
//!
//! Expressions come from users and run inside the writer, on every replica, over every cluster. That asks for a cost
//! limit, for maps that iterate in order, and for `exists` and `all` that outlive an error. The `cel` crate's
//! interpreter has none of the three, so the language is implemented here.

mod budget;
mod evaluate;
mod expression;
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

use self::evaluate::Evaluation;
use self::expression::Expression;
pub use self::subject::Subject;
use self::value::Value;
use crate::model::Refusal;
use crate::proto::add_on_placement_score::Score;

/// The longest expression, in bytes.
const MAX_BYTES: usize = 8192;

/// One cluster's AddOnPlacementScores, by name.
type Scores<'a> = &'a [(&'a str, &'a [Score])];

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct Program(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    root: Expression,
    reads_scores: bool,
}

impl Program {
    /// Refuses what does not parse, names an unknown variable or function, or is too long or too deep.
    pub fn compile(source: &str) -> Result<Self, Refusal> {
        if source.len() > MAX_BYTES {
            return Err(Refusal::invalid(format!("a CEL expression may be at most {MAX_BYTES} bytes long")));
        }
        let root = parser::parse(source).map_err(|error| Refusal::invalid(error.describe(source)))?;
        let reads_scores = root.calls(library::SCORES);
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), root, reads_scores })))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Whether a change of an AddOnPlacementScore can change the result.
    pub fn reads_scores(&self) -> bool {
        self.0.reads_scores
    }

    /// An error, given in words, fails this cluster only.
    pub fn evaluate(&self, subject: &Subject, scores: Scores<'_>) -> Result<bool, String> {
        match Evaluation::new(subject, scores).value(&self.0.root) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!("the result is of type {}, not bool", other.type_name())),
            Err(fault) => Err(fault.to_string()),
        }
    }
}
