//! Why a command stops.

use std::fmt::Display;

use tonic::{Code, Status};

use crate::model::Refusal;
use crate::v1::client;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault. It reads the same whether a server or a snapshot refused it.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
    /// `diff` has printed a difference, and has nothing to add.
    #[error("the files differ from the fleet")]
    Differs,
    /// The reader has all that it wants, as with `| head`.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl Error {
    /// For `map_err`: says what could not be done, then why.
    pub fn because<E: Display>(what: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::Failed(format!("{what}: {cause}"))
    }

    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    /// Names the file that a refusal is about, where the request had no place for its name.
    pub fn in_file(self, name: &str) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(format!("{name}: {refusal}")),
            Self::Failed(_) | Self::Differs | Self::ClosedPipe => self,
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match (status.code(), status.message()) {
            (code, "") => Self::failed(code),
            (Code::InvalidArgument | Code::PermissionDenied | Code::NotFound, message) => Self::Refused(message.into()),
            (_, message) => Self::failed(message),
        }
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        match std::iter::successors(std::error::Error::source(&error), |&cause| cause.source()).last() {
            Some(root) => Self::because(&error)(root),
            None => Self::failed(error),
        }
    }
}
