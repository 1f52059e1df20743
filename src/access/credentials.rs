//! What a caller presents: a bearer token, a client certificate, or both.

use std::hash::{Hash, Hasher};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use x509_parser::prelude::{GeneralName, parse_x509_certificate};

const TOKEN_PREFIX: &str = "berth_";
const HASH_PREFIX: &str = "sha256:";

/// A new bearer token, and its hash for the access file.
pub fn new_token() -> (String, String) {
    let token = format!("{TOKEN_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
    let hash = format!("{HASH_PREFIX}{}", hex::encode(TokenHash::of(token.as_bytes()).0));
    (token, hash)
}

/// The text, with the secret part of each token in it left out.
pub(super) fn without_tokens(text: &str) -> String {
    let mut parts = text.split(TOKEN_PREFIX);
    let before = parts.next();
    let after = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
    before.into_iter().chain(after).collect::<Vec<_>>().join(&format!("{TOKEN_PREFIX}..."))
}

/// All that is kept of a token. A token is 256 random bits, so a slow or salted hash would add nothing.
pub(super) struct TokenHash([u8; 32]);

impl TokenHash {
    fn of(token: &[u8]) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut hash = [0; 32];
        hex::decode_to_slice(text.strip_prefix(HASH_PREFIX)?, &mut hash).ok()?;
        Some(Self(hash))
    }
}

impl PartialEq for TokenHash {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for TokenHash {}

impl Hash for TokenHash {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// It holds only hashes and names. It has no `Debug`, so that even those stay out of logs.
pub struct Credentials {
    pub(super) token: Option<TokenHash>,
    /// The certificate's URI and DNS names as it lists them, then its common name.
    pub(super) certificate_names: Vec<String>,
}

impl Credentials {
    /// From the `authorization` header, and the certificate (DER) that the TLS handshake verified.
    pub fn new(authorization: Option<&[u8]>, certificate: Option<&[u8]>) -> Self {
        Self {
            token: authorization.and_then(bearer).map(TokenHash::of),
            certificate_names: certificate.and_then(names).unwrap_or_default(),
        }
    }
}

fn bearer(authorization: &[u8]) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let (scheme, token) = authorization.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then(|| token.trim_ascii())
}

fn names(der: &[u8]) -> Option<Vec<String>> {
    let (_, certificate) = parse_x509_certificate(der).ok()?;
    let extension = certificate.subject_alternative_name().ok()?;
    let alternatives = extension.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match name {
        GeneralName::URI(name) | GeneralName::DNSName(name) => Some(*name),
        _ => None,
    });
    let common = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    // Names reach logs and history.
    let printable = |name: &&str| !name.is_empty() && !name.contains(char::is_control);
    Some(alternatives.chain(common).filter(printable).map(str::to_owned).collect())
}
