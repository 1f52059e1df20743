//! Why a request is turned down, and which field is to blame.

use std::fmt;

use crate::{cel, quantity};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub class: Class,
    /// A path such as `spec.tolerations[0].operator`. It grows leftwards as the refusal rises.
    pub field: String,
    pub message: String,
    /// The file and document, or the object, that the field is in.
    pub origin: String,
    /// It says that an object does not exist, which a replica that is behind cannot know.
    pub rests_on_absence: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Invalid,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    /// The write would go past a limit of the guard.
    TooDisruptive,
}

impl Class {
    /// As in an error's details.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Invalid => "INVALID",
            Self::Forbidden => "FORBIDDEN",
            Self::NotFound => "NOT_FOUND",
            Self::Conflict => "CONFLICT",
            Self::TooLarge => "TOO_LARGE",
            Self::TooDisruptive => "TOO_DISRUPTIVE",
        }
    }
}

impl Refusal {
    fn new(class: Class, message: impl Into<String>) -> Self {
        let rests_on_absence = class == Class::NotFound;
        Self { class, field: String::new(), message: message.into(), origin: String::new(), rests_on_absence }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Class::Invalid, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Class::Forbidden, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Class::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Class::Conflict, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(Class::TooLarge, message)
    }

    pub fn too_disruptive(message: impl Into<String>) -> Self {
        Self::new(Class::TooDisruptive, message)
    }

    pub fn required() -> Self {
        Self::invalid("is required")
    }

    pub fn for_absence(self) -> Self {
        Self { rests_on_absence: true, ..self }
    }

    /// Puts `parent` before the path.
    pub fn within(mut self, parent: impl fmt::Display) -> Self {
        let parent = parent.to_string();
        let dot = if parent.is_empty() || self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }

    #[expect(clippy::wrong_self_convention, reason = "it reads as \"a refusal from this origin\"")]
    pub fn from_origin(self, origin: impl Into<String>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    pub fn past_limit(count: usize, limit: usize) -> Result<(), Self> {
        if count > limit {
            Err(Self::too_large(format!("has {count} entries, and the limit is {limit}")))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.class {
            Class::Invalid | Class::TooLarge => "Invalid",
            Class::Forbidden => "Forbidden",
            Class::NotFound => "NotFound",
            Class::Conflict => "Conflict",
            Class::TooDisruptive => "TooDisruptive",
        })?;
        let parts = [&self.origin, &self.field, &self.message];
        parts.iter().filter(|part| !part.is_empty()).try_for_each(|part| write!(f, ": {part}"))
    }
}

impl std::error::Error for Refusal {}

impl From<quantity::ParseError> for Refusal {
    fn from(error: quantity::ParseError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<cel::CompileError> for Refusal {
    fn from(error: cel::CompileError) -> Self {
        Self::invalid(error.message)
    }
}

/// [`Refusal::within`], for a result.
pub trait Within {
    fn within(self, parent: impl fmt::Display) -> Self;
}

impl<T> Within for Result<T, Refusal> {
    fn within(self, parent: impl fmt::Display) -> Self {
        self.map_err(|refusal| refusal.within(parent))
    }
}

/// Parses a list of at most `limit` entries, and blames an entry by its index.
pub(super) fn each<'a, M, T>(
    entries: &'a [M],
    limit: usize,
    mut parse: impl FnMut(&'a M) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    Refusal::past_limit(entries.len(), limit)?;
    // `collect` would leave room for four, and these lists are kept for as long as their objects.
    let mut parsed = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        parsed.push(parse(entry).within(format_args!("[{index}]"))?);
    }
    Ok(parsed)
}

/// Protobuf lets any number stand in an enum field, and its getters read an unknown one as the default.
pub(super) fn known<E: TryFrom<i32>>(number: i32) -> Result<E, Refusal> {
    E::try_from(number).map_err(|_| Refusal::invalid(format!("{number} is none of its values")))
}

pub(super) fn ensure(holds: bool, field: &str, message: impl Into<String>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(message).within(field)) }
}
