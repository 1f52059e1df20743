use std::{net::SocketAddr, sync::Arc};

use crate::access::Principal;

/// What a front end knows about a call besides its message.
#[derive(Clone)]
pub struct Call {
    pub principal: Arc<Principal>,
    /// The other end of the connection.
    pub peer: SocketAddr,
    /// The size of the request, decompressed.
    pub request_bytes: usize,
}

/// The calls that count as one caller's when the processor is shared out, as in Kubernetes' API Priority and Fairness.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Flow {
    Principal(String),
    /// With no authentication, only their connections tell callers apart.
    Connection(SocketAddr),
}

impl Call {
    pub(super) fn flow(&self) -> Flow {
        match self.principal.name.as_str() {
            "" => Flow::Connection(self.peer),
            name => Flow::Principal(name.to_owned()),
        }
    }
}
