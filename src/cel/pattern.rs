//! RE2 regular expressions, at a cost that is known before a search starts.

use std::error::Error;
use std::ops::Range;

use regex_automata::Input;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::syntax;

use super::Dialect;
use super::cost::CostTracker;
use super::fault::Fault;

const MAX_COMPILED_BYTES: usize = 128 * 1024;
const MAX_NESTING: u32 = 32;

// What compiling costs, in steps.
const STEPS_TO_START: usize = 500;
const STEPS_PER_BYTE: usize = 8;
const STEPS_PER_STATE: usize = 4;
const STEPS_PER_UNICODE_CLASS: usize = 2_000;
const STEPS_PER_FAILURE: usize = 15_000;

// The time of a search beyond what the limit counts. Each byte takes a step too.
const STEPS_TO_SEARCH: usize = 15;
const TRANSITIONS_PER_STEP: usize = 8;

/// A Pike VM keeps no cache between searches, and does at most one thing for each state at each byte.
#[derive(Debug)]
pub struct Pattern {
    machine: PikeVM,
    pub dialect: Dialect,
}

impl Pattern {
    pub fn compile(re2: &str, cost: &mut CostTracker) -> Result<Self, Fault> {
        let unicode_classes = re2.matches(r"\p").count() + re2.matches(r"\P").count();
        cost.spend(STEPS_TO_START + re2.len() * STEPS_PER_BYTE + unicode_classes * STEPS_PER_UNICODE_CLASS)?;
        // Folding the case of a class visits each of its characters, which may be a million.
        let beyond_ascii =
            unicode_classes > 0 || !re2.is_ascii() || [r"\x{", r"\u", r"\U"].iter().any(|e| re2.contains(e));
        if beyond_ascii && ignores_case(re2) {
            return Err(Fault::Pattern("(?i) needs an ASCII pattern".to_owned()));
        }
        let (translated, dialect) = translate(re2);
        let built = PikeVM::builder()
            .syntax(syntax::Config::new().nest_limit(MAX_NESTING).octal(true))
            .thompson(
                thompson::Config::new()
                    .nfa_size_limit(Some(MAX_COMPILED_BYTES))
                    .which_captures(WhichCaptures::Implicit),
            )
            .build(&translated);
        match built {
            Ok(machine) => {
                cost.spend(machine.get_nfa().states().len() * STEPS_PER_STATE).map(|()| Self { machine, dialect })
            }
            Err(error) => {
                cost.spend(STEPS_PER_FAILURE)?;
                // A syntax error's earlier lines draw the translated pattern, which the user never wrote.
                let words = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                Err(Fault::Pattern(words.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()))
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.machine.get_nfa().memory_usage()
    }

    /// The leftmost match that starts at or after `start`.
    pub fn find(&self, text: &str, start: usize, cost: &mut CostTracker) -> Result<Option<Range<usize>>, Fault> {
        let Some(remaining) = text.len().checked_sub(start) else { return Ok(None) };
        let transitions = self.machine.get_nfa().states().len().saturating_mul(remaining + 1);
        cost.spend_bytes(transitions)?;
        cost.add_overhead(STEPS_TO_SEARCH + remaining + transitions / TRANSITIONS_PER_STEP);
        Ok(self
            .machine
            .find(&mut self.machine.create_cache(), Input::new(text).range(start..))
            .map(|found| found.range()))
    }
}

fn ignores_case(re2: &str) -> bool {
    re2.split("(?").skip(1).any(|rest| rest.trim_start_matches(['m', 's', 'U', 'R', 'u', 'x']).starts_with('i'))
}

/// Respells what RE2 and the Rust syntax read differently. Above all, RE2's `\d`, `\s`, `\w` and `\b` are ASCII.
fn translate(re2: &str) -> (String, Dialect) {
    let mut rust = String::with_capacity(re2.len());
    let mut rest = re2;
    let mut in_class = false;
    let mut dialect = Dialect::Original;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' if rest.starts_with(r"\Q") => rest.find(r"\E").map_or(rest.len(), |end| end + 2),
            '\\' if [r"\p{", r"\P{", r"\x{"].iter().any(|open| rest.starts_with(open)) => {
                rest.find('}').map_or(rest.len(), |end| end + 1)
            }
            '\\' => rest.ceil_char_boundary(2),
            '[' if in_class && rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            // A bracket that comes first in a class does not close it.
            '[' if !in_class => ["[^]", "[]"].iter().find(|open| rest.starts_with(*open)).map_or(1, |open| open.len()),
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        match piece {
            r"\d" => rust.push_str("[0-9]"),
            r"\D" => rust.push_str("[^0-9]"),
            r"\s" => rust.push_str(r"[\t\n\f\r ]"),
            r"\S" => rust.push_str(r"[^\t\n\f\r ]"),
            r"\w" => rust.push_str("[0-9A-Za-z_]"),
            r"\W" => rust.push_str("[^0-9A-Za-z_]"),
            r"\b" | r"\B" => rust.extend(["(?-u:", piece, ")"]),
            r"\<" | r"\>" => rust.push_str(piece.trim_start_matches('\\')),
            "[" | "&" | "~" if in_class => rust.extend([r"\", piece]),
            "-" if in_class && rust.ends_with('-') => rust.push_str(r"\-"),
            "{" if !after.starts_with(|c: char| c.is_ascii_digit()) => rust.push_str(r"\{"),
            "{" if !in_class && !closes_repetition(after) => {
                dialect = Dialect::Extended;
                rust.push_str(r"\{");
            }
            _ if piece.starts_with(r"\p{^") || piece.starts_with(r"\P{^") => {
                dialect = Dialect::Extended;
                let (negated, name) = piece.split_at(r"\p{^".len());
                rust.extend([if negated == r"\p{^" { r"\P{" } else { r"\p{" }, name]);
            }
            _ => match piece.strip_prefix(r"\Q") {
                Some(quoted) => {
                    rust.extend(quoted.trim_end_matches(r"\E").chars().map(|c| c.escape_unicode().to_string()))
                }
                None => rust.push_str(piece),
            },
        }
        in_class = if in_class { piece != "]" } else { first == '[' };
        rest = after;
    }
    (rust, dialect)
}

/// Whether the text after a `{` goes on as in `{2}`, `{2,}` or `{2,5}`. To RE2 any other brace is an ordinary character.
fn closes_repetition(after_brace: &str) -> bool {
    let is_count = |c: char| c.is_ascii_digit() || c.is_whitespace();
    let rest = after_brace.trim_start_matches(is_count);
    rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_count).starts_with('}')
}
