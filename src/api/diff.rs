//! The fields in which two versions of an object differ, named as in a manifest.

use serde_json::{Map, Value};

use crate::{manifest::to_manifest, proto as pb, text::abridged};

/// Further fields are counted in a last entry.
const MAX_FIELDS: usize = 64;
const MAX_VALUE_BYTES: usize = 1024;

pub fn fields(before: &pb::Object, after: &pb::Object) -> Vec<pb::FieldChange> {
    let mut changes = Vec::new();
    compare(String::new(), &to_manifest(before), &to_manifest(after), &mut changes);
    if changes.len() > MAX_FIELDS {
        let path = format!("and {} more fields", changes.drain(MAX_FIELDS..).count());
        changes.push(pb::FieldChange { path, ..Default::default() });
    }
    changes
}

/// Null stands for an absent field.
fn compare(path: String, before: &Value, after: &Value, changes: &mut Vec<pb::FieldChange>) {
    let mut fields = pairs(before, after).peekable();
    match (before, after) {
        _ if before == after => {}
        _ if path == "spec.taints" => {
            let [old, new] = [before, after].map(by_key_and_effect);
            for (key, old, new) in pairs(&old, &new).filter(|(_, old, new)| old != new) {
                changes.push(change(format!("{path}[{key}]"), old, new));
            }
        }
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) if fields.peek().is_some() => {
            fields.for_each(|(key, old, new)| compare(child(&path, key), old, new, changes))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(format!("{path}[{index}]"), old, new, changes);
            }
        }
        _ => changes.push(change(path, before, after)),
    }
}

/// Each key of either object, with its two values.
fn pairs<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let keys = |value: &'a Value| value.as_object().into_iter().flat_map(Map::keys);
    let added = keys(after).filter(|key| before.get(key).is_none());
    keys(before).chain(added).map(|key| (key.as_str(), &before[key], &after[key]))
}

fn child(path: &str, key: &str) -> String {
    match path {
        "" => key.to_owned(),
        _ if key.chars().all(|it| it.is_ascii_alphanumeric()) => format!("{path}.{key}"),
        _ => format!("{path}[{}]", abridged(key, MAX_VALUE_BYTES)),
    }
}

/// A taint's origin is left out: it repeats who made the write and why.
fn by_key_and_effect(taints: &Value) -> Value {
    let entry = |taint: &Value| {
        let mut terms = taint.as_object().cloned().unwrap_or_default();
        let [key, effect, _] = ["key", "effect", "origin"].map(|name| terms.shift_remove(name).unwrap_or_default());
        (format!("{}:{}", key.as_str().unwrap_or_default(), effect.as_str().unwrap_or_default()), Value::from(terms))
    };
    taints.as_array().into_iter().flatten().map(entry).collect()
}

fn change(path: String, before: &Value, after: &Value) -> pb::FieldChange {
    let text =
        |value: &Value| if value.is_null() { String::new() } else { abridged(&value.to_string(), MAX_VALUE_BYTES) };
    pb::FieldChange { path, before: text(before), after: text(after) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_is_named_at_the_deepest_field_that_holds_it() {
        let taint = |key: &str| json!({"key": key, "effect": "NoSelect", "value": "v", "origin": {"actor": "ana"}});
        for (rule, before, after, expected) in [
            ("a number", json!({"spec": {"n": 1, "m": 1}}), json!({"spec": {"n": 2, "m": 1}}), "spec.n: 1 > 2"),
            ("a first label", json!({}), json!({"labels": {"a.io/b": "c"}}), r#"labels[a.io/b]:  > "c""#),
            ("an item", json!({"l": [1, {"k": 1}]}), json!({"l": [1, {"k": 2}]}), "l[1].k: 1 > 2"),
            ("a longer list, whole", json!({"l": [1]}), json!({"l": [0, 1]}), "l: [1] > [0,1]"),
            ("an empty selector is not an absent one", json!({"a": 1}), json!({"a": 1, "s": {}}), "s:  > {}"),
            (
                "a taint, wherever it is in the list",
                json!({"spec": {"taints": [taint("a"), taint("b")]}}),
                json!({"spec": {"taints": [taint("b")]}}),
                r#"spec.taints[a:NoSelect]: {"value":"v"} > "#,
            ),
        ] {
            let mut changes = Vec::new();
            compare(String::new(), &before, &after, &mut changes);
            let lines: Vec<_> = changes.iter().map(|it| format!("{}: {} > {}", it.path, it.before, it.after)).collect();
            assert_eq!(lines, [expected], "{rule}");
        }
    }
}
