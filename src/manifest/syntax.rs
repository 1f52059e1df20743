//! Text to trees, within limits. JSON is read as the YAML that it is.
//!
//! The tree is built from the parser's events and not through serde, because what a scalar means depends on where it
//! goes: `1.10` and `no` are text in a label, and a quantity keeps every digit.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use crate::model::Refusal;

pub const MAX_BYTES: usize = 64 << 20;
/// Counts list items too, and documents that are empty or foreign.
pub const MAX_DOCUMENTS: usize = 250_000;
/// Scalars, lists and mappings, with aliases expanded. Keys are not counted.
pub const MAX_VALUES: usize = 5_000_000;
pub const MAX_DEPTH: usize = 100;
/// The text that aliases stand for.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;
/// The same as a multiple of the manifests' own size, so that a small request is never a large job.
const MAX_ALIASED_RATIO: usize = 100;

/// An alias shares its anchor's lists and mappings, so a tree is never much larger than its text.
#[derive(Clone, Debug)]
pub enum Node<'a> {
    /// An unquoted scalar, as typed. It may stand for null, a number or a boolean.
    Plain(Cow<'a, str>),
    Quoted(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// In the order written, with merge keys resolved. A repeated key is still there twice.
    Map(Rc<[Entry<'a>]>),
    /// A fault that matters only if the value is read: a foreign document may have one.
    Unreadable(&'static str),
}

pub type Entry<'a> = (Cow<'a, str>, Node<'a>);

impl Node<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if matches!(text.as_ref(), "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether the two state one value, with or without quotes.
    pub fn same_value(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.is_null() || other.is_null() => self.is_null() && other.is_null(),
            (Self::Plain(a) | Self::Quoted(a), Self::Plain(b) | Self::Quoted(b)) => a == b,
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.same_value(b))
            }
            (Self::Map(a), Self::Map(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && a.1.same_value(&b.1))
            }
            _ => false,
        }
    }
}

/// What one request has used of the limits.
pub struct InputUsage {
    bytes: usize,
    documents: usize,
    values: usize,
    aliased_bytes: usize,
}

impl InputUsage {
    pub fn for_bytes(bytes: usize) -> Result<Self, Refusal> {
        if bytes > MAX_BYTES {
            return Err(Refusal::too_large(format!("manifests are limited to {} MiB at a time", MAX_BYTES >> 20)));
        }
        Ok(Self { bytes, documents: 0, values: 0, aliased_bytes: 0 })
    }

    pub fn spend_document(&mut self) -> Result<(), Refusal> {
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS {
            let message = format!("manifests are limited to {MAX_DOCUMENTS} documents and list items at a time");
            return Err(Refusal::too_large(message));
        }
        Ok(())
    }

    fn spend_values(&mut self, values: usize) -> Result<(), Refusal> {
        self.values += values;
        if self.values > MAX_VALUES {
            let message = format!("manifests are limited to {MAX_VALUES} values at a time, with aliases expanded");
            return Err(Refusal::too_large(message));
        }
        Ok(())
    }

    fn spend_alias(&mut self, size: Size) -> Result<(), Refusal> {
        self.aliased_bytes += size.bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES.min(MAX_ALIASED_RATIO * self.bytes) {
            let most = MAX_ALIASED_BYTES >> 20;
            let message =
                format!("aliases may expand to {MAX_ALIASED_RATIO} times the text, and to {most} MiB at most");
            return Err(Refusal::too_large(message));
        }
        self.spend_values(size.values)
    }
}

/// How large a tree is with its aliases expanded.
#[derive(Clone, Copy)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    const EMPTY_COLLECTION: Self = Self { values: 1, bytes: 2, depth: 1 };

    fn include(&mut self, child: Self) {
        self.values += child.values;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// Splits JSON objects that simply follow each other, as `jq` prints them. kubectl takes that, but it is not YAML.
/// Any other text is one stream.
pub fn streams(text: &str) -> Vec<&str> {
    let text = text.trim_start_matches('\u{feff}');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut streams = Vec::new();
    let mut start = 0;
    while streams.len() <= MAX_DOCUMENTS {
        match (values.next(), text.get(start..values.byte_offset()).map(str::trim_start)) {
            (Some(Ok(_)), Some(object)) if object.starts_with('{') => streams.push(object),
            (None, _) => break,
            _ => return vec![text],
        }
        start = values.byte_offset();
    }
    streams
}

/// The documents of one YAML stream.
pub struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node<'a>, Size)>,
}

impl<'a> Documents<'a> {
    pub fn new(text: &'a str) -> Result<Self, Refusal> {
        if text.contains('\0') {
            return Err(Refusal::invalid("has a NUL character; if it is UTF-16, save it as UTF-8"));
        }
        Ok(Self { parser: Parser::new_from_str(text), anchors: HashMap::new() })
    }

    pub fn next(&mut self, usage: &mut InputUsage) -> Result<Option<Node<'a>>, Refusal> {
        self.anchors = HashMap::new();
        loop {
            match self.event()? {
                None => return Ok(None),
                Some(event) if event.is_node() => return Ok(Some(self.value(event, 0, usage)?.0)),
                Some(_) => {}
            }
        }
    }

    fn event(&mut self) -> Result<Option<Event<'a>>, Refusal> {
        let event = self.parser.next_event().transpose().map_err(|error| {
            let line = error.marker().line();
            let column = error.marker().col() + 1;
            Refusal::invalid(format!("bad YAML or JSON at line {line}, column {column}: {}", error.info()))
        })?;
        Ok(event.map(|(event, _)| event))
    }

    /// The event that starts the next member of a collection, or `None` at its end.
    fn member(&mut self) -> Result<Option<Event<'a>>, Refusal> {
        Ok(self.event()?.filter(Event::is_node))
    }

    /// Builds the value that `start` begins, inside `depth` collections.
    fn value(&mut self, start: Event<'a>, depth: usize, usage: &mut InputUsage) -> Result<(Node<'a>, Size), Refusal> {
        let anchor = start.anchor_id();
        let tagging = Tagging::of(start.tag());
        let (mut node, size) = match start {
            Event::Scalar { value, style, .. } => {
                usage.spend_values(1)?;
                let size = Size { values: 1, bytes: value.len() + 1, depth: 0 };
                match (tagging, style) {
                    (Tagging::Typed, _) | (Tagging::None, ScalarStyle::Plain { .. }) => (Node::Plain(value), size),
                    _ => (Node::Quoted(value), size),
                }
            }
            Event::SequenceStart { .. } => self.list(within_limit(depth + 1)?, usage)?,
            Event::MappingStart { .. } => self.map(within_limit(depth + 1)?, usage)?,
            alias => {
                let anchored = alias.alias_id().and_then(|id| self.anchors.get(&id));
                let (node, size) = anchored.ok_or_else(|| Refusal::invalid("an alias is inside its own anchor"))?;
                within_limit(depth + size.depth)?;
                usage.spend_alias(*size)?;
                (node.clone(), *size)
            }
        };
        if matches!(tagging, Tagging::Unknown) {
            node = Node::Unreadable("has a YAML tag that Berth cannot read; quote a value that starts with \"!\"");
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok((node, size))
    }

    fn list(&mut self, depth: usize, usage: &mut InputUsage) -> Result<(Node<'a>, Size), Refusal> {
        usage.spend_values(1)?;
        let mut size = Size::EMPTY_COLLECTION;
        let mut items = Vec::new();
        while let Some(start) = self.member()? {
            let (item, item_size) = self.value(start, depth, usage)?;
            size.include(item_size);
            items.push(item);
        }
        Ok((Node::List(items.into()), size))
    }

    fn map(&mut self, depth: usize, usage: &mut InputUsage) -> Result<(Node<'a>, Size), Refusal> {
        usage.spend_values(1)?;
        let mut size = Size::EMPTY_COLLECTION;
        let mut entries = Vec::new();
        let mut merges = Vec::new();
        let mut fault = None;
        while let Some(start) = self.member()? {
            let (key, key_size) = self.value(start, depth, usage)?;
            // Keys do not count as values.
            usage.values -= 1;
            size.bytes += key_size.bytes;
            let Some(start) = self.member()? else { break };
            let is_alias = start.is_alias();
            let (value, value_size) = self.value(start, depth, usage)?;
            size.include(value_size);
            match key {
                Node::Plain(key) if key == "<<" => {
                    // Merging copies entries, so it costs what an alias does even when it has none.
                    if !is_alias {
                        usage.spend_alias(value_size)?;
                    }
                    merges.push(if let Node::List(sources) = value { sources } else { Rc::new([value]) });
                }
                Node::Plain(key) | Node::Quoted(key) => entries.push((key, value)),
                _ => fault = Some("has a key that is not text; is it a template that was not rendered?"),
            }
        }
        let node = match (fault, merges.as_slice()) {
            (Some(fault), _) => Node::Unreadable(fault),
            (None, []) => Node::Map(entries.into()),
            (None, [sources]) => merged(entries, sources),
            // Parsers disagree on which of the two wins.
            (None, _) => Node::Unreadable("has \"<<\" twice; merge several mappings with \"<<: [*first, *second]\""),
        };
        Ok((node, size))
    }
}

