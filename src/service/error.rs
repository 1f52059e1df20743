use crate::{access::Denial, model::Refusal, runtime};

/// Why a call failed, whatever its transport.
#[derive(Debug)]
pub enum Error {
    Runtime(runtime::Error),
    Unauthenticated(&'static str),
    /// The calls in flight have used up a budget.
    Overloaded,
    /// This caller's own questions have used up its part of a CPU pool's queue.
    TooManyQuestions,
    /// A panic, which has been logged.
    Internal,
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        Self::Runtime(error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        runtime::Error::Refused(refusal).into()
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Unauthenticated(why) => Self::Unauthenticated(why),
            Denial::Forbidden(refusal) => refusal.into(),
        }
    }
}
