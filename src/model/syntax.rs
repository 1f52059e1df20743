//! Kubernetes' rules for names, label keys and label values.

use super::{Refusal, limits};
use crate::text::quoted;

fn is_word(text: &str, longest: usize, is_edge: impl Fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= longest
        && bytes.first().is_some_and(&is_edge)
        && bytes.last().is_some_and(&is_edge)
        && bytes.iter().all(|byte| is_edge(byte) || inner.contains(byte))
}

fn is_dns_part(text: &str, longest: usize) -> bool {
    is_word(text, longest, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_dns_part(part, 253))
}

fn is_label_word(text: &str) -> bool {
    is_word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

fn check(holds: bool, text: &str, rule: &str) -> Result<(), Refusal> {
    match text {
        _ if holds => Ok(()),
        "" => Err(Refusal::required()),
        _ => Err(Refusal::invalid(format!("{} {rule}", quoted(text)))),
    }
}

pub fn check_subdomain(text: &str) -> Result<(), Refusal> {
    let rule = "must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end";
    check(is_subdomain(text), text, rule)
}

pub fn check_namespace(text: &str) -> Result<(), Refusal> {
    let rule = "must be at most 63 lower-case letters, digits and '-', with a letter or digit at each end";
    check(is_dns_part(text, 63), text, rule)
}

pub fn check_key(text: &str) -> Result<(), Refusal> {
    let holds = match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_label_word(name),
        None => is_label_word(text),
    };
    let rule = "is not a key: that is at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, \
                optionally after a domain and '/'";
    check(holds, text, rule)
}

pub(super) fn check_value(text: &str) -> Result<(), Refusal> {
    let rule = "is not a label value: that is at most 63 letters, digits, '-', '_' and '.', \
                with a letter or digit at each end";
    check(text.is_empty() || is_label_word(text), text, rule)
}

/// Free text that ends up in messages and in the store's text columns.
pub fn check_text(text: &str) -> Result<(), Refusal> {
    if text.len() > limits::TEXT_BYTES {
        return Err(Refusal::too_large(format!("is {} bytes, and the limit is {}", text.len(), limits::TEXT_BYTES)));
    }
    check(!text.contains('\0'), text, "must not hold a NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_kubernetes() {
        for (key, valid) in [
            ("gpu", true),
            ("example.com/Fast_GPU.v2", true),
            ("", false),
            ("-gpu", false),
            ("Example.com/gpu", false),
            ("a/b/c", false),
            ("a..b/c", false),
            ("zürich", false),
            (&"k".repeat(63), true),
            (&"k".repeat(64), false),
        ] {
            assert_eq!(check_key(key).is_ok(), valid, "{key}");
        }
    }
}
