//! Kubernetes' quantities and semantic versions, which share their comparisons.

use std::cmp::Ordering;
use std::sync::Arc;

use semver::Version;

use super::{Call, Function, global, method};
use crate::cel::fault::Fault;
use crate::cel::value::Value;
use crate::quantity::Quantity;

pub const FUNCTIONS: &[Function] = &[
    method("compareTo", 1..=1, |call| Ok(Value::Int(compare(&call)? as i64))),
    method("isGreaterThan", 1..=1, |call| Ok(compare(&call)?.is_gt().into())),
    method("isLessThan", 1..=1, |call| Ok(compare(&call)?.is_lt().into())),
    global("semver", 1..=1, |call| parse_version(call.text(0)?)).slow(10),
    global("isSemver", 1..=1, |call| Ok(parse_version(call.text(0)?).is_ok().into())).slow(10),
    method("major", 0..=0, |call| part(&call, |version| version.major)),
    method("minor", 0..=0, |call| part(&call, |version| version.minor)),
    method("patch", 0..=0, |call| part(&call, |version| version.patch)),
    global("quantity", 1..=1, |call| parse_quantity(call.text(0)?)).slow(15),
    global("isQuantity", 1..=1, |call| Ok(parse_quantity(call.text(0)?).is_ok().into())).slow(15),
    method("add", 1..=1, |call| combine(&call, Quantity::checked_add)),
    method("sub", 1..=1, |call| combine(&call, Quantity::checked_sub)),
    global("sign", 1..=1, sign),
    method("sign", 0..=0, sign),
    method("isInteger", 0..=0, |call| Ok(quantity(call.value(0))?.as_int64().is_some().into())),
    method("asInteger", 0..=0, |call| {
        quantity(call.value(0))?
            .as_int64()
            .map(Value::Int)
            .ok_or(Fault::Undefined("the quantity is not a 64-bit integer, as it is written"))
    }),
    method("asApproximateFloat", 0..=0, |call| Ok(Value::Double(quantity(call.value(0))?.approximate()))),
];

fn compare(call: &Call<'_>) -> Result<Ordering, Fault> {
    match (call.value(0), call.value(1)) {
        (Value::Semver(a), Value::Semver(b)) => Ok(a.cmp_precedence(b)),
        (Value::Quantity(a), Value::Quantity(b)) => Ok(a.nanos().cmp(&b.nanos())),
        (left, right) => Err(left.cannot("compare", right)),
    }
}

fn parse_version(text: &str) -> Result<Value, Fault> {
    Version::parse(text).map(Arc::new).map(Value::Semver).map_err(|_| Fault::malformed(text, "a semantic version"))
}

fn part(call: &Call<'_>, pick: fn(&Version) -> u64) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Semver(version) => i64::try_from(pick(version)).map(Value::Int).map_err(|_| Fault::Overflow),
        other => Err(other.is_not("a semantic version")),
    }
}

/// Only manifests forgive spaces around a quantity.
fn parse_quantity(text: &str) -> Result<Value, Fault> {
    match text.parse::<Quantity>() {
        Ok(quantity) if text.trim() == text => Ok(Value::Quantity(quantity)),
        _ => Err(Fault::malformed(text, "a quantity")),
    }
}

fn quantity(value: &Value) -> Result<Quantity, Fault> {
    match value {
        Value::Quantity(quantity) => Ok(*quantity),
        other => Err(other.is_not("a quantity")),
    }
}

fn sign(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::Int(quantity(call.value(0))?.nanos().cmp(&0) as i64))
}

fn combine(call: &Call<'_>, operation: fn(Quantity, Quantity) -> Option<Quantity>) -> Result<Value, Fault> {
    let operand = match call.value(1) {
        Value::Int(units) => Quantity::from(*units),
        other => quantity(other)?,
    };
    operation(quantity(call.value(0))?, operand).map(Value::Quantity).ok_or(Fault::Overflow)
}
