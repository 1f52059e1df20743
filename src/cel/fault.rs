//! Why an expression has no value.

use smol_str::SmolStr;

use crate::text::quoted;

/// Text that comes from users is cut short and escaped.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("no such key: {}", quoted(.0))]
    NoSuchKey(SmolStr),
    #[error("index {0} is out of range")]
    OutOfRange(i128),
    #[error("the cluster has no AddOnPlacementScore {}", quoted(.0))]
    NoSuchScore(SmolStr),
    #[error("expected {expected}, found a value of type {found}")]
    Type { expected: &'static str, found: &'static str },
    #[error("cannot {verb} {left} and {right}")]
    Operands { verb: &'static str, left: &'static str, right: &'static str },
    #[error("{} is not {expected}", quoted(.text))]
    Malformed { text: SmolStr, expected: &'static str },
    #[error("bad regular expression: {0}")]
    Pattern(String),
    #[error("the result is out of range")]
    Overflow,
    #[error("{0}")]
    Undefined(&'static str),
    #[error("the expression costs more than {limit} steps")]
    TooCostly { limit: usize },
}

impl Fault {
    pub fn malformed(text: &str, expected: &'static str) -> Self {
        Self::Malformed { text: text.into(), expected }
    }
}
