//! Arithmetic, equality and order.

use std::cmp::Ordering;

use super::cost::CostTracker;
use super::fault::Fault;
use super::value::Value;
use crate::timestamp;

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Equal,
    NotEqual,
    /// `<`, `<=`, `>` or `>=`, as the orderings that satisfy it.
    Compare(fn(Ordering) -> bool),
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// The loosest come first.
    pub const BY_PRECEDENCE: [&[(&str, Self)]; 3] = [
        &[
            ("==", Self::Equal),
            ("!=", Self::NotEqual),
            ("<", Self::Compare(Ordering::is_lt)),
            ("<=", Self::Compare(Ordering::is_le)),
            (">", Self::Compare(Ordering::is_gt)),
            (">=", Self::Compare(Ordering::is_ge)),
            ("in", Self::In),
        ],
        &[("+", Self::Add), ("-", Self::Subtract)],
        &[("*", Self::Multiply), ("/", Self::Divide), ("%", Self::Remainder)],
    ];

    pub fn apply(self, left: &Value, right: &Value, cost: &mut CostTracker) -> Result<Value, Fault> {
        match self {
            Self::Equal => equal(left, right, cost).map(Value::Bool),
            Self::NotEqual => equal(left, right, cost).map(|equal| Value::Bool(!equal)),
            Self::Compare(accepts) => order(left, right, cost).map(accepts).map(Value::Bool),
            Self::In => contains(right, left, cost).map(Value::Bool),
            Self::Add => add(left, right, cost),
            Self::Subtract => subtract(left, right),
            Self::Multiply => arithmetic("multiply", left, right, i128::checked_mul, |a, b| a * b),
            Self::Divide | Self::Remainder if matches!(right, Value::Int(0) | Value::Uint(0)) => {
                Err(Fault::Undefined("division by zero"))
            }
            Self::Divide => arithmetic("divide", left, right, i128::checked_div, |a, b| a / b),
            Self::Remainder if matches!(left, Value::Double(_)) => Err(left.is_not("an integer")),
            Self::Remainder => arithmetic("divide", left, right, i128::checked_rem, |a, b| a % b),
        }
    }
}

pub fn negate(operand: &Value) -> Result<Value, Fault> {
    match operand {
        Value::Int(number) => number.checked_neg().map(Value::Int).ok_or(Fault::Overflow),
        Value::Double(number) => Ok(Value::Double(-number)),
        other => Err(other.is_not("an int or a double")),
    }
}

pub fn add(left: &Value, right: &Value, cost: &mut CostTracker) -> Result<Value, Fault> {
    cost.read(left)?;
    cost.read(right)?;
    match (left, right) {
        (Value::String(a), Value::String(b)) => Ok(format!("{a}{b}").into()),
        (Value::Bytes(a), Value::Bytes(b)) => Ok(Value::Bytes(a.iter().chain(b.iter()).copied().collect())),
        (Value::List(a), Value::List(b)) => Ok(a.iter().chain(b.iter()).cloned().collect()),
        (Value::Duration(a), Value::Duration(b)) => Value::duration(a.as_nanos() + b.as_nanos()),
        (Value::Timestamp(time), Value::Duration(span)) | (Value::Duration(span), Value::Timestamp(time)) => {
            Value::timestamp(timestamp::to_unix(*time) + *span)
        }
        _ => arithmetic("add", left, right, i128::checked_add, |a, b| a + b),
    }
}

fn subtract(left: &Value, right: &Value) -> Result<Value, Fault> {
    match (left, right) {
        (Value::Duration(a), Value::Duration(b)) => Value::duration(a.as_nanos() - b.as_nanos()),
        (Value::Timestamp(a), Value::Timestamp(b)) => Value::duration(a.duration_since(*b).as_nanos()),
        (Value::Timestamp(time), Value::Duration(span)) => Value::timestamp(timestamp::to_unix(*time) - *span),
        _ => arithmetic("subtract", left, right, i128::checked_sub, |a, b| a - b),
    }
}

/// Unlike comparison, arithmetic does not mix the types of numbers.
fn arithmetic(
    verb: &'static str,
    left: &Value,
    right: &Value,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_doubles: fn(f64, f64) -> f64,
) -> Result<Value, Fault> {
    let result = match (left, right) {
        (&Value::Int(a), &Value::Int(b)) => {
            on_integers(a.into(), b.into()).and_then(|n| n.try_into().ok()).map(Value::Int)
        }
        (&Value::Uint(a), &Value::Uint(b)) => {
            on_integers(a.into(), b.into()).and_then(|n| n.try_into().ok()).map(Value::Uint)
        }
        (&Value::Double(a), &Value::Double(b)) => Some(Value::Double(on_doubles(a, b))),
        _ => return Err(left.cannot(verb, right)),
    };
    result.ok_or(Fault::Overflow)
}

fn contains(container: &Value, wanted: &Value, cost: &mut CostTracker) -> Result<bool, Fault> {
    match container {
        Value::List(items) => Ok(position(items.iter().enumerate(), wanted, cost)?.is_some()),
        Value::Map(entries) => {
            cost.read(wanted).map(|()| wanted.to_key().is_some_and(|key| entries.contains_key(&key)))
        }
        other => Err(other.is_not("a list or a map")),
    }
}

/// The index of the first item that equals `wanted`.
pub fn position<'a>(
    items: impl Iterator<Item = (usize, &'a Value)>,
    wanted: &Value,
    cost: &mut CostTracker,
) -> Result<Option<usize>, Fault> {
    for (index, item) in items {
        if equal(item, wanted, cost)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Values of different types are unequal, except numbers. A loop, because values can be deeper than expressions.
fn equal(left: &Value, right: &Value, cost: &mut CostTracker) -> Result<bool, Fault> {
    let mut pending = Vec::new();
    let mut next = Some((left, right));
    while let Some((left, right)) = next {
        cost.spend(1)?;
        cost.read(left)?;
        let alike = match (left, right) {
            (Value::List(a), Value::List(b)) => {
                pending.extend(a.iter().zip(b.iter()));
                a.len() == b.len()
            }
            (Value::Map(a), Value::Map(b)) => {
                a.keys().try_for_each(|key| cost.spend(1).and_then(|()| cost.read(&key.to_value())))?;
                pending.extend(a.values().zip(b.values()));
                a.keys().eq(b.keys())
            }
            (Value::Optional(a), Value::Optional(b)) => {
                pending.extend(a.as_deref().zip(b.as_deref()));
                a.is_some() == b.is_some()
            }
            (Value::Null, Value::Null) => true,
            (Value::Type(a), Value::Type(b)) => a == b,
            (Value::Quantity(a), Value::Quantity(b)) => a.nanos() == b.nanos(),
            (Value::Semver(a), Value::Semver(b)) => a.cmp_precedence(b).is_eq(),
            _ => partial_order(left, right) == Some(Ordering::Equal),
        };
        if !alike {
            return Ok(false);
        }
        next = pending.pop();
    }
    Ok(true)
}

pub fn order(left: &Value, right: &Value, cost: &mut CostTracker) -> Result<Ordering, Fault> {
    cost.read(left)?;
    partial_order(left, right).ok_or_else(|| left.cannot("order", right))
}

fn partial_order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Timestamp(a), Value::Timestamp(b)) => Some(a.cmp(b)),
        (Value::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
        (Value::Double(_), _) | (_, Value::Double(_)) => left.to_double()?.partial_cmp(&right.to_double()?),
        _ => Some(left.to_integer()?.cmp(&right.to_integer()?)),
    }
}
