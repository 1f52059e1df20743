//! The tree that the parser builds, with every name resolved.

use super::library::Function;
use super::operators::Operator;
use super::value::Value;

#[derive(Debug)]
pub enum Expression {
    Literal(Value),
    /// A place on the stack of variables: 0 is `managedCluster`, and each enclosing macro adds one.
    Variable(usize),
    List(Vec<Element>),
    Map(Vec<(Expression, Element)>),
    /// `a.b` is `a["b"]`.
    Member {
        container: Box<Expression>,
        key: Box<Expression>,
        access: Access,
    },
    Not(Box<Expression>),
    Negate(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    /// A chain of `&&`, kept flat so that a long one is not a deep one.
    All(Vec<Expression>),
    /// A chain of `||`.
    Any(Vec<Expression>),
    Conditional(Box<[Expression; 3]>),
    /// A method's receiver is its first argument.
    Call(&'static Function, Vec<Expression>),
    /// `a.or(b)` and `a.orValue(b)`, which evaluate `b` only if `a` is empty.
    Fallback {
        operands: Box<[Expression; 2]>,
        unwrap: bool,
    },
    Macro {
        kind: Macro,
        range: Box<Expression>,
        filter: Option<Box<Expression>>,
        body: Box<Expression>,
    },
}

/// A value in a list or map literal. An optional one (`[?x]`) is left out when it is empty.
#[derive(Debug)]
pub struct Element {
    pub value: Expression,
    pub optional: bool,
}

/// What a missing member means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `a.b`: an error.
    Required,
    /// `a.?b`: an empty optional.
    Optional,
    /// `has(a.b)`: false.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    OptMap,
    OptFlatMap,
}

impl Macro {
    pub const NAMED: [(&str, Self); 8] = [
        ("all", Self::All),
        ("exists", Self::Exists),
        ("exists_one", Self::ExistsOne),
        ("existsOne", Self::ExistsOne),
        ("filter", Self::Filter),
        ("map", Self::Map),
        ("optMap", Self::OptMap),
        ("optFlatMap", Self::OptFlatMap),
    ];
}

impl Expression {
    pub fn height(&self) -> usize {
        1 + self.children().into_iter().map(Self::height).max().unwrap_or(0)
    }

    pub fn calls(&self, name: &str) -> bool {
        matches!(self, Self::Call(function, _) if function.name == name)
            || self.children().into_iter().any(|child| child.calls(name))
    }

    /// The memory that its compiled regular expressions take.
    pub fn pattern_bytes(&self) -> usize {
        match self {
            Self::Literal(Value::Pattern(pattern)) => pattern.bytes(),
            _ => self.children().into_iter().map(Self::pattern_bytes).sum(),
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Literal(_) | Self::Variable(_) => Vec::new(),
            Self::List(items) => items.iter().map(|item| &item.value).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, item)| [key, &item.value]).collect(),
            Self::Member { container, key, access: _ } => vec![container, key],
            Self::Not(operand) | Self::Negate(operand) => vec![operand],
            Self::Binary(_, operands) | Self::Fallback { operands, unwrap: _ } => operands.iter().collect(),
            Self::All(operands) | Self::Any(operands) | Self::Call(_, operands) => operands.iter().collect(),
            Self::Conditional(operands) => operands.iter().collect(),
            Self::Macro { kind: _, range, filter, body } => {
                [range, body].into_iter().chain(filter).map(AsRef::as_ref).collect()
            }
        }
    }
}
