//! From one type to another, and in and out of optionals.

use std::str::FromStr;

use super::{Call, Function, global, method};
use crate::cel::value::{Fault, Value};

pub const FUNCTIONS: &[Function] = &[
    global("int", 1..=1, |call| integer(call).map(Value::Int)),
    global("uint", 1..=1, |call| integer(call).map(Value::Uint)),
    global("double", 1..=1, double),
    global("bool", 1..=1, boolean),
    global("string", 1..=1, string),
    global("bytes", 1..=1, bytes),
    global("dyn", 1..=1, |call| Ok(call.value(0).clone())),
    global("type", 1..=1, |call| Ok(Value::Type(call.value(0).type_name()))),
    global("optional.none", 0..=0, |_| Ok(Value::Optional(None))),
    global("optional.of", 1..=1, |call| Ok(Value::optional(Some(call.value(0).clone())))),
    global("optional.ofNonZeroValue", 1..=1, |call| {
        Ok(Value::optional(Some(call.value(0).clone()).filter(|value| !value.is_zero())))
    }),
    method("hasValue", 0..=0, |call| Ok(call.value(0).to_optional()?.is_some().into())),
    method("value", 0..=0, |call| call.value(0).to_optional()?.ok_or(Fault::Undefined("the optional is empty"))),
];

fn integer<T: TryFrom<i128>>(call: Call<'_>) -> Result<T, Fault> {
    let wide = match call.value(0) {
        Value::Int(number) => i128::from(*number),
        Value::Uint(number) => i128::from(*number),
        Value::Double(number) if number.is_nan() => return Err(Fault::Overflow),
        Value::Double(number) => *number as i128,
        Value::Timestamp(time) => time.as_nanosecond().div_euclid(1_000_000_000),
        Value::String(text) => parse(text, "an integer")?,
        other => return Err(other.is_not("a number, a string or a timestamp")),
    };
    T::try_from(wide).map_err(|_| Fault::Overflow)
}

fn double(call: Call<'_>) -> Result<Value, Fault> {
    Ok(Value::Double(match call.value(0) {
        Value::Int(number) => *number as f64,
        Value::Uint(number) => *number as f64,
        Value::Double(number) => *number,
        Value::String(text) => parse(text, "a number")?,
        other => return Err(other.is_not("a number or a string")),
    }))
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

fn string(call: Call<'_>) -> Result<Value, Fault> {
    let text = match call.value(0) {
        Value::String(text) => text.to_string(),
        Value::Bool(holds) => holds.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Timestamp(time) => time.to_string(),
        Value::Duration(span) => format!("{}s", span.as_secs_f64()),
        Value::Bytes(bytes) => {
            String::from_utf8(bytes.to_vec()).map_err(|_| Fault::Undefined("the bytes are not UTF-8"))?
        }
        other => return Err(other.is_not("a scalar")),
    };
    Ok(text.into())
}

fn bytes(call: Call<'_>) -> Result<Value, Fault> {
    match call.value(0) {
        Value::Bytes(bytes) => Ok(Value::Bytes(bytes.clone())),
        other => Ok(Value::Bytes(other.to_text()?.as_bytes().into())),
    }
}

fn parse<T: FromStr>(text: &str, expected: &'static str) -> Result<T, Fault> {
    text.parse().map_err(|_| Fault::malformed(text, expected))
}
