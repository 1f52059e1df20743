//! Tokens, roles and namespace limits, against the real binary.

mod file;
mod roles;
mod scope;

use std::fs;

use berth::{client::Client, messages as pb};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tonic::{Code, Status};

use crate::support::{Berth, PATIENCE, Store, objects::Manifests};

/// An access file that lasts as long as this does.
pub struct AccessFile(TempDir);

impl AccessFile {
    pub fn new(callers: &[Value]) -> Self {
        let file = Self(TempDir::new().unwrap());
        file.list(callers);
        file
    }

    pub fn path(&self) -> String {
        self.0.path().join("access.yaml").to_str().unwrap().into()
    }

    fn list(&self, callers: &[Value]) {
        self.write(&json!({"callers": callers}).to_string());
    }

    fn write(&self, text: &str) {
        fs::write(self.path(), text).unwrap();
    }

    pub async fn serve(&self, store: &Store) -> Berth {
        Berth::with(store, &["--access-file", &self.path()], &[("RUST_LOG", "debug")]).await
    }
}

pub fn token(name: &str) -> String {
    format!("berth_{}", hex::encode(Sha256::digest(name)))
}

/// The entry of a caller who holds `token(name)`. `limits` has its other fields.
pub fn caller(name: &str, role: &str, mut limits: Value) -> Value {
    limits["name"] = name.into();
    limits["role"] = role.into();
    limits["tokenHash"] = format!("sha256:{}", hex::encode(Sha256::digest(token(name)))).into();
    limits
}

pub fn admin() -> Value {
    caller("admin", "admin", json!({}))
}

pub fn client(berth: &Berth, name: &str) -> Client {
    Client::builder([berth.url()]).token(token(name)).timeout(PATIENCE).build().unwrap()
}

pub fn applying(manifests: impl Manifests) -> pb::ApplyRequest {
    pb::ApplyRequest { manifest: manifests.text(), ..Default::default() }
}

pub fn code<T>(result: Result<T, Status>) -> Code {
    result.map_or_else(|status| status.code(), |_| Code::Ok)
}
