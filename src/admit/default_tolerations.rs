//! Kubernetes' DefaultTolerationSeconds step, which is off unless the settings ask for it.

use crate::{
    model::{Effect, Settings},
    proto::{Toleration, pod::Spec, toleration::Operator},
};

const KEYS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
const API_SERVER_SECONDS: i64 = 300;

pub fn add(spec: &mut Spec, settings: &Settings) {
    let Some(seconds) = settings.default_toleration_seconds else { return };
    for key in KEYS {
        // Upstream looks at neither the operator nor the value.
        let speaks_for_it = |toleration: &Toleration| {
            (toleration.key == key || toleration.key.is_empty())
                && matches!(toleration.effect(), Effect::NoExecute | Effect::Unspecified)
        };
        if !spec.tolerations.iter().any(speaks_for_it) {
            spec.tolerations.push(toleration(key, seconds));
        }
    }
}

/// Whether it is one of the two that an API server with its default flags gives to every pod.
pub fn is_api_server_default(stated: &Toleration) -> bool {
    KEYS.iter().any(|key| *stated == toleration(key, API_SERVER_SECONDS))
}

fn toleration(key: &str, seconds: i64) -> Toleration {
    Toleration {
        key: key.into(),
        operator: Operator::Exists.into(),
        value: String::new(),
        effect: Effect::NoExecute.into(),
        toleration_seconds: Some(seconds),
    }
}
