//! The two functions that Open Cluster Management adds.

use serde_json::Value as Json;

use super::{Call, Function, method};
use crate::cel::fault::Fault;
use crate::cel::value::Value;
use crate::proto::add_on_placement_score::Score;

pub const SCORES: &str = "scores";
const JSON_BYTES_PER_STEP: usize = 2;
const STEPS_PER_SCORE: usize = 8;

pub const FUNCTIONS: &[Function] = &[method(SCORES, 1..=1, scores), method("parseJSON", 0..=0, parse_json).slow(10)];

fn scores(call: Call<'_>) -> Result<Value, Fault> {
    let Value::Map(_) = call.value(0) else { return Err(call.value(0).is_not("managedCluster")) };
    let wanted = call.text(1)?;
    call.cost.spend(call.scores.len())?;
    let (_, scores) =
        call.scores.iter().find(|(name, _)| *name == wanted).ok_or_else(|| Fault::NoSuchScore(wanted.into()))?;
    call.cost.spend(scores.len() * STEPS_PER_SCORE)?;
    call.cost.spend_bytes(scores.iter().map(|score| score.name.len()).sum())?;
    let entry = |Score { name, value }: &Score| {
        Value::map([("name", name.as_str().into()), ("value", Value::Int((*value).into()))])
    };
    Ok(scores.iter().map(entry).collect())
}

fn parse_json(call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    call.cost.spend(text.len() / JSON_BYTES_PER_STEP)?;
    serde_json::from_str(text).map(from_json).map_err(|_| Fault::malformed(text, "JSON"))
}

/// serde_json refuses more than 128 levels, which bounds this recursion.
fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(holds) => Value::Bool(holds),
        Json::Number(number) => number.as_f64().map_or(Value::Null, Value::Double),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect(),
        Json::Object(fields) => Value::map(fields.into_iter().map(|(key, value)| (key, from_json(value)))),
    }
}
