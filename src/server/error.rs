use std::{io, net::SocketAddr, path::PathBuf};

/// Why a server cannot start. Each is one whole sentence.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(
        "anyone who reaches {0} would be an admin: give --access-file or --tls-client-ca, or allow it with --insecure"
    )]
    Exposed(SocketAddr),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("cannot use the access file {}: {}", .0.display(), .1)]
    AccessFile(PathBuf, String),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("{0}")]
    Store(Box<dyn std::error::Error + Send + Sync>),
}
