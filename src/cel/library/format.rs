//! Values as text: `format`, `strings.quote`, and Go's spellings of a double.

use super::{Call, Function, global, method};
use crate::cel::cost::CostTracker;
use crate::cel::fault::Fault;
use crate::cel::value::{QUALIFIED_TYPE_NAMES, Value};
use crate::timestamp;

const DEFAULT_PRECISION: usize = 6;
const MAX_PRECISION: usize = 100;
/// Values can be deeper than expressions, so this is what bounds the recursion of `%s`.
const MAX_NESTING: usize = 64;
const STEPS_PER_VALUE: usize = 4;

pub const FUNCTIONS: &[Function] =
    &[method("format", 1..=1, format).extended(), global("strings.quote", 1..=1, quote).extended()];

fn format(call: Call<'_>) -> Result<Value, Fault> {
    let mut template = call.text(0)?;
    let mut arguments = call.list(1)?.iter();
    let mut output = String::new();
    while let Some((literal, clause)) = template.split_once('%') {
        output += literal;
        if let Some(rest) = clause.strip_prefix('%') {
            output.push('%');
            template = rest;
            continue;
        }
        let (precision, clause) = precision(clause)?;
        let mut characters = clause.chars();
        let verb = characters.next().ok_or(Fault::Undefined("the format string ends inside a clause"))?;
        let argument = arguments.next().ok_or(Fault::Undefined("the format string has more clauses than values"))?;
        let text = if verb == 's' { plain(argument, 0, call.cost)? } else { numeric(verb, precision, argument)? };
        call.cost.spend(STEPS_PER_VALUE)?;
        call.cost.spend_bytes(text.len())?;
        output += &text;
        template = characters.as_str();
    }
    Ok((output + template).into())
}

/// Reads the `.2` of `%.2f`, and gives what follows it.
fn precision(clause: &str) -> Result<(usize, &str), Fault> {
    let Some(clause) = clause.strip_prefix('.') else { return Ok((DEFAULT_PRECISION, clause)) };
    let (digits, rest) = clause.split_at(clause.find(|c: char| !c.is_ascii_digit()).unwrap_or(clause.len()));
    match digits.parse() {
        Ok(precision @ ..=MAX_PRECISION) => Ok((precision, rest)),
        _ => Err(Fault::malformed(digits, "a precision from 0 to 100")),
    }
}

/// `%s`
fn plain(value: &Value, depth: usize, cost: &mut CostTracker) -> Result<String, Fault> {
    if depth > MAX_NESTING {
        return Err(Fault::Undefined("the value is nested too deep to format"));
    }
    cost.spend(STEPS_PER_VALUE)?;
    cost.read(value)?;
    let mut inner = |value: &Value| plain(value, depth + 1, cost);
    Ok(match value {
        Value::Null => "null".to_owned(),
        Value::Double(number) => double(*number, |number| number.to_string()),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::Type(name) => {
            let qualified = QUALIFIED_TYPE_NAMES.iter().find(|(_, short)| short == name);
            qualified.map_or(*name, |(qualified, _)| qualified).to_owned()
        }
        Value::List(items) => format!("[{}]", items.iter().map(inner).collect::<Result<Vec<_>, _>>()?.join(", ")),
        Value::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| Ok((inner(&key.to_value())?, inner(value)?)));
            let mut entries = entries.collect::<Result<Vec<_>, Fault>>()?;
            entries.sort();
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}: {value}")).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => scalar(other)?,
    })
}

/// What `string()` gives.
pub fn scalar(value: &Value) -> Result<String, Fault> {
    Ok(match value {
        Value::String(text) => text.to_string(),
        Value::Bool(holds) => holds.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) => shortest(*number),
        Value::Timestamp(time) => timestamp::format(*time),
        Value::Duration(span) => format!("{}s", span.as_secs_f64()),
        Value::Bytes(bytes) => {
            String::from_utf8(bytes.to_vec()).map_err(|_| Fault::Undefined("the bytes are not UTF-8"))?
        }
        other => return Err(other.is_not("a scalar")),
    })
}

fn numeric(verb: char, precision: usize, value: &Value) -> Result<String, Fault> {
    let hex = |bytes: &[u8]| if verb == 'X' { hex::encode_upper(bytes) } else { hex::encode(bytes) };
    let number = || value.to_double().ok_or_else(|| value.is_not("a number"));
    match (verb, value) {
        ('d', Value::Double(number)) => Ok(double(*number, |number| number.to_string())),
        ('f', _) => Ok(double(number()?, |number| format!("{number:.precision$}"))),
        ('e', _) => Ok(double(number()?, |number| with_go_exponent(&format!("{number:.precision$e}")))),
        ('b', Value::Bool(holds)) => Ok(u8::from(*holds).to_string()),
        ('x' | 'X', Value::String(text)) => Ok(hex(text.as_bytes())),
        ('x' | 'X', Value::Bytes(bytes)) => Ok(hex(bytes)),
        ('d' | 'b' | 'o' | 'x' | 'X', _) => {
            let integer = value.to_integer().ok_or_else(|| value.is_not("an integer"))?;
            // Go writes a sign where Rust would write the two's complement.
            let sign = if integer < 0 { "-" } else { "" };
            let magnitude = integer.unsigned_abs();
            Ok(match verb {
                'b' => format!("{sign}{magnitude:b}"),
                'o' => format!("{sign}{magnitude:o}"),
                'x' => format!("{sign}{magnitude:x}"),
                'X' => format!("{sign}{magnitude:X}"),
                _ => integer.to_string(),
            })
        }
        _ => Err(Fault::malformed(&format!("%{verb}"), "a formatting clause")),
    }
}

fn double(number: f64, finite: impl Fn(f64) -> String) -> String {
    match number {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        _ if number.is_nan() => "NaN".to_owned(),
        _ => finite(number),
    }
}

/// Go's `%g`: the fewest digits that identify the number, with an exponent below 10⁻⁴ and from 10⁶.
fn shortest(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ if number == 0.0 || number.is_nan() || (1e-4..1e6).contains(&number.abs()) => number.to_string(),
        _ => with_go_exponent(&format!("{number:e}")),
    }
}

/// Rust's `1e6` as Go's `1e+06`.
fn with_go_exponent(scientific: &str) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    match exponent.strip_prefix('-') {
        Some(magnitude) => format!("{digits}e-{magnitude:0>2}"),
        None => format!("{digits}e+{exponent:0>2}"),
    }
}

fn quote(call: Call<'_>) -> Result<Value, Fault> {
    let mut quoted = String::from('"');
    for character in call.text(0)?.chars() {
        match character {
            '\x07' => quoted += r"\a",
            '\x08' => quoted += r"\b",
            '\x0b' => quoted += r"\v",
            '\x0c' => quoted += r"\f",
            '\n' | '\r' | '\t' | '\\' | '"' => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    Ok((quoted + "\"").into())
}
