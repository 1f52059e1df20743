//! What an expression evaluates to: a value, or a fault.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use smol_str::SmolStr;

use super::cost::MAX_STEPS;
use super::pattern::Pattern;
use crate::text::quoted;

/// Every variant is cheap to clone.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(SmolStr),
    Bytes(Arc<[u8]>),
    List(Arc<[Value]>),
    Map(Arc<BTreeMap<Key, Value>>),
    Optional(Option<Arc<Value>>),
    Timestamp(Timestamp),
    Duration(SignedDuration),
    /// In billionths.
    Quantity(i128),
    Semver(Arc<semver::Version>),
    Type(&'static str),
    /// A literal regular expression, compiled with the program.
    Pattern(Arc<Pattern>),
}

/// The types that an expression can name, as in `type(x) == string`.
pub const TYPE_NAMES: [&str; 11] =
    ["null_type", "bool", "int", "uint", "double", "string", "bytes", "list", "map", "optional_type", "type"];

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Timestamp(_) => "timestamp",
            Self::Duration(_) => "duration",
            Self::Quantity(_) => "quantity",
            Self::Semver(_) => "semver",
            Self::Type(_) => "type",
        }
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    pub fn map<K: AsRef<str>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(Arc::new(entries.into_iter().map(|(key, value)| (Key::String(SmolStr::new(key)), value)).collect()))
    }

    pub fn count(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub fn to_bool(&self) -> Result<bool, Fault> {
        match self {
            Self::Bool(holds) => Ok(*holds),
            other => Err(other.is_not("a bool")),
        }
    }

    pub fn to_text(&self) -> Result<&str, Fault> {
        match self {
            Self::String(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<Key, Self>> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn to_optional(&self) -> Result<Option<Self>, Fault> {
        match self {
            Self::Optional(inner) => Ok(inner.as_deref().cloned()),
            other => Err(other.is_not("an optional")),
        }
    }

    /// The key that this value equals, if any: `1`, `1u` and `1.0` are one key.
    pub fn to_key(&self) -> Option<Key> {
        match self {
            Self::Bool(holds) => Some(Key::Bool(*holds)),
            Self::Int(number) => Some(Key::Integer(i128::from(*number))),
            Self::Uint(number) => Some(Key::Integer(i128::from(*number))),
            Self::Double(number) if number.fract() == 0.0 => Some(Key::Integer(*number as i128)),
            Self::String(text) => Some(Key::String(text.clone())),
            _ => None,
        }
    }

    /// Whether this is its type's zero value.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Null | Self::Bool(false) | Self::Int(0) | Self::Uint(0) | Self::Double(0.0) => true,
            Self::String(text) => text.is_empty(),
            Self::Bytes(bytes) => bytes.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Duration(duration) => duration.is_zero(),
            _ => false,
        }
    }

    pub fn is_not(&self, expected: &'static str) -> Fault {
        Fault::Type { expected, found: self.type_name() }
    }
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::Bool(holds)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Integer(i128),
    String(SmolStr),
}

impl Key {
    pub fn to_value(&self) -> Value {
        match self {
            Self::Bool(holds) => Value::Bool(*holds),
            Self::Integer(number) => i64::try_from(*number).map_or(Value::Uint(*number as u64), Value::Int),
            Self::String(text) => Value::String(text.clone()),
        }
    }
}

/// Why an expression has no value. Text that comes from users is cut short and escaped.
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
    #[error("the expression costs more than {MAX_STEPS} steps")]
    TooCostly,
}

impl Fault {
    pub fn malformed(text: &str, expected: &'static str) -> Self {
        Self::Malformed { text: text.into(), expected }
    }

    pub fn operands(verb: &'static str, left: &Value, right: &Value) -> Self {
        Self::Operands { verb, left: left.type_name(), right: right.type_name() }
    }
}
