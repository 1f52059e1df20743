//! Which files import which, and the circles among them.
//!
//! A file imports another if it names something that the other defines, however many re-exports lie between. A module
//! and the files below it may import each other, since they are one unit that was split for length. Method calls name
//! no path, so they are not seen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The segments of a path. A module's starts below `crate`.
type Segments = Vec<String>;

pub struct Crate {
    modules: BTreeMap<Segments, Vec<Mention>>,
}

/// A path in a file.
struct Mention {
    path: Segments,
    /// The name under which a `use` brings it into the file.
    bound_as: Option<String>,
}

impl Crate {
    /// Takes each file's path below `src`, and its code.
    pub fn new(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let module =
            |file: &str| file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(String::from).collect();
        Self { modules: files.into_iter().map(|(file, code)| (module(&file), mentions(&code))).collect() }
    }

    /// The shortest circle through each file that is on one, such as `a -> b -> a`.
    pub fn circles(&self) -> BTreeSet<String> {
        let imports: BTreeMap<_, _> = self.modules.keys().map(|module| (module, self.imports(module))).collect();
        let circle_through = |start: &Segments| {
            let mut seen = BTreeSet::new();
            let mut trails = VecDeque::from([vec![start.clone()]]);
            while let Some(trail) = trails.pop_front() {
                for next in &imports[trail.last()?] {
                    if next == start {
                        return Some(describe(trail));
                    } else if seen.insert(next) {
                        trails.push_back([trail.clone(), vec![next.clone()]].concat());
                    }
                }
            }
            None
        };
        self.modules.keys().filter_map(circle_through).collect()
    }

    fn imports(&self, module: &Segments) -> BTreeSet<Segments> {
        let defining = self.modules[module].iter().map(|mention| self.defining_module(module, &mention.path));
        defining.filter(|other| !other.starts_with(module) && !module.starts_with(other)).collect()
    }

    /// Follows a path from a module to the file that defines what it names. A path into another crate leads nowhere,
    /// and gives the last module that it passed.
    fn defining_module(&self, from: &Segments, path: &[String]) -> Segments {
        let mut module = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let child = [module.clone(), vec![segment.clone()]].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.modules.contains_key(&child) => module = child,
                _ => {
                    let mut mentions = self.modules.get(&module).into_iter().flatten();
                    // In `use a::a`, the first `a` is a crate or an inline module, not the name that is being bound.
                    let binds_it = |it: &&Mention| it.bound_as.as_ref() == Some(segment) && it.path[0] != *segment;
                    let Some(import) = mentions.find(binds_it) else { break };
                    return self.defining_module(&module, &[&import.path, &path[index + 1..]].concat());
                }
            }
        }
        module
    }
}

/// The first segment of every path that starts with `crate::`.
pub fn top_modules(code: &str) -> BTreeSet<String> {
    mentions(code).into_iter().filter_map(|it| it.path.strip_prefix(&["crate".to_owned()])?.first().cloned()).collect()
}

/// Starts from the first file by name, so that one circle has one description.
fn describe(mut circle: Vec<Segments>) -> String {
    let first = (0..circle.len()).min_by_key(|index| &circle[*index]).unwrap();
    circle.rotate_left(first);
    circle.iter().chain(circle.first()).map(|module| module.join("::")).collect::<Vec<_>>().join(" -> ")
}

/// Every path in a `use`, and every other path of several segments.
fn mentions(code: &str) -> Vec<Mention> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let spaced: String =
        code.chars().map(|it| if is_in_word(it) { it.to_string() } else { format!(" {it} ") }).collect();
    let tokens: Vec<&str> = spaced.split_whitespace().collect();
    let mut found = Vec::new();
    let mut rest = tokens.as_slice();
    while !rest.is_empty() {
        rest = match rest {
            ["use", tree @ ..] => read_tree(tree, vec![], &mut found),
            [word, ":", ":", ..] if word.starts_with(is_in_word) => {
                let (path, rest) = read_path(rest);
                found.push(Mention { path, bound_as: None });
                rest
            }
            _ => &rest[1..],
        };
    }
    found
}

/// Reads `a::b::c`, and any `::` after it. Also returns the tokens that are left.
fn read_path<'a>(mut tokens: &'a [&'a str]) -> (Segments, &'a [&'a str]) {
    let mut path = Segments::new();
    while let [word, rest @ ..] = tokens
        && word.starts_with(|first: char| first.is_alphanumeric() || first == '_')
    {
        path.push(word.to_string());
        match rest {
            [":", ":", rest @ ..] => tokens = rest,
            _ => return (path, rest),
        }
    }
    (path, tokens)
}

/// Reads what follows `use`, such as `a::{self, b as c}`. Returns the tokens that are left.
fn read_tree<'a>(tokens: &'a [&'a str], prefix: Segments, found: &mut Vec<Mention>) -> &'a [&'a str] {
    let (own, mut rest) = read_path(tokens);
    let mut path = [prefix, own].concat();
    if let ["{", ..] = rest {
        while let ["{" | ",", branch @ ..] = rest {
            rest = if let ["}", ..] = branch { branch } else { read_tree(branch, path.clone(), found) };
        }
        return &rest[1..];
    }
    path.pop_if(|last| last == "self");
    let (bound_as, rest) = match rest {
        ["as", name, rest @ ..] => (Some(name.to_string()), rest),
        ["*", rest @ ..] => (None, rest),
        _ => (path.last().cloned(), rest),
    };
    found.push(Mention { path, bound_as });
    rest
}

#[test]
fn circles_are_found_in_every_spelling() {
    let parent = "pub use self::{a::A, b::B as Renamed}; pub struct Shared;";
    for (rule, a, b, is_circle) in [
        ("one way is no circle", "use super::b::B;", "", false),
        ("both ways is", "use super::b::B;", "use crate::m::a::A;", true),
        ("a re-export hides nothing", "use super::{Renamed, Shared};", "use crate::{m::A, other,};", true),
        ("nor does a path with no use", "fn f() { super::b::g() }", "use crate::m; type T = Vec<m::A>;", true),
        ("nor a glob or self", "use super::b::*;", "use super::a::{self as first, A};", true),
        ("a parent and its children may import each other", "use super::Shared;", "use super::{A, Shared};", false),
        ("another crate's module is not ours", "use super::b::B;", "use other::a::A;", false),
    ] {
        let files = [("m/mod.rs", parent), ("m/a.rs", a), ("m/b.rs", b)].map(|(file, code)| (file.into(), code.into()));
        let expected = Vec::from_iter(is_circle.then_some("m::a -> m::b -> m::a"));
        assert_eq!(Vec::from_iter(Crate::new(files).circles()), expected, "{rule}");
    }
}
