//! Sizes, and Kubernetes' list library.

use std::cmp::Ordering;

use super::{Call, Function, global, method, strings};
use crate::cel::fault::Fault;
use crate::cel::operators::{add, order, position};
use crate::cel::value::Value;

pub const FUNCTIONS: &[Function] = &[
    global("size", 1..=1, size),
    method("size", 0..=0, size),
    method("first", 0..=0, |call| Ok(Value::optional(call.list(0)?.first().cloned()))).extended(),
    method("last", 0..=0, |call| Ok(Value::optional(call.list(0)?.last().cloned()))).extended(),
    method("sum", 0..=0, sum),
    method("min", 0..=0, |call| extreme(call, Ordering::Less)),
    method("max", 0..=0, |call| extreme(call, Ordering::Greater)),
    method("isSorted", 0..=0, is_sorted),
    method("indexOf", 1..=2, |call| match call.arguments {
        [Value::List(items), wanted] => position(items.iter().enumerate(), wanted, call.cost).map(index),
        _ => strings::index_of(&call).map(index),
    }),
    method("lastIndexOf", 1..=2, |call| match call.arguments {
        [Value::List(items), wanted] => position(items.iter().enumerate().rev(), wanted, call.cost).map(index),
        _ => strings::last_index_of(&call).map(index),
    }),
];

fn size(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::count(match call.value(0) {
        Value::String(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Map(entries) => entries.len(),
        other => return Err(other.is_not("a string, a list or a map")),
    }))
}

fn sum(call: Call<'_>) -> Result<Value, Fault> {
    match call.list(0)? {
        [] => Ok(Value::Int(0)),
        [first @ (Value::Int(_) | Value::Uint(_) | Value::Double(_) | Value::Duration(_)), rest @ ..] => {
            rest.iter().try_fold(first.clone(), |total, item| add(&total, item, call.cost))
        }
        [other, ..] => Err(other.is_not("a number")),
    }
}

fn extreme(call: Call<'_>, better: Ordering) -> Result<Value, Fault> {
    let items = call.list(0)?;
    let first = items.first().ok_or(Fault::Undefined("an empty list has no minimum or maximum"))?;
    let pick = |best, item| Ok(if order(item, best, call.cost)? == better { item } else { best });
    items.iter().try_fold(first, pick).cloned()
}

fn is_sorted(call: Call<'_>) -> Result<Value, Fault> {
    let items = call.list(0)?;
    for (earlier, later) in items.iter().zip(items.iter().skip(1)) {
        if order(earlier, later, call.cost)?.is_gt() {
            return Ok(Value::Bool(false));
        }
    }
    Ok(Value::Bool(true))
}

fn index(found: Option<usize>) -> Value {
    found.map_or(Value::Int(-1), Value::count)
}
