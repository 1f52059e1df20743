//! The objects in a text, whether they are documents or the items of lists.

use super::{
    field::Field,
    kinds::{self, Identity},
    syntax::{self, Documents, InputUsage, Node},
};
use crate::{
    model::{Kind, Refusal, kueue},
    text::{abridged, excerpt, resembles},
};

const MAX_LIST_DEPTH: usize = 3;
const MAX_FILE_NAME_BYTES: usize = 200;

/// An object whose kind is known, and whose fields have not been read yet.
#[derive(Clone)]
pub struct RawObject<'a> {
    pub identity: Identity,
    pub node: Node<'a>,
    pub origin: String,
}

impl RawObject<'_> {
    pub fn root(&self) -> Field<'_> {
        Field::root(&self.node)
    }

    /// Whether it is a Job that names a queue. Such a Job is a workload, and any other only owns pods.
    pub fn is_queued_job(&self) -> bool {
        matches!(self.identity, Identity::Template(owner) if owner.kind == Kind::Job.as_str_name())
            && self.root().get("metadata").get("labels").get(kueue::QUEUE_NAME).is_stated()
    }

    /// Empty if it has none that can be read.
    pub fn name(&self) -> String {
        self.root().get("metadata").get("name").text().unwrap_or_default().to_owned()
    }
}

type Visitor<'v, 'a> = dyn FnMut(RawObject<'a>) -> Result<(), Refusal> + 'v;

/// Visits each object in order, holding one document at a time. Any refusal, the visitor's too, gets its origin.
///
/// Gives the number of documents that are not empty. A `List` with no items counts: it says that there are none.
pub fn for_each<'a>(
    file: &str,
    text: &'a str,
    usage: &mut InputUsage,
    visit: &mut Visitor<'_, 'a>,
) -> Result<usize, Refusal> {
    let file = file_name(file);
    let prefix = if file.is_empty() { String::new() } else { format!("{file}, ") };
    let mut number = 1;
    let mut stated = 0;
    for stream in syntax::streams(text) {
        let mut documents = Documents::new(stream).map_err(|refusal| refusal.from_origin(&file))?;
        loop {
            let origin = format!("{prefix}document {number}");
            let Some(node) = documents.next(usage).map_err(|refusal| refusal.from_origin(&origin))? else { break };
            walk(&node, &origin, TypeMeta::default(), 0, usage, visit)?;
            number += 1;
            stated += usize::from(!node.is_null());
        }
    }
    Ok(stated)
}

pub fn file_name(path: &str) -> String {
    abridged(path, MAX_FILE_NAME_BYTES)
}

#[derive(Clone, Copy, Default)]
struct TypeMeta<'a> {
    api_version: &'a str,
    kind: &'a str,
}

enum Content<'n, 'a> {
    Object(Identity),
    /// The API server leaves the type out of the items of a list such as `PodList`.
    List {
        items: &'n [Node<'a>],
        implied: TypeMeta<'n>,
    },
}

fn walk<'a>(
    node: &Node<'a>,
    origin: &str,
    implied: TypeMeta,
    lists_around: usize,
    usage: &mut InputUsage,
    visit: &mut Visitor<'_, 'a>,
) -> Result<(), Refusal> {
    let located = |refusal: Refusal| refusal.from_origin(origin);
    usage.spend_document().map_err(located)?;
    match content(node, implied).map_err(located)? {
        Content::Object(identity) => {
            visit(RawObject { identity, node: node.clone(), origin: origin.to_owned() }).map_err(located)
        }
        Content::List { items: [_, ..], .. } if lists_around == MAX_LIST_DEPTH => {
            Err(located(Refusal::too_large(format!("lists of objects are limited to {MAX_LIST_DEPTH} levels"))))
        }
        Content::List { items, implied } => (1..).zip(items).try_for_each(|(number, item): (usize, _)| {
            // Nobody can count to item 3,000 of a dump, but anybody can search for its name.
            let origin = match Field::root(item).get("metadata").get("name").text() {
                Ok("") | Err(_) => format!("{origin}, item {number}"),
                Ok(name) => format!("{origin}, item {number} ({})", excerpt(name)),
            };
            walk(item, &origin, implied, lists_around + 1, usage, visit)
        }),
    }
}

fn content<'n, 'a>(node: &'n Node<'a>, implied: TypeMeta<'n>) -> Result<Content<'n, 'a>, Refusal> {
    let root = Field::root(node);
    let entries = match node {
        Node::Map(entries) => entries,
        Node::List(items) => return Ok(Content::List { items, implied: TypeMeta::default() }),
        _ if node.is_null() => return Ok(Content::List { items: &[], implied }),
        _ => return Err(root.is_not("an object with apiVersion and kind")),
    };
    let member = |name: &str| entries.iter().find(|(key, _)| key == name).map(|(_, node)| node);
    let stated = |name: &str, implied: &'n str| match member(name) {
        Some(node) => Field::root(node).text().map_err(|refusal| refusal.within(name)),
        None => Ok(implied),
    };
    // Foreign documents too are searched for repeated keys: one of Berth's may have run into them.
    for (name, field) in root.fields()? {
        if let Some(meant) =
            ["kind", "apiVersion"].into_iter().find(|key| member(key).is_none() && resembles(name, key))
        {
            return Err(field.unknown(name, [meant]));
        }
    }
    let api_version = stated("apiVersion", implied.api_version)?;
    let kind = stated("kind", implied.kind)?;

    let item_kind = kind.strip_suffix("List");
    let is_list = item_kind.is_some_and(|item_kind| item_kind.is_empty() || kinds::named(item_kind).is_some())
        // As to kubectl, anything that has items is a list.
        || (kinds::named(kind).is_none() && matches!(member("items"), Some(Node::List(_))));
    if !is_list {
        return kinds::identify(api_version, kind).map(Content::Object);
    }
    root.allow_only(&["apiVersion", "kind", "metadata", "items"])?;
    let items: &[Node] = match member("items") {
        Some(Node::List(items)) => items,
        Some(node) if !node.is_null() => return Err(root.get("items").is_not("a list")),
        _ => &[],
    };
    let implied = item_kind.filter(|kind| !kind.is_empty()).map(|kind| TypeMeta { api_version, kind });
    Ok(Content::List { items, implied: implied.unwrap_or_default() })
}
