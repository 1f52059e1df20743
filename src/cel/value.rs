//! What an expression evaluates to.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use smol_str::SmolStr;

use super::cost::CostTracker;
use super::fault::Fault;
use super::pattern::Pattern;
use crate::quantity::Quantity;
use crate::timestamp;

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
    /// In UTC.
    Timestamp(DateTime),
    Duration(SignedDuration),
    Quantity(Quantity),
    Semver(Arc<semver::Version>),
    Type(&'static str),
    /// A literal regular expression, compiled with the program.
    Pattern(Arc<Pattern>),
}

/// The types that an expression can name, as in `type(x) == string`.
pub const TYPE_NAMES: [&str; 11] =
    ["null_type", "bool", "int", "uint", "double", "string", "bytes", "list", "map", "optional_type", "type"];

/// The types that an expression names by their protobuf message, and what they are called here.
pub const QUALIFIED_TYPE_NAMES: [(&str, &str); 2] =
    [("google.protobuf.Timestamp", "timestamp"), ("google.protobuf.Duration", "duration")];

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

    pub fn timestamp(since_epoch: SignedDuration) -> Result<Self, Fault> {
        timestamp::from_unix(since_epoch).map(Self::Timestamp).ok_or(Fault::Overflow)
    }

    /// As in Go, a duration is 64 bits of nanoseconds, which is about 292 years.
    pub fn duration(nanos: i128) -> Result<Self, Fault> {
        nanos.try_into().map(SignedDuration::from_nanos).map(Self::Duration).map_err(|_| Fault::Overflow)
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

    /// An int or a uint.
    pub fn to_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    /// Any number.
    pub fn to_double(&self) -> Option<f64> {
        if let Self::Double(number) = self { Some(*number) } else { self.to_integer().map(|number| number as f64) }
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
            Self::Timestamp(time) => *time == DateTime::constant(1, 1, 1, 0, 0, 0, 0),
            _ => false,
        }
    }

    pub fn is_not(&self, expected: &'static str) -> Fault {
        Fault::Type { expected, found: self.type_name() }
    }

    /// The fault of an operator that has no meaning for the two.
    pub fn cannot(&self, verb: &'static str, right: &Self) -> Fault {
        Fault::Operands { verb, left: self.type_name(), right: right.type_name() }
    }
}

impl CostTracker {
    /// Pays for one pass over a value, but not over the values inside it.
    pub fn read(&mut self, value: &Value) -> Result<(), Fault> {
        match value {
            Value::String(text) => self.spend_bytes(text.len()),
            Value::Bytes(bytes) => self.spend_bytes(bytes.len()),
            Value::Semver(version) => self.spend_bytes(version.pre.len() + version.build.len()),
            Value::List(items) => self.spend(items.len()),
            _ => Ok(()),
        }
    }

    /// Builds a list, paying for each item as it comes.
    pub fn list(&mut self, items: impl Iterator<Item = impl Into<Value>>) -> Result<Value, Fault> {
        items.map(|item| self.spend(1).map(|()| item.into())).collect()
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