fn within_limit(depth: usize) -> Result<usize, Refusal> {
    if depth > MAX_DEPTH {
        return Err(Refusal::too_large(format!("nesting is limited to {MAX_DEPTH} levels")));
    }
    Ok(depth)
}

/// YAML's merge: the mapping's own keys win, then those of earlier sources.
fn merged<'a>(mut entries: Vec<Entry<'a>>, sources: &[Node<'a>]) -> Node<'a> {
    let mut taken: HashSet<Cow<'a, str>> = entries.iter().map(|(key, _)| key.clone()).collect();
    for source in sources {
        let Node::Map(source) = source else {
            return Node::Unreadable("has a \"<<\" that is not given a mapping or a list of them");
        };
        // Taken only afterwards, so that a key repeated within one source is still found out.
        entries.extend(source.iter().filter(|(key, _)| !taken.contains(key)).cloned());
        taken.extend(source.iter().map(|(key, _)| key.clone()));
    }
    Node::Map(entries.into())
}

#[derive(Clone, Copy)]
enum Tagging {
    None,
    Text,
    /// A standard tag, which says what the reader would work out anyway.
    Typed,
    Unknown,
}

impl Tagging {
    fn of(tag: Option<&Tag>) -> Self {
        let Some(tag) = tag else { return Self::None };
        match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("str") => Self::Text,
            Some("null" | "bool" | "int" | "float" | "timestamp" | "seq" | "map" | "merge") => Self::Typed,
            _ => Self::Unknown,
        }
    }
}
