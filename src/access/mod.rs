//! Who is calling, and what they may do.

mod credentials;
mod policy;
mod principal;
mod reload;
mod roles;

use std::{future, sync::Arc};

use tokio::sync::watch;

pub use credentials::{Credentials, new_token};
use policy::AccessPolicy;
pub use principal::Principal;
pub use reload::AccessFile;
use roles::Role;
pub use roles::Rpc;

use crate::model::Refusal;

/// How a server authenticates its callers.
pub enum Access {
    /// No authentication: every caller is this admin, which has no name.
    Open(Arc<Principal>),
    /// Every verified client certificate is an admin's.
    ClientCertificates,
    /// By the access file, as last read.
    Policy(watch::Receiver<AccessPolicy>),
}

/// Why a caller is denied.
#[derive(Debug)]
pub enum Denial {
    Unauthenticated(&'static str),
    Forbidden(Refusal),
}

impl Access {
    pub fn open() -> Self {
        Self::Open(Arc::new(Principal::admin(String::new())))
    }

    /// Authenticates a caller, and checks that its role may call `rpc`.
    pub fn authorize(&self, credentials: &Credentials, rpc: Rpc) -> Result<Arc<Principal>, Denial> {
        let principal = self.authenticate(credentials).map_err(Denial::Unauthenticated)?;
        principal.check_rpc(rpc).map_err(Denial::Forbidden)?;
        Ok(principal)
    }

    /// Waits until the policy takes away some of what `credentials` gave to `original`, so that a stream can be ended.
    pub async fn revoked(&self, credentials: &Credentials, rpc: Rpc, original: &Principal) -> Denial {
        if let Self::Policy(policies) = self {
            let mut policies = policies.clone();
            // The file may have changed since the caller was authorized.
            policies.mark_changed();
            while policies.changed().await.is_ok() {
                match self.authorize(credentials, rpc) {
                    Ok(current) if current.sees_all_that(original) => {}
                    Ok(current) => return Denial::Forbidden(current.may_not("see all that this stream began with")),
                    Err(denial) => return denial,
                }
            }
        }
        future::pending().await
    }

    fn authenticate(&self, credentials: &Credentials) -> Result<Arc<Principal>, &'static str> {
        match self {
            Self::Open(anyone) => Ok(anyone.clone()),
            Self::ClientCertificates => {
                let name = credentials.certificate_names.first();
                let name = name.ok_or("this call needs a client certificate that has a name")?;
                Ok(Arc::new(Principal::admin(name.clone())))
            }
            Self::Policy(policies) => policies.borrow().authenticate(credentials),
        }
    }
}
