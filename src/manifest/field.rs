//! A value together with the path that leads to it, so that whatever refuses it can name it.

use std::{borrow::Cow, collections::HashMap};

use super::syntax::{Entry, Node};
use crate::{
    model::Refusal,
    text::{excerpt, quoted, suggestion},
};

/// Up to this many keys, comparing each pair is cheaper than hashing.
const FEW_KEYS: usize = 16;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub node: &'a Node<'a>,
    parent: Option<(&'a Field<'a>, Step<'a>)>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Name(&'a str),
    /// Into a mapping whose keys are the user's own, such as labels.
    Key(&'a str),
    Index(usize),
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node<'a>) -> Self {
        Self { node, parent: None }
    }

    /// The named field. It is null if it is absent, or if this is no mapping.
    pub fn get(&'a self, name: &'a str) -> Self {
        const ABSENT: &Node = &Node::Plain(Cow::Borrowed(""));
        let found = match self.node {
            Node::Map(entries) => entries.iter().find(|(key, _)| key == name),
            _ => None,
        };
        self.child(Step::Name(name), found.map_or(ABSENT, |(_, node)| node))
    }

    pub fn is_null(&self) -> bool {
        self.node.is_null()
    }

    /// Whether it holds anything but nulls, empty text and empty collections.
    pub fn is_stated(&self) -> bool {
        fn has_content(node: &Node) -> bool {
            match node {
                Node::Plain(_) => !node.is_null(),
                Node::Quoted(text) => !text.is_empty(),
                Node::List(items) => !items.is_empty(),
                Node::Map(entries) => entries.iter().any(|(_, value)| has_content(value)),
                Node::Unreadable(_) => true,
            }
        }
        has_content(self.node)
    }

    pub fn says(&self, word: &str) -> bool {
        self.text().is_ok_and(|text| text == word)
    }

    /// Visits what is at a path of field names, such as `spec.volumes.*.name`, where `*` stands for each item of a
    /// list. What is absent is visited as null.
    pub fn visit(&self, path: &str, found: &mut dyn FnMut(&Field) -> Result<(), Refusal>) -> Result<(), Refusal> {
        match path.split_once('.').unwrap_or((path, "")) {
            ("", _) => found(self),
            ("*", rest) => self.items()?.try_for_each(|item| item.visit(rest, found)),
            (name, rest) => self.get(name).visit(rest, found),
        }
    }

    /// The fields of an object. Null has none.
    pub fn fields(&'a self) -> Result<impl Iterator<Item = (&'a str, Self)>, Refusal> {
        self.members(Step::Name)
    }

    /// The entries of a mapping such as labels. Null has none.
    pub fn entries(&'a self) -> Result<impl Iterator<Item = (&'a str, Self)>, Refusal> {
        self.members(Step::Key)
    }

    /// The items of a list. Null has none.
    pub fn items(&'a self) -> Result<impl Iterator<Item = Self>, Refusal> {
        let items: &[Node] = match self.node {
            Node::List(items) => items,
            node if node.is_null() => &[],
            _ => return Err(self.is_not("a list")),
        };
        Ok(items.iter().enumerate().map(|(index, node)| self.child(Step::Index(index), node)))
    }

    /// A scalar as typed, whatever it looks like. Null is empty, as it is to Kubernetes.
    pub fn text(&self) -> Result<&'a str, Refusal> {
        match self.node {
            node if node.is_null() => Ok(""),
            Node::Plain(text) | Node::Quoted(text) => Ok(text),
            _ => Err(self.is_not("a single value")),
        }
    }

    pub fn one_of(&self, choices: &[&str]) -> Result<(), Refusal> {
        if choices.contains(&self.text()?) { Ok(()) } else { Err(self.is_none_of(choices)) }
    }

    pub fn is_none_of(&self, choices: &[&str]) -> Refusal {
        let text = self.text().unwrap_or_default();
        let hint = suggestion(text, choices.iter().copied());
        self.invalid(format!("{} is not one of {}{hint}", quoted(text), choices.join(", ")))
    }

    /// Refuses any field but the named ones.
    pub fn allow_only(&'a self, names: &[&str]) -> Result<(), Refusal> {
        match self.fields()?.find(|(name, _)| !names.contains(name)) {
            Some((name, field)) => Err(field.unknown(name, names.iter().copied())),
            None => Ok(()),
        }
    }

    pub fn invalid(&self, message: impl Into<String>) -> Refusal {
        Refusal { field: self.path(), ..Refusal::invalid(message.into()) }
    }

    pub fn unknown<'k>(&self, name: &str, known: impl IntoIterator<Item = &'k str>) -> Refusal {
        self.invalid(format!("unknown field{}", suggestion(name, known)))
    }

    pub fn is_not(&self, expected: &str) -> Refusal {
        let found = match self.node {
            Node::Unreadable(fault) => return self.invalid(*fault),
            node if node.is_null() => "empty".to_owned(),
            Node::Plain(text) | Node::Quoted(text) => quoted(text),
            Node::List(_) => "a list".to_owned(),
            Node::Map(_) => "a mapping".to_owned(),
        };
        self.invalid(format!("must be {expected}, not {found}"))
    }

    /// As in `spec.containers[0].resources.requests[cpu]`.
    pub fn path(&self) -> String {
        let Some((parent, step)) = self.parent else { return String::new() };
        match (parent.path(), step) {
            (path, Step::Name(name)) if path.is_empty() => excerpt(name),
            (path, Step::Name(name)) => format!("{path}.{}", excerpt(name)),
            (path, Step::Key(key)) => format!("{path}[{}]", excerpt(key)),
            (path, Step::Index(index)) => format!("{path}[{index}]"),
        }
    }

    fn child(&'a self, step: Step<'a>, node: &'a Node<'a>) -> Self {
        Self { node, parent: Some((self, step)) }
    }

    fn members(&'a self, step: fn(&'a str) -> Step<'a>) -> Result<impl Iterator<Item = (&'a str, Self)>, Refusal> {
        let entries: &[Entry] = match self.node {
            Node::Map(entries) => entries,
            node if node.is_null() => &[],
            _ => return Err(self.is_not("a mapping")),
        };
        // A chart repeats a label when two of its helpers emit it, and that leaves no doubt. Two values do.
        if let Some((key, node)) = conflicting(entries) {
            let is_repeated = |name: &str| entries.iter().filter(|(other, _)| other == name).count() > 1;
            if self.parent.is_none()
                && let Some(name) = ["apiVersion", "kind"].into_iter().find(|name| is_repeated(name))
            {
                return Err(self.get(name).invalid("is given twice; is a \"---\" missing between two documents?"));
            }
            return Err(self.child(step(key), node).invalid("is given twice, with different values"));
        }
        Ok(entries.iter().map(move |(key, node)| (key.as_ref(), self.child(step(key), node))))
    }
}

/// An entry whose key an earlier one has, with another value.
fn conflicting<'a>(entries: &'a [Entry<'a>]) -> Option<&'a Entry<'a>> {
    if entries.len() <= FEW_KEYS {
        let first = |key: &str| entries.iter().position(|(other, _)| other == key);
        let conflicts = |(index, (key, node)): &(usize, &Entry<'a>)| {
            first(key).is_some_and(|first| first < *index && !entries[first].1.same_value(node))
        };
        return entries.iter().enumerate().find(conflicts).map(|(_, entry)| entry);
    }
    let mut seen = HashMap::with_capacity(entries.len());
    entries.iter().find(|(key, node)| seen.insert(key, node).is_some_and(|earlier| !earlier.same_value(node)))
}
