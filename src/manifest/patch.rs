//! The user's own manifest, with what admission changed.

use json_patch::Patch;
use serde_json::{Number, Value, json};

use super::{
    field::Field,
    scalar,
    syntax::Node,
    workload::{self, Wanted},
};
use crate::model::Refusal;

/// The fields of a pod and its owners under which everything is text, even `1.10` or `no`.
const TEXT_FIELDS: [&str; 12] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "key",
    "value",
    "values",
    "image",
    "command",
    "args",
];

/// The whole workload that `selector` picks from `text`, with a JSON Patch applied to its pod or pod template.
pub fn patched(text: &str, selector: &str, patch: &str) -> Result<Value, Refusal> {
    let unfit =
        |error: &dyn std::error::Error| Refusal::invalid(format!("the patch does not fit the manifest: {error}"));
    let patch: Patch = serde_json::from_str(patch).map_err(|error| unfit(&error))?;
    let (found, _) = workload::find(text, Wanted::ToAsk(selector))?;
    let mut manifest = to_json(&found.object.root(), false)?;

    let pointer = found.owner.map(|owner| format!("/{}", owner.template.replace('.', "/"))).unwrap_or_default();
    let pod = manifest.pointer_mut(&pointer).ok_or_else(|| Refusal::invalid("the manifest has no pod template"))?;
    // A question needs neither metadata nor spec, but a patch can add only to what is there.
    for part in patch.iter().filter_map(|operation| operation.path().first()) {
        if let Some(pod) = pod.as_object_mut()
            && pod.get(part.encoded()).is_none_or(Value::is_null)
        {
            pod.insert(part.encoded().to_owned(), json!({}));
        }
    }
    json_patch::patch(pod, &patch).map_err(|error| unfit(&error))?;
    Ok(manifest)
}

/// One document of YAML or JSON, within the limits of any manifest. Empty text is null.
#[cfg(feature = "bridge")]
pub fn parse_json(text: &str) -> Result<Value, Refusal> {
    let mut usage = super::syntax::InputUsage::for_bytes(text.len())?;
    let mut documents = super::syntax::Documents::new(text)?;
    let first = documents.next(&mut usage)?;
    if documents.next(&mut usage)?.is_some() {
        return Err(Refusal::invalid("holds more than one document"));
    }
    first.map_or(Ok(Value::Null), |node| to_json(&Field::root(&node), false))
}

fn to_json(field: &Field, is_text: bool) -> Result<Value, Refusal> {
    match field.node {
        Node::Map(_) => {
            let entry = |(name, field): (&str, Field)| {
                Ok((name.to_owned(), to_json(&field, is_text || TEXT_FIELDS.contains(&name))?))
            };
            field.fields()?.map(entry).collect()
        }
        Node::List(_) => field.items()?.map(|item| to_json(&item, is_text)).collect(),
        node if node.is_null() => Ok(Value::Null),
        Node::Plain(text) if !is_text => Ok(typed(text)),
        _ => field.text().map(Value::from),
    }
}

/// An unquoted scalar as kubectl would take it, except that a number stays text if it would lose a digit.
fn typed(text: &str) -> Value {
    if let Some(boolean) = scalar::as_boolean(text) {
        return boolean.into();
    }
    // File modes are written so.
    let octal = text.strip_prefix("0o").or(scalar::looks_octal(text).then_some(text));
    if let Some(mode) = octal.and_then(|digits| i64::from_str_radix(digits, 8).ok()) {
        return mode.into();
    }
    if let Some(whole) = text.strip_suffix(".0").and_then(|digits| digits.parse::<i64>().ok()) {
        return whole.into();
    }
    text.parse::<Number>().ok().filter(|number| number.to_string() == text).map_or_else(|| text.into(), Value::Number)
}
