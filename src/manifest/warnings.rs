//! Warnings, folded so that a dump of many like objects gives one line for each cause.

use super::field::Field;

#[derive(Default)]
pub struct Warnings(Vec<Warning>);

struct Warning {
    first_place: String,
    /// Holds no user text, so there are only so many.
    message: String,
    repeats: usize,
}

/// Takes the warnings about one object.
pub struct Warner<'a> {
    warnings: &'a mut Warnings,
    origin: &'a str,
}

impl Warnings {
    pub fn about<'a>(&'a mut self, origin: &'a str) -> Warner<'a> {
        Warner { warnings: self, origin }
    }

    pub fn into_lines(self) -> Vec<String> {
        let line = |Warning { first_place, message, repeats }| match repeats {
            0 => format!("{first_place}: {message}"),
            _ => format!("{first_place} (and {repeats} more): {message}"),
        };
        self.0.into_iter().map(line).collect()
    }
}

impl Warner<'_> {
    pub fn warn(&mut self, field: &Field, message: &str) {
        self.warn_at(field.path(), message);
    }

    pub fn warn_at(&mut self, path: String, message: &str) {
        let Warnings(all) = self.warnings;
        if let Some(earlier) = all.iter_mut().find(|warning| warning.message == message) {
            earlier.repeats += 1;
            return;
        }
        let first_place = if self.origin.is_empty() { path } else { format!("{}: {path}", self.origin) };
        all.push(Warning { first_place, message: message.to_owned(), repeats: 0 });
    }
}
