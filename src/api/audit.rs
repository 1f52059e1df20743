//! The audit trail: the log's edits, as writes.

use bytes::Bytes;
use prost::Message;

use super::{Scope, diff};
use crate::{
    model::{Kind, ObjectKey, Refusal, Revision, Selector, Time, Within, check_subdomain},
    proto::{self as pb, stored::Audit, write::edit::Verb},
};

/// One edit as the log has it. Its objects stay encoded, since most edits are only passed over.
pub struct LoggedEdit {
    pub revision: Revision,
    pub time: Time,
    pub key: ObjectKey,
    /// `None` if it was deleted.
    pub after: Option<Bytes>,
    /// `None` if the first release logged it.
    pub audit: Option<Audit>,
}

impl LoggedEdit {
    /// That of its write. An edit that no call made is a write by itself.
    pub fn write(&self) -> Revision {
        self.audit.as_ref().filter(|audit| audit.write > 0).map_or(self.revision, |audit| Revision(audit.write))
    }

    pub fn bytes(&self) -> usize {
        self.versions().into_iter().flatten().map(Bytes::len).sum()
    }

    fn versions(&self) -> [Option<&Bytes>; 2] {
        [self.audit.as_ref().map(|audit| &audit.previous).filter(|bytes| !bytes.is_empty()), self.after.as_ref()]
    }

    fn objects(&self) -> [Option<pb::Object>; 2] {
        self.versions().map(|bytes| pb::Object::decode(bytes?.clone()).ok())
    }

    fn to_message(&self) -> pb::write::Edit {
        let (verb, fields) = match self.objects() {
            [_, None] => (Verb::Deleted, vec![]),
            [Some(before), Some(after)] => (Verb::Changed, diff::fields(&before, &after)),
            [None, Some(_)] if self.audit.is_some() => (Verb::Created, vec![]),
            [None, Some(_)] => (Verb::Unspecified, vec![]),
        };
        pb::write::Edit { object: Some(self.key.to_message()), verb: verb.into(), fields }
    }
}

pub struct EditFilter {
    /// An unspecified kind, or an empty namespace or name, stands for all.
    object: ObjectKey,
    selector: Selector,
    without_reports: bool,
    scope: Scope,
}

impl EditFilter {
    pub fn new(request: &pb::ListWritesRequest, scope: &Scope) -> Result<Self, Refusal> {
        let pb::ListWritesRequest { kind, namespace, name, selector, without_reports, .. } = request;
        let kind = if *kind == 0 { Kind::Unspecified } else { Kind::parse(*kind).within("kind")? };
        for (field, text) in [("namespace", namespace), ("name", name)].into_iter().filter(|(_, it)| !it.is_empty()) {
            check_subdomain(text).within(field)?;
        }
        scope.check(namespace)?;
        Ok(Self {
            object: ObjectKey::new(kind, namespace, name),
            selector: selector.parse().within("selector")?,
            without_reports: *without_reports,
            scope: scope.clone(),
        })
    }

    pub fn matches(&self, edit: &LoggedEdit) -> bool {
        let ObjectKey { kind, namespace, name } = &self.object;
        let is_selected = |object: &pb::Object| object.metadata().is_some_and(|it| self.selector.matches(&it.labels));
        self.scope.shows(&edit.key)
            && (*kind == Kind::Unspecified || *kind == edit.key.kind)
            && (namespace.is_empty() || *namespace == edit.key.namespace)
            && (name.is_empty() || *name == edit.key.name)
            && !(self.without_reports && edit.audit.as_ref().is_some_and(|audit| audit.is_report))
            && (self.selector.0.is_empty() || edit.objects().iter().flatten().any(is_selected))
    }
}

/// In the order of the edits. With `counts_the_rest`, a write says how many of its earlier edits are not among them.
pub fn writes(edits: &[LoggedEdit], counts_the_rest: bool) -> Vec<pb::Write> {
    let write = |edits: &[LoggedEdit]| {
        let first = edits.first()?;
        let Audit { write, actor, reason, forced, .. } = first.audit.clone().unwrap_or_default();
        let ordinals = edits.iter().filter_map(|edit| Some(edit.audit.as_ref()?.ordinal));
        Some(pb::Write {
            revision: first.write().0,
            time: Some(first.time.to_message()),
            actor,
            reason,
            forced,
            automatic: first.audit.is_some() && write == 0,
            edits: edits.iter().map(LoggedEdit::to_message).collect(),
            omitted: ordinals.min().filter(|_| counts_the_rest).unwrap_or(0),
        })
    };
    edits.chunk_by(|one, next| one.write() == next.write()).filter_map(write).collect()
}
