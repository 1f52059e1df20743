//! Requests to answers: the conversions between messages and the model.

pub mod manifest;
