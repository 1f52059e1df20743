//! Kubernetes' quantities and semantic versions, which share their comparisons.

use std::cmp::Ordering;
use std::sync::Arc;

use semver::Version;

use super::{Call, Function, global, method};
use crate::cel::value::{Fault, Value};
use crate::quantity::{NANOS_PER_UNIT, Quantity, approximate};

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
    method("add", 1..=1, |call| combine(&call, i128::checked_add)),
    method("sub", 1..=1, |call| combine(&call, i128::checked_sub)),
    global("sign", 1..=1, sign),
    method("sign", 0..=0, sign),
    method("isInteger", 0..=0, |call| Ok(whole(nanos(call.value(0))?).is_some().into())),
    method("asInteger", 0..=0, |call| {
        whole(nanos(call.value(0))?).map(Value::Int).ok_or(Fault::Undefined("the quantity is not a 64-bit integer"))
    }),
    method("asApproximateFloat", 0..=0, |call| Ok(Value::Double(approximate(nanos(call.value(0))?)))),
];

fn compare(call: &Call<'_>) -> Result<Ordering, Fault> {
    match (call.value(0), call.value(1)) {
        (Value::Semver(a), Value::Semver(b)) => Ok(a.cmp_precedence(b)),
        (Value::Quantity(a), Value::Quantity(b)) => Ok(a.cmp(b)),
        (left, right) => Err(Fault::operands("compare", left, right)),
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
        Ok(quantity) if text.trim() == text => Ok(Value::Quantity(quantity.nanos())),
        _ => Err(Fault::malformed(text, "a quantity")),
    }
}

fn nanos(value: &Value) -> Result<i128, Fault> {
    match value {
        Value::Quantity(nanos) => Ok(*nanos),
        other => Err(other.is_not("a quantity")),
    }
}

fn sign(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::Int(nanos(call.value(0))?.cmp(&0) as i64))
}

fn combine(call: &Call<'_>, operation: fn(i128, i128) -> Option<i128>) -> Result<Value, Fault> {
    let operand = match call.value(1) {
        Value::Int(units) => i128::from(*units) * NANOS_PER_UNIT,
        other => nanos(other)?,
    };
    operation(nanos(call.value(0))?, operand).map(Value::Quantity).ok_or(Fault::Overflow)
}

fn whole(nanos: i128) -> Option<i64> {
    (nanos % NANOS_PER_UNIT == 0).then_some(nanos / NANOS_PER_UNIT)?.try_into().ok()
}
