//! The access file's content: who is known, by which credential, in what role.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Deserializer};

use super::{
    Credentials, Principal, Role,
    credentials::{TokenHash, without_tokens},
};
use crate::{
    api::Scope,
    model::{Name, Refusal, Within, check_namespace, check_subdomain},
};

const MAX_NAME_BYTES: usize = 253;

#[derive(Default)]
pub struct AccessPolicy {
    tokens: HashMap<TokenHash, Arc<Principal>>,
    certificates: HashMap<String, Arc<Principal>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    callers: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    name: String,
    role: Role,
    token_hash: Option<String>,
    certificate: Option<String>,
    #[serde(default, deserialize_with = "required_if_present")]
    namespaces: Option<Vec<String>>,
    #[serde(default)]
    clusters: Vec<String>,
    #[serde(default)]
    nodes: Vec<String>,
}

/// `namespaces:` with nothing after it must not read as "no limit".
fn required_if_present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(deserializer).map(Some)
}

impl AccessPolicy {
    /// Errors reach the log, so none quotes a line of the file: a token may have been pasted in place of its hash.
    pub(super) fn parse(text: &str, certificates_are_verified: bool) -> Result<Self, Refusal> {
        let document: Document = serde_saphyr::from_str(text)
            .map_err(|error| Refusal::invalid(without_tokens(&error.without_snippet().to_string())))?;
        let mut policy = Self::default();
        for (index, entry) in document.callers.iter().enumerate() {
            policy.add(entry, certificates_are_verified).within(format_args!("callers[{index}]"))?;
        }
        Ok(policy)
    }

    /// A token that is not known is refused even beside a good certificate, so that revoking it has an effect.
    pub(super) fn authenticate(&self, credentials: &Credentials) -> Result<Arc<Principal>, &'static str> {
        let found = match (&credentials.token, credentials.certificate_names.as_slice()) {
            (Some(token), _) => self.tokens.get(token).ok_or("the bearer token is not known"),
            (None, []) => Err("this call needs a bearer token or a client certificate"),
            (None, names) => {
                names.iter().find_map(|name| self.certificates.get(name)).ok_or("the client certificate is not known")
            }
        };
        found.cloned()
    }

    fn add(&mut self, entry: &Entry, certificates_are_verified: bool) -> Result<(), Refusal> {
        let principal = Arc::new(entry.principal()?);
        let (field, earlier) = match (&entry.token_hash, &entry.certificate) {
            (Some(hash), None) => {
                let hash = TokenHash::parse(hash);
                let hash = hash.ok_or_else(|| invalid("tokenHash", "must be \"sha256:\" and 64 hexadecimal digits"))?;
                ("tokenHash", self.tokens.insert(hash, principal))
            }
            (None, Some(name)) if certificates_are_verified => {
                ("certificate", self.certificates.insert(name.clone(), principal))
            }
            (None, Some(_)) => return Err(invalid("certificate", "needs --tls-client-ca")),
            (None, None) | (Some(_), Some(_)) => return Err(Refusal::invalid("give one of tokenHash and certificate")),
        };
        earlier.map_or(Ok(()), |earlier| Err(invalid(field, &format!("already belongs to {:?}", earlier.name))))
    }
}

