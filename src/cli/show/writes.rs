//! The audit trail, and the fields that a write changes.

use jiff::Timestamp;

use super::{attribution, object, some, some_of};
use crate::cli::output::{BOLD, DIM, GREEN, PLAIN, Page, RED};
use crate::cli::time;
use crate::proto::{self as pb, write::Edit, write::edit::Verb};

pub fn trail(page: &mut Page, writes: &[pb::Write], when: impl Fn(Timestamp) -> String) {
    for write in writes {
        let stamp = when(time::of(write.time.unwrap_or_default()));
        page.styled(&[(DIM, &format!("{stamp}  ")), (PLAIN, &format!("revision {}{}", write.revision, author(write)))]);
        for edit in &write.edits {
            page.styled(&[(PLAIN, "  "), (BOLD, &subject(edit)), (PLAIN, &format!(" {}", verb(edit)))]);
            fields(page, 4, &edit.fields);
        }
    }
}

/// The first few objects, and what was done to the first.
pub fn line(page: &mut Page, write: &pb::Write, when: impl Fn(Timestamp) -> String) {
    let Some(first) = write.edits.first() else { return };
    let subjects =
        some_of(&Vec::from_iter(write.edits.iter().map(subject)), write.edits.len() + write.omitted as usize);
    let verb = if write.edits.iter().all(|edit| edit.verb == first.verb) { verb(first) } else { "written" };
    let changes = Vec::from_iter(first.fields.iter().map(brief));
    let detail = if changes.is_empty() { String::new() } else { format!(": {}", some(&changes)) };
    let stamp = when(time::of(write.time.unwrap_or_default()));
    page.styled(&[(DIM, &format!("{stamp}  ")), (PLAIN, &format!("{subjects} {verb}{detail}{}", author(write)))]);
}

fn brief(pb::FieldChange { path, before, after }: &pb::FieldChange) -> String {
    match path.strip_prefix("spec.taints[").and_then(|rest| rest.strip_suffix(']')) {
        Some(taint) if before.is_empty() => format!("taint {taint} added"),
        Some(taint) if after.is_empty() => format!("taint {taint} removed"),
        Some(taint) => format!("taint {taint} replaced"),
        None if (1..=40).contains(&(before.len() + after.len())) => {
            format!("{path} {} → {}", value(before), value(after))
        }
        None => path.clone(),
    }
}

pub fn fields(page: &mut Page, indent: usize, fields: &[pb::FieldChange]) {
    for pb::FieldChange { path, before, after } in fields {
        let path = format!("{:indent$}{path}", "");
        match before.is_empty() && after.is_empty() {
            true => page.line(path),
            false => page.styled(&[
                (PLAIN, &path),
                (PLAIN, ": "),
                (RED, value(before)),
                (PLAIN, " → "),
                (GREEN, value(after)),
            ]),
        }
    }
}

fn value(json: &str) -> &str {
    match json {
        "" => "(none)",
        _ => json,
    }
}

fn author(write: &pb::Write) -> String {
    let actor = if write.automatic { "Berth" } else { &write.actor };
    format!("{}{}", if write.forced { ", by force" } else { "" }, attribution(actor, &write.reason))
}

fn subject(edit: &Edit) -> String {
    edit.object.as_ref().map(object).unwrap_or_default()
}

fn verb(edit: &Edit) -> &'static str {
    match edit.verb() {
        Verb::Unspecified => "written",
        Verb::Created => "created",
        Verb::Changed => "changed",
        Verb::Deleted => "deleted",
    }
}
