//! How users' text appears in messages.

use crate::model::nearest;

const MAX_SHOWN_CHARS: usize = 100;

/// The text, cut short and with its control characters escaped.
pub fn shown(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(MAX_SHOWN_CHARS).collect();
    let more = if chars.next().is_some() { "..." } else { "" };
    format!("{}{more}", start.escape_debug())
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shown(text))
}

/// A question to end a message with, or nothing if no candidate is near.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|name| format!("; did you mean \"{name}\"?")).unwrap_or_default()
}

/// Whether `word` is `name` or a slip of the hand for it. Stricter than a suggestion, because it decides outcomes.
pub fn resembles(word: &str, name: &str) -> bool {
    let slips = match name.len() {
        ..8 => 1,
        8..24 => 2,
        24.. => 4,
    };
    word.len().abs_diff(name.len()) <= slips
        && strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase()) <= slips
}
