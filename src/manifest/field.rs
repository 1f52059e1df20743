//! A value together with the path that leads to it, so that whatever refuses it can name it.

use std::{borrow::Cow, collections::HashSet};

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
        if let Some((key, node)) = repeated(entries) {
            let is_second_document = self.parent.is_none() && matches!(key.as_ref(), "apiVersion" | "kind");
            let hint = if is_second_document { "; is a \"---\" missing between two documents?" } else { "" };
            return Err(self.child(step(key), node).invalid(format!("is given twice{hint}")));
        }
        Ok(entries.iter().map(move |(key, node)| (key.as_ref(), self.child(step(key), node))))
    }
}

fn repeated<'a>(entries: &'a [Entry<'a>]) -> Option<&'a Entry<'a>> {
    if entries.len() <= FEW_KEYS {
        return entries.iter().find(|(key, _)| entries.iter().filter(|(other, _)| other == key).count() > 1);
    }
    let mut seen = HashSet::with_capacity(entries.len());
    entries.iter().find(|(key, _)| !seen.insert(key))
}
