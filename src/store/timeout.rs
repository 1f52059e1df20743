//! The limit on every call to the database.

use std::time::Duration;

use super::error::Error;

/// How long the database may stay silent.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn with_timeout<T>(call: impl Future<Output = Result<T, sqlx::Error>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| Error::TimedOut)??)
}
