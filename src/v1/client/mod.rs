//! A client that fails over between replicas, retries what is safe, and resumes its watches.

mod builder;
mod calls;
mod replica;
mod retries;
mod session;
mod watch;

pub use builder::{Builder, Error};
pub use calls::Client;
pub use watch::Watch;

// What the frozen `crate::client` is built from.
pub(crate) use self::{
    session::{Session, fill_request_id, reads, send, writes},
    watch::{Event, Events, Header, log_interruption},
};
