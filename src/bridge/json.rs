//! Reading untyped Kubernetes objects. A field that is missing, or of another type, reads as empty.

use std::collections::BTreeMap;

use serde_json::Value;

pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn strings(&self) -> BTreeMap<String, String>;
    fn uid(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    fn is_terminating(&self) -> bool;
    fn condition(&self, kind: &str) -> &Value;
    /// Within one resource, a later write has a higher one.
    fn version(&self) -> u128;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn strings(&self) -> BTreeMap<String, String> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.text().to_owned())).collect()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn condition(&self, kind: &str) -> &Value {
        self["status"]["conditions"].items().iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
    }

    fn version(&self) -> u128 {
        self["metadata"]["resourceVersion"].text().parse().unwrap_or(0)
    }
}

/// Removes every field of an object but those that `is_kept`.
pub fn retain(object: Option<&mut Value>, is_kept: impl Fn(&str) -> bool) {
    if let Some(Value::Object(fields)) = object {
        fields.retain(|name, _| is_kept(name));
    }
}

/// The condition as it is to be written. Its time moves only when its status does.
pub fn condition(object: &Value, [kind, status, reason, message]: [&str; 4], now: &str) -> Value {
    let stored = object.condition(kind);
    let time = stored["lastTransitionTime"].as_str().filter(|_| stored["status"] == status).unwrap_or(now);
    serde_json::json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": time})
}
