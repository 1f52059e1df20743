//! What a scalar means, given the type that is wanted. Where YAML's versions disagree, it is refused.

use std::{num::IntErrorKind, num::ParseIntError, str::FromStr};

use prost_reflect::EnumDescriptor;
use prost_types::{Timestamp, Value};

use super::{field::Field, syntax::Node};
use crate::{model::Refusal, text::quoted, timestamp};

/// The booleans of YAML 1.1, which is what kubectl reads.
pub fn as_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub fn boolean(field: &Field) -> Result<bool, Refusal> {
    as_boolean(field.text()?).ok_or_else(|| field.is_not("true or false"))
}

/// Quotes are allowed, since protobuf's JSON puts them around 64-bit numbers.
pub fn integer<T: FromStr<Err = ParseIntError>>(field: &Field) -> Result<T, Refusal> {
    let text = number(field)?;
    text.strip_suffix(".0").unwrap_or(text).parse().map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
            field.invalid(format!("{} does not fit in {} bits", quoted(text), size_of::<T>() * 8))
        }
        _ => field.is_not("a whole number"),
    })
}

/// The text of a number or a quantity, as typed.
pub fn number<'a>(field: &Field<'a>) -> Result<&'a str, Refusal> {
    let text = field.text()?;
    if matches!(field.node, Node::Plain(_)) && looks_octal(text) {
        let text = quoted(text);
        return Err(
            field.invalid(format!("{text} is octal to some YAML readers and not to others; drop the leading zero"))
        );
    }
    Ok(text)
}

pub fn looks_octal(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    digits.len() > 1 && digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Kubernetes' `IntOrString`. Here quotes matter: `5` is a count, and `"5"` is a bad percentage.
pub fn integer_or_text(field: &Field) -> Result<Value, Refusal> {
    let text = field.text()?;
    match field.node {
        Node::Plain(_) if text.parse::<f64>().is_ok() => Ok(f64::from(integer::<i32>(field)?).into()),
        _ => Ok(text.to_owned().into()),
    }
}

pub fn time(field: &Field) -> Result<Timestamp, Refusal> {
    let time = timestamp::parse(field.text()?).map(timestamp::to_unix);
    let time = time.ok_or_else(|| field.is_not("a time with its zone, such as 2026-01-02T15:04:05Z"))?;
    Ok(Timestamp { seconds: time.as_secs(), nanos: time.subsec_nanos() }.normalized())
}

/// The number of an enum's value. Empty text is unset, as it is upstream.
pub fn choice(field: &Field, choices: &EnumDescriptor) -> Result<i32, Refusal> {
    let name = match field.text()? {
        "" => return Ok(0),
        // A ManagedClusterSet's selector type, as v1beta1 spelled it.
        "LegacyClusterSetLabel" if choices.name() == "SelectorType" => "ExclusiveClusterSetLabel",
        // As Kueue's v1beta1 spelled it.
        "Borrow" | "Preempt" if choices.parent_message().is_some_and(|it| it.name() == "FlavorFungibility") => {
            "MayStopSearch"
        }
        name => name,
    };
    if let Some(value) = choices.get_value_by_name(name).filter(|value| value.number() != 0) {
        return Ok(value.number());
    }
    let values: Vec<_> = choices.values().filter(|value| value.number() != 0).collect();
    let names: Vec<_> = values.iter().map(|value| value.name()).collect();
    Err(field.is_none_of(&names))
}
