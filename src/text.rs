//! How users' text appears in messages, logs and terminals: cut short, quoted and escaped.

use std::{borrow::Cow, fmt};

const ELLIPSIS: &str = "...";
const QUOTED_BYTES: usize = 80;
const EXCERPT_BYTES: usize = 100;
const ONE_LINE_BYTES: usize = 160;
/// How many names [`listed`] gives.
pub const LISTED: usize = 8;

/// The start of a value, in quotes.
pub fn quoted(text: &str) -> String {
    let (start, ellipsis) = start(text, QUOTED_BYTES);
    format!("{start:?}{ellipsis}")
}

/// The start of a name or a key, with no quotes, as it appears in the path of a field. Both this and [`quoted`] spell
/// out whatever is invisible, such as a no-break space, since that may be the very mistake.
pub fn excerpt(text: &str) -> String {
    let (start, ellipsis) = start(text, EXCERPT_BYTES);
    format!("{}{ellipsis}", start.escape_debug())
}

/// The start of a text that may span lines, such as an expression, with each run of blanks and controls as one space.
pub fn one_line(text: &str) -> String {
    let (start, ellipsis) = start(text, ONE_LINE_BYTES);
    let words: Vec<_> =
        start.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    format!("{}{ellipsis}", escaped(&words.join(" ")))
}

/// The text escaped, and with its middle cut out if it is longer than `max_bytes`. That suits a whole message: a quoted
/// value is what makes one long, and the words around the value say what is wrong.
pub fn abridged(text: &str, max_bytes: usize) -> String {
    // The first cut bounds the work of escaping, which can lengthen the text again.
    without_middle(&escaped(&without_middle(text, max_bytes)), max_bytes).into_owned()
}

/// The whole text, with whatever could forge a line or steer a terminal written as an escape such as `\u{202e}`.
pub fn escaped(text: &str) -> Cow<'_, str> {
    replace_where(text, steers_terminal, |character| character.escape_default().to_string())
}

/// As [`escaped`], for serialized JSON, whose meaning it keeps.
///
/// A JSON writer escapes only the first 32 controls. The others can occur only in strings, where `\u` means the same.
pub fn escaped_json(json: &str) -> Cow<'_, str> {
    let is_left_raw = |character: char| character >= '\u{7f}' && steers_terminal(character);
    replace_where(json, is_left_raw, |character| format!("\\u{:04x}", u32::from(character)))
}

/// Controls, Unicode's line and paragraph separators, and the marks that change the direction of the text near them.
pub fn steers_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first few names, out of `total`, as in "a, b and 3 more".
pub fn listed(names: &[impl fmt::Display], total: usize) -> String {
    let names: Vec<_> = names.iter().take(LISTED).map(ToString::to_string).collect();
    match total.saturating_sub(names.len()) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 253;
    if word.len() > LONGEST_NAME {
        return None;
    }
    let word = word.to_lowercase();
    let distances = candidates.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    distances.min().filter(|(distance, _)| *distance <= word.len().div_ceil(4).min(3)).map(|(_, name)| name)
}

/// A question to end a message with, or nothing if no candidate is near.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|name| format!("; did you mean \"{name}\"?")).unwrap_or_default()
}

/// Whether `word` is `name` or a typo for it. This is stricter than [`nearest`], because it decides outcomes.
pub fn resembles(word: &str, name: &str) -> bool {
    let typos = match name.len() {
        ..8 => 1,
        8..24 => 2,
        24.. => 4,
    };
    word.len().abs_diff(name.len()) <= typos
        && strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase()) <= typos
}

/// At most `max_bytes` of the text, and an ellipsis if there was more.
fn start(text: &str, max_bytes: usize) -> (&str, &'static str) {
    let (start, rest) = text.split_at(text.floor_char_boundary(max_bytes));
    (start, if rest.is_empty() { "" } else { ELLIPSIS })
}

fn without_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let kept = max_bytes.saturating_sub(ELLIPSIS.len()) / 2;
    let (head, tail) = (text.floor_char_boundary(kept), text.ceil_char_boundary(text.len() - kept));
    format!("{}{ELLIPSIS}{}", &text[..head], &text[tail..]).into()
}

fn replace_where(text: &str, applies: impl Fn(char) -> bool, replacement: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&applies) {
        return text.into();
    }
    let mut replaced = String::with_capacity(text.len());
    for character in text.chars() {
        if applies(character) {
            replaced += &replacement(character);
        } else {
            replaced.push(character);
        }
    }
    replaced.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_lets_a_control_or_a_direction_mark_through() {
        for character in (char::MIN..='\u{3000}').filter(|character| steers_terminal(*character)) {
            let text = format!("a{character}b");
            let json = serde_json::to_string(&text).unwrap();
            let json = escaped_json(&json).into_owned();
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
            for shown in [quoted(&text), excerpt(&text), one_line(&text), abridged(&text, 50), json] {
                assert!(!shown.contains(character), "{shown:?}");
            }
        }
        assert_eq!(escaped("zürich\u{202e}\n"), r"zürich\u{202e}\n");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let text = format!("a{}z", "é".repeat(500));
        assert_eq!(quoted(&text), format!("\"a{}\"...", "é".repeat(39)));
        assert_eq!(abridged(&text, 11), "aé...éz");
        assert!(abridged(&"\0".repeat(40), 50).len() <= 50);
        assert_eq!(one_line("a &&\n\t b"), "a && b");
    }

    #[test]
    fn only_a_near_word_is_suggested() {
        assert_eq!(nearest("in", ["In", "NotIn"]), Some("In"));
        assert_eq!(nearest("NoSchedul", ["NoSchedule", "NoSelect"]), Some("NoSchedule"));
        assert_eq!(nearest("Sometimes", ["NoSchedule", "NoSelect"]), None);
    }
}
