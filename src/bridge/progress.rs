//! The lines on standard output.

use std::{cell::Cell, io::Write};

use serde_json::{Value, json};

use crate::text::escaped_json;

/// Prints `synced` once no role is in the middle of a full sync, so that it speaks for the whole bridge.
#[derive(Default)]
pub struct Progress {
    syncing: Cell<usize>,
    has_news: Cell<bool>,
}

/// One role's full sync. Dropping it gives the sync up.
pub struct Syncing<'a>(&'a Progress);

impl Progress {
    pub fn syncing(&self) -> Syncing<'_> {
        self.syncing.set(self.syncing.get() + 1);
        Syncing(self)
    }
}

impl Syncing<'_> {
    pub fn finish(self) {
        self.0.has_news.set(true);
    }
}

impl Drop for Syncing<'_> {
    fn drop(&mut self) {
        let Progress { syncing, has_news } = self.0;
        syncing.set(syncing.get() - 1);
        if syncing.get() == 0 && has_news.take() {
            print(&json!({"event": "synced"}));
        }
    }
}

pub fn print(line: &Value) {
    // The bridge works whether or not anyone reads this.
    let _ = writeln!(std::io::stdout().lock(), "{}", escaped_json(&line.to_string()));
}
