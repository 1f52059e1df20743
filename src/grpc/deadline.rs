//! The deadline that a caller sets in `grpc-timeout`.

use std::time::Duration;

use futures_util::FutureExt;
use http::HeaderMap;
use tonic::{Code, Status};

use super::error::Error;

/// gRPC's form is at most eight digits and a unit. Anything else counts as no deadline.
pub fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let count: u64 = digits.parse().ok().filter(|_| digits.len() <= 8)?;
    match unit {
        "H" => Some(Duration::from_hours(count)),
        "M" => Some(Duration::from_mins(count)),
        "S" => Some(Duration::from_secs(count)),
        "m" => Some(Duration::from_millis(count)),
        "u" => Some(Duration::from_micros(count)),
        "n" => Some(Duration::from_nanos(count)),
        _ => None,
    }
}

/// Drops the call at its deadline, which also takes it out of any CPU pool's queue.
pub fn enforce<T>(
    timeout: Option<Duration>,
    call: impl Future<Output = Result<T, Status>>,
) -> impl Future<Output = Result<T, Status>> {
    match timeout {
        Some(timeout) => tokio::time::timeout(timeout, call)
            .map(|answer| answer.unwrap_or_else(|_| Err(Error::DeadlineExceeded.into())))
            .left_future(),
        None => call.right_future(),
    }
}

/// How to count a call that its caller gave up after `took`.
///
/// A caller's timer starts before the server's, and some round the header up, so at a deadline the caller's reset
/// usually comes first. A call that is given up in the last tenth of its time therefore counts as having missed it.
pub fn code_of_abandoned_call(timeout: Option<Duration>, took: Duration) -> Code {
    if timeout.is_some_and(|timeout| took >= timeout - timeout / 10) { Code::DeadlineExceeded } else { Code::Cancelled }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_up_to_eight_digits_and_a_unit() {
        let read =
            |text: &str| timeout(&HeaderMap::from_iter([("grpc-timeout".parse().unwrap(), text.parse().unwrap())]));
        assert_eq!(read("200m"), Some(Duration::from_millis(200)));
        assert_eq!(read("2M"), Some(Duration::from_secs(120)));
        assert_eq!(read("99999999H"), Some(Duration::from_secs(99_999_999 * 3600)));
        for malformed in ["", "S", "5", "5s", "-5S", "100000000H"] {
            assert_eq!(read(malformed), None, "{malformed:?}");
        }
    }

    #[test]
    fn a_call_given_up_close_to_its_deadline_has_missed_it() {
        let code = |timeout: Option<u64>, took| {
            code_of_abandoned_call(timeout.map(Duration::from_millis), Duration::from_millis(took))
        };
        assert_eq!(code(Some(200), 197), Code::DeadlineExceeded);
        assert_eq!(code(Some(200), 100), Code::Cancelled);
        assert_eq!(code(None, 60_000), Code::Cancelled);
    }
}