impl Entry {
    fn principal(&self) -> Result<Principal, Refusal> {
        let Self { name, role, token_hash: _, certificate: _, namespaces, clusters, nodes } = self;
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(invalid("name", &format!("must be 1 to {MAX_NAME_BYTES} bytes of printable text")));
        }
        let scope = match (role, namespaces.as_deref()) {
            (Role::Viewer | Role::Agent | Role::Admin, None) => Scope::All,
            (Role::Agent | Role::Admin, Some(_)) => {
                return Err(invalid("namespaces", "are for a viewer or a scheduler"));
            }
            (Role::Scheduler, None) | (Role::Viewer | Role::Scheduler, Some([])) => {
                return Err(invalid("namespaces", "must name at least one namespace"));
            }
            (Role::Viewer | Role::Scheduler, Some(namespaces)) => {
                Scope::Namespaces(names(namespaces, check_namespace).within("namespaces")?)
            }
        };
        if (*role == Role::Agent) == (clusters.is_empty() && nodes.is_empty()) {
            return Err(Refusal::invalid("an agent must have clusters or nodes, and no other role may"));
        }
        Ok(Principal {
            name: name.clone(),
            scope,
            role: *role,
            clusters: names(clusters, check_subdomain).within("clusters")?,
            nodes: names(nodes, check_subdomain).within("nodes")?,
        })
    }
}

/// Refuses what could name no object, such as `*`, which would otherwise match nothing in silence.
fn names(names: &[String], check: fn(&str) -> Result<(), Refusal>) -> Result<BTreeSet<Name>, Refusal> {
    let parse = |(index, name): (usize, &String)| check(name).map(|()| name.into()).within(format_args!("[{index}]"));
    names.iter().enumerate().map(parse).collect()
}

fn invalid(field: &str, message: &str) -> Refusal {
    Refusal::invalid(message).within(field)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::new_token;

    fn refusal(callers: &str) -> String {
        let text = format!("callers: [{callers}]").replace("HASH", &format!("tokenHash: '{}'", new_token().1));
        AccessPolicy::parse(&text, false).err().map(|refusal| refusal.to_string()).unwrap_or_default()
    }

    #[test]
    fn an_entry_that_could_be_misread_is_refused() {
        for (rule, callers, expected) in [
            ("a misspelt limit is not skipped", "{name: a, role: viewer, namespace: [x], HASH}", "namespace"),
            ("an empty limit is not none", "{name: a, role: viewer, namespaces: [], HASH}", "callers[0].namespaces"),
            ("nor is a null one", "{name: a, role: viewer, namespaces: null, HASH}", "line 1"),
            ("nor one with no value", "{name: a, role: viewer, namespaces: , HASH}", "Invalid"),
            ("a scheduler names namespaces", "{name: a, role: scheduler, HASH}", "callers[0].namespaces"),
            ("there are no wildcards", "{name: a, role: scheduler, namespaces: ['*'], HASH}", "namespaces[0]"),
            ("an admin has no limit", "{name: a, role: admin, namespaces: [x], HASH}", "callers[0].namespaces"),
            ("an agent names targets", "{name: a, role: agent, HASH}", "clusters or nodes"),
            ("only an agent does", "{name: a, role: admin, nodes: [n1], HASH}", "clusters or nodes"),
            ("roles are fixed", "{name: a, role: root, HASH}", "root"),
            ("history needs a name", "{name: '', role: admin, HASH}", "callers[0].name"),
            ("a caller needs a credential", "{name: a, role: admin}", "tokenHash and certificate"),
            ("a certificate needs a CA", "{name: a, role: admin, certificate: a}", "--tls-client-ca"),
            ("one token, one caller", "{name: a, role: admin, HASH}, {name: b, role: viewer, HASH}", "callers[1]"),
        ] {
            let refusal = refusal(callers);
            assert!(refusal.contains(expected), "{rule}: {refusal:?}");
        }
    }

    #[test]
    fn a_token_pasted_into_the_file_is_not_quoted_back() {
        let (token, _) = new_token();
        for callers in [
            "{name: a, role: admin, tokenHash: TOKEN}",
            "{name: a, role: admin, token: TOKEN}",
            "{name: a, role: admin, tokenHash: [TOKEN}",
            "{name: a, role: admin, TOKEN}",
            "{name: a, role: TOKEN}",
            "TOKEN",
        ] {
            let refusal = refusal(&callers.replace("TOKEN", &token));
            assert!(!refusal.is_empty() && !refusal.contains(&token), "{callers}: {refusal:?}");
        }
    }
}
