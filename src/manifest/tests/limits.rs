//! Each limit refuses by name.

use super::*;
use crate::{
    manifest::{MAX_SKIPPED_KINDS, syntax::*},
    model::Class,
};

#[track_caller]
fn assert_too_large(text: &str, limit: &str) {
    let Err(refusal) = try_read(text) else { panic!("no limit on {limit}") };
    assert!(refusal.class == Class::TooLarge && refusal.message.contains(limit), "{refusal}");
}

fn nested(levels: usize, inner: &str) -> String {
    format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels))
}

/// Each level is ten of the one before.
fn alias_bomb(seed: &str, levels: usize) -> String {
    let level = |level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10));
    format!("kind: Bomb\na0: &a0 {seed}\n{}", (1..=levels).map(level).collect::<String>())
}

/// Long enough for only the fixed limits to bind.
fn padded(text: String) -> String {
    format!("{text}#{}", " ".repeat(1 << 20))
}

#[test]
fn size_is_limited() {
    assert_too_large(&" ".repeat(MAX_BYTES + 1), "64 MiB");
}

#[test]
fn nesting_is_limited_through_aliases_too() {
    assert!(try_read(&format!("kind: Deep\na: {}", nested(MAX_DEPTH - 1, ""))).is_ok());
    assert_too_large(&format!("kind: Deep\na: {}", nested(MAX_DEPTH, "")), "100 levels");
    assert_too_large(&"- ".repeat(100_000), "100 levels");
    assert_too_large(&format!("a: &a {}\nb: {}", nested(60, ""), nested(60, "*a")), "100 levels");
    assert_too_large(&nested(4, "{kind: Pod}"), "3 levels");
    assert!(try_read(&"[".repeat(100_000)).is_err());
}

#[test]
fn alias_expansion_is_limited() {
    assert!(try_read(&alias_bomb("x", 3)).is_ok());
    assert_too_large(&alias_bomb("x", 4), "100 times");
    assert!(try_read(&padded(alias_bomb("x", 6))).is_ok());
    assert_too_large(&padded(alias_bomb("x", 30)), "5000000 values");
    assert_too_large(&padded(alias_bomb(&"x".repeat(10_000), 4)), "16 MiB");
}

#[test]
fn the_limits_are_for_all_files_together() {
    let file = pb::File { name: String::new(), text: padded(alias_bomb("x", 6)) };
    assert!(read(&vec![file.clone(); 2]).is_ok());
    assert_eq!(read(&vec![file; 5]).unwrap_err().class, Class::TooLarge);
}

#[test]
fn documents_and_items_are_limited() {
    assert_too_large(&format!("[{}]", "~,".repeat(MAX_DOCUMENTS)), "250000 documents");
}

#[test]
fn a_great_many_foreign_kinds_are_counted_together() {
    let read = manifest(&(0..500).map(|number| format!("kind: Kind{number}\n---\n")).collect::<String>());
    assert_eq!((read.skipped.len(), read.skipped.values().sum::<u32>()), (MAX_SKIPPED_KINDS + 1, 500));
}
