//! Text. Positions count characters, not bytes.

use std::sync::Arc;

use super::{Call, Function, global, method};
use crate::cel::fault::Fault;
use crate::cel::pattern::Pattern;
use crate::cel::value::Value;

pub const FUNCTIONS: &[Function] = &[
    method("contains", 1..=1, |call| Ok(call.text(0)?.contains(call.text(1)?).into())),
    method("startsWith", 1..=1, |call| Ok(call.text(0)?.starts_with(call.text(1)?).into())),
    method("endsWith", 1..=1, |call| Ok(call.text(0)?.ends_with(call.text(1)?).into())),
    method("lowerAscii", 0..=0, |call| Ok(call.text(0)?.to_ascii_lowercase().into())),
    method("upperAscii", 0..=0, |call| Ok(call.text(0)?.to_ascii_uppercase().into())),
    method("trim", 0..=0, |call| Ok(call.text(0)?.trim().into())),
    method("reverse", 0..=0, |call| Ok(call.text(0)?.chars().rev().collect::<String>().into())),
    method("charAt", 1..=1, char_at),
    method("substring", 1..=2, substring),
    method("replace", 2..=3, replace),
    method("split", 1..=2, split),
    method("join", 0..=1, join),
    global("matches", 2..=2, matches),
    method("matches", 1..=1, matches),
    method("find", 1..=1, find),
    method("findAll", 1..=2, find_all),
];

fn char_at(call: Call<'_>) -> Result<Value, Fault> {
    let (_, rest) = cut(call.text(0)?, call.int(1)?.unwrap_or(0))?;
    Ok(rest.chars().take(1).collect::<String>().into())
}

fn substring(call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    let (head, _) = call.int(2)?.map_or(Ok((text, "")), |end| cut(text, end))?;
    Ok(cut(head, call.int(1)?.unwrap_or(0))?.1.into())
}

pub fn index_of(call: &Call<'_>) -> Result<Option<usize>, Fault> {
    let text = call.text(0)?;
    let start = search_offset(text, call.int(2)?.unwrap_or(0))?;
    Ok(text[start..].find(call.text(1)?).map(|offset| characters_before(text, start + offset)))
}

pub fn last_index_of(call: &Call<'_>) -> Result<Option<usize>, Fault> {
    let text = call.text(0)?;
    let wanted = call.text(1)?;
    let end = match call.int(2)?.map(|latest_start| search_offset(text, latest_start)).transpose()? {
        None => text.len(),
        // Upstream finds nothing from a position that is past the last character.
        Some(start) if start == text.len() && !wanted.is_empty() => return Ok(None),
        Some(start) => text.floor_char_boundary(start + wanted.len()),
    };
    Ok(text[..end].rfind(wanted).map(|offset| characters_before(text, offset)))
}

/// The byte at which a search starts. A position past the end is the end.
fn search_offset(text: &str, position: i64) -> Result<usize, Fault> {
    let position = usize::try_from(position).map_err(|_| Fault::OutOfRange(position.into()))?;
    Ok(text.char_indices().nth(position).map_or(text.len(), |(offset, _)| offset))
}

fn replace(call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    let old = call.text(1)?;
    let new = call.text(2)?;
    let count = text.matches(old).take(limit(call.int(3)?)).count();
    call.cost.spend(count)?;
    call.cost.spend_bytes(count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count).into())
}

fn split(call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    let separator = call.text(1)?;
    let limit = limit(call.int(2)?);
    if separator.is_empty() {
        // Go splits between characters, where Rust adds an empty piece at each end.
        call.cost.list(text.splitn(limit.saturating_add(1), "").filter(|piece| limit > 0 && !piece.is_empty()))
    } else {
        call.cost.list(text.splitn(limit, separator))
    }
}

fn join(call: Call<'_>) -> Result<Value, Fault> {
    let separator = call.arguments.get(1).map_or(Ok(""), Value::to_text)?;
    let pieces = call.list(0)?.iter().map(Value::to_text).collect::<Result<Vec<_>, _>>()?;
    call.cost.spend_bytes(pieces.iter().map(|piece| piece.len() + separator.len()).sum())?;
    Ok(pieces.join(separator).into())
}

fn matches(mut call: Call<'_>) -> Result<Value, Fault> {
    Ok(pattern(&mut call)?.find(call.text(0)?, 0, call.cost)?.is_some().into())
}

fn find(mut call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    Ok(pattern(&mut call)?.find(text, 0, call.cost)?.and_then(|found| text.get(found)).unwrap_or_default().into())
}

fn find_all(mut call: Call<'_>) -> Result<Value, Fault> {
    let text = call.text(0)?;
    let pattern = pattern(&mut call)?;
    let limit = limit(call.int(2)?);
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut previous_end = None;
    while pieces.len() < limit
        && let Some(found) = pattern.find(text, start, call.cost)?
    {
        start = found.end + usize::from(found.is_empty());
        // An empty match right after another match does not count.
        if previous_end.replace(found.end) != Some(found.end) {
            pieces.extend(text.get(found));
        }
    }
    call.cost.list(pieces.into_iter())
}

fn pattern(call: &mut Call<'_>) -> Result<Arc<Pattern>, Fault> {
    match call.value(1) {
        Value::Pattern(compiled) => Ok(compiled.clone()),
        computed => Pattern::compile(computed.to_text()?, call.cost).map(Arc::new),
    }
}

/// Absent or negative means no limit.
fn limit(stated: Option<i64>) -> usize {
    stated.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
}

/// The text before a position, and the rest.
fn cut(text: &str, position: i64) -> Result<(&str, &str), Fault> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let offset = usize::try_from(position).ok().and_then(|position| offsets.nth(position));
    offset.map(|offset| text.split_at(offset)).ok_or(Fault::OutOfRange(position.into()))
}

fn characters_before(text: &str, offset: usize) -> usize {
    text.char_indices().take_while(|(start, _)| *start < offset).count()
}
