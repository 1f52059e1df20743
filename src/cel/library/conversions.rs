//! From one type to another, and in and out of optionals.

use std::str::FromStr;

use super::{Call, Function, format, global, method};
use crate::cel::fault::Fault;
use crate::cel::value::Value;
use crate::timestamp;

pub const FUNCTIONS: &[Function] = &[
    global("int", 1..=1, int),
    global("uint", 1..=1, uint),
    global("double", 1..=1, double),
    global("bool", 1..=1, boolean),
    global("string", 1..=1, |call| format::scalar(call.value(0)).map(Value::from)),
    global("bytes", 1..=1, bytes),
    global("dyn", 1..=1, |call| Ok(call.value(0).clone())),
    global("type", 1..=1, |call| Ok(Value::Type(call.value(0).type_name()))),
    global("optional.none", 0..=0, |_| Ok(Value::Optional(None))),
    global("optional.of", 1..=1, |call| Ok(Value::optional(Some(call.value(0).clone())))),
    global("optional.ofNonZeroValue", 1..=1, |call| {
        Ok(Value::optional(Some(call.value(0).clone()).filter(|value| !value.is_zero())))
    }),
    global("optional.unwrap", 1..=1, unwrap_all).extended(),
    method("unwrapOpt", 0..=0, unwrap_all).extended(),
    method("hasValue", 0..=0, |call| Ok(call.value(0).to_optional()?.is_some().into())),
    method("value", 0..=0, |call| call.value(0).to_optional()?.ok_or(Fault::Undefined("the optional is empty"))),
];

fn int(call: Call<'_>) -> Result<Value, Fault> {
    let wide = match call.value(0) {
        // The range is open at both ends, since a double at either may have been rounded from beyond it.
        Value::Double(number) if number.abs() < -(i64::MIN as f64) => *number as i128,
        Value::Double(_) => return Err(Fault::Overflow),
        Value::Timestamp(time) => timestamp::to_unix(*time).as_nanos().div_euclid(1_000_000_000),
        Value::Duration(span) => span.as_nanos(),
        Value::String(text) => parse(text, "an integer")?,
        other => other.to_integer().ok_or_else(|| other.is_not("a number, a string or a timestamp"))?,
    };
    wide.try_into().map(Value::Int).map_err(|_| Fault::Overflow)
}

fn uint(call: Call<'_>) -> Result<Value, Fault> {
    let wide = match call.value(0) {
        Value::Double(number) if *number >= 0.0 => *number as i128,
        Value::Double(_) => return Err(Fault::Overflow),
        Value::String(text) if text.starts_with(['+', '-']) => return Err(Fault::malformed(text, "a uint")),
        Value::String(text) => parse(text, "an integer")?,
        other => other.to_integer().ok_or_else(|| other.is_not("a number or a string"))?,
    };
    wide.try_into().map(Value::Uint).map_err(|_| Fault::Overflow)
}

fn double(call: Call<'_>) -> Result<Value, Fault> {
    match call.value(0) {
        Value::String(text) => match parse::<f64>(text, "a number")? {
            // `Inf` is a number, but digits that only round to it are not.
            number if number.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => Err(Fault::Overflow),
            number => Ok(Value::Double(number)),
        },
        other => other.to_double().map(Value::Double).ok_or_else(|| other.is_not("a number or a string")),
    }
}

fn boolean(call: Call<'_>) -> Result<Value, Fault> {
    if let Value::Bool(holds) = call.value(0) {
        return Ok(Value::Bool(*holds));
    }
    match call.text(0)? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Value::Bool(true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Value::Bool(false)),
        other => Err(Fault::malformed(other, "a bool")),
    }
}

fn bytes(call: Call<'_>) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Bytes(bytes) => Ok(Value::Bytes(bytes.clone())),
        other => Ok(Value::Bytes(other.to_text()?.as_bytes().into())),
    }
}

fn unwrap_all(call: Call<'_>) -> Result<Value, Fault> {
    call.list(0)?.iter().filter_map(|item| item.to_optional().transpose()).collect()
}

fn parse<T: FromStr>(text: &str, expected: &'static str) -> Result<T, Fault> {
    text.parse().map_err(|_| Fault::malformed(text, expected))
}
