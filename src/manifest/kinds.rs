//! Which documents are Berth's, going by `kind` and `apiVersion`.

use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch, core::v1 as core};

use super::kubernetes::{self, Check};
use crate::{
    model::{BERTH_GROUP, Refusal},
    proto::object_ref::Kind,
    text::{excerpt, quoted, resembles},
};

#[derive(Clone)]
pub enum Identity {
    Berth(Kind),
    /// Foreign to Apply, but a question may be asked about its pods.
    Template(&'static PodOwner),
    /// The name to count it under.
    Foreign(String),
}

/// A kind that makes pods from a template.
pub struct PodOwner {
    pub kind: &'static str,
    groups: &'static [&'static str],
    pub template: &'static str,
    pub check_spec: Check,
}

static POD_OWNERS: [PodOwner; 7] = {
    const fn owner(kind: &'static str, groups: &'static [&'static str], check_spec: Check) -> PodOwner {
        PodOwner { kind, groups, template: "spec.template", check_spec }
    }
    [
        owner("Deployment", &["apps", "extensions"], kubernetes::check::<apps::DeploymentSpec>),
        owner("ReplicaSet", &["apps", "extensions"], kubernetes::check::<apps::ReplicaSetSpec>),
        owner("DaemonSet", &["apps", "extensions"], kubernetes::check::<apps::DaemonSetSpec>),
        owner("StatefulSet", &["apps"], kubernetes::check::<apps::StatefulSetSpec>),
        owner("ReplicationController", &[""], kubernetes::check::<core::ReplicationControllerSpec>),
        owner("Job", &["batch"], kubernetes::check::<batch::JobSpec>),
        PodOwner {
            template: "spec.jobTemplate.spec.template",
            ..owner("CronJob", &["batch"], kubernetes::check::<batch::CronJobSpec>)
        },
    ]
};

pub fn api_version(kind: Kind) -> String {
    let api = kind.info();
    if api.group.is_empty() { api.versions[0].to_owned() } else { format!("{}/{}", api.group, api.versions[0]) }
}

/// The kind of Berth's that has this name, whatever the group.
pub fn named(name: &str) -> Option<Kind> {
    Kind::from_str_name(name).filter(|kind| *kind != Kind::Unspecified)
}

/// Refuses what was meant to be Berth's but is misspelt, since skipping it would lose an object in silence.
pub fn identify(stated_api_version: &str, name: &str) -> Result<Identity, Refusal> {
    if name.is_empty() {
        return Err(Refusal::invalid("is missing").within("kind"));
    }
    if !name.chars().all(|char| char.is_ascii_alphanumeric() || char == '-') {
        return Err(Refusal::invalid(format!("{} must be ASCII letters and digits", quoted(name))).within("kind"));
    }
    let (group, version) = stated_api_version.split_once('/').unwrap_or(("", stated_api_version));
    // Whether a Job is Berth's depends on its labels.
    if let Some(kind) = named(name).filter(|kind| *kind != Kind::Job) {
        let api = kind.info();
        if group == api.group && api.versions.contains(&version) {
            return Ok(Identity::Berth(kind));
        }
        if !could_mean(group, api.group) {
            return Ok(Identity::Foreign(format!("{name}.{}", excerpt(group))));
        }
        let fault = match stated_api_version {
            "" => "is missing".to_owned(),
            stated => format!("{} is not known", quoted(stated)),
        };
        return Err(Refusal::invalid(format!("{fault}; {name} has \"{}\"", api_version(kind))).within("apiVersion"));
    }
    if let Some(owner) = POD_OWNERS.iter().find(|owner| owner.kind == name && owner.groups.contains(&group)) {
        return Ok(Identity::Template(owner));
    }
    let is_meant = |kind: &Kind| resembles(name, kind.as_str_name()) && could_mean(group, kind.info().group);
    let meant = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Job).find(is_meant);
    match meant.or((group == BERTH_GROUP).then_some(Kind::Settings)) {
        Some(kind) => {
            Err(Refusal::invalid(format!("{} is not known; did you mean \"{kind}\"?", quoted(name))).within("kind"))
        }
        None => Ok(Identity::Foreign(excerpt(name))),
    }
}

/// Whether `stated` is `group` or a mistake for it, and not somebody else's, as `longhorn.io` is with its own `Node`.
fn could_mean(stated: &str, group: &str) -> bool {
    let same_domain = stated.rsplit('.').take(2).eq(group.rsplit('.').take(2));
    // A custom resource's group must have a dot.
    !stated.contains('.') || same_domain || resembles(stated, group) || stated.split('.').next() == Some(BERTH_GROUP)
}
