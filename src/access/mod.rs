//! Who is calling, and what they may do.

mod credentials;
mod principal;
mod reload;
mod roles;
mod roster;

use std::{future, sync::Arc};

use tokio::sync::watch;

pub use credentials::{Credentials, new_token};
pub use principal::Principal;
pub use reload::AccessFile;
pub use roles::{Audience, Role};
use roster::Roster;

use crate::model::Refusal;

/// How a server tells its callers apart.
pub enum Access {
    /// It does not: every caller is this nameless admin.
    Open(Arc<Principal>),
    /// Every verified client certificate is an admin's.
    Certified,
    /// By the access file, as last read.
    Listed(watch::Receiver<Roster>),
}

/// Why a caller is turned away.
#[derive(Debug)]
pub enum Denial {
    Unauthenticated(&'static str),
    Forbidden(Refusal),
}

impl Access {
    pub fn open() -> Self {
        Self::Open(Arc::new(Principal::admin(String::new())))
    }

    /// Identifies a caller, who must have one of `roles`.
    pub fn admit(&self, credentials: &Credentials, roles: &[Role]) -> Result<Arc<Principal>, Denial> {
        let principal = self.identify(credentials).map_err(Denial::Unauthenticated)?;
        if !roles.contains(&principal.role) {
            return Err(Denial::Forbidden(principal.may_not("make this call")));
        }
        Ok(principal)
    }

    /// Waits until `credentials` no longer give all that they gave to `admitted`.
    pub async fn withdrawn(&self, credentials: &Credentials, roles: &[Role], admitted: &Principal) -> Denial {
        if let Self::Listed(rosters) = self {
            let mut rosters = rosters.clone();
            // The file may have changed since the caller was admitted.
            rosters.mark_changed();
            while rosters.changed().await.is_ok() {
                match self.admit(credentials, roles) {
                    Ok(current) if current.sees_all_that(admitted) => {}
                    Ok(current) => return Denial::Forbidden(current.may_not("see all that this stream began with")),
                    Err(denial) => return denial,
                }
            }
        }
        future::pending().await
    }

    fn identify(&self, credentials: &Credentials) -> Result<Arc<Principal>, &'static str> {
        match self {
            Self::Open(anyone) => Ok(anyone.clone()),
            Self::Certified => {
                let name = credentials.certificate_names.first();
                let name = name.ok_or("this call needs a client certificate that has a name")?;
                Ok(Arc::new(Principal::admin(name.clone())))
            }
            Self::Listed(rosters) => rosters.borrow().identify(credentials),
        }
    }
}
