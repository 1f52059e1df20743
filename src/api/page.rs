//! Keeping answers under the 4 MiB that gRPC clients accept unless they are told otherwise.

use prost::Message;

use crate::model::{Refusal, WorkloadKey};

/// What the lists of one answer may hold. The rest is left for everything else in it.
pub const ANSWER_BYTES: usize = 7 << 19;
/// An entry's tag and length.
const FRAMING: usize = 5;

/// The bytes that a list may still take.
pub struct SizeLimit(pub usize);

impl SizeLimit {
    /// Says whether the entry fits. Once one has not, no other does.
    pub fn spend(&mut self, entry: &impl Message) -> bool {
        let left = self.0.checked_sub(entry.encoded_len() + FRAMING);
        self.0 = left.unwrap_or(0);
        left.is_some()
    }

    pub fn fill<M: Message>(&mut self, entries: impl Iterator<Item = M>) -> Vec<M> {
        entries.take_while(|entry| self.spend(entry)).collect()
    }
}

/// One page and the token of the next. A page always has an entry, so that paging always moves on.
pub fn page<M: Message>(entries: impl Iterator<Item = (WorkloadKey, M)>, size: u32) -> (Vec<M>, String) {
    let mut size_limit = SizeLimit(ANSWER_BYTES);
    let mut page = Vec::new();
    let mut last = WorkloadKey::default();
    for (key, entry) in entries {
        let is_full = !size_limit.spend(&entry) || page.len() == size as usize;
        if is_full && !page.is_empty() {
            return (page, hex::encode(last.to_string()));
        }
        page.push(entry);
        last = key;
    }
    (page, String::new())
}

/// The namespace and name that the last page ended with.
pub fn resume_after(token: &str) -> Result<Option<WorkloadKey>, Refusal> {
    let read = || {
        let text = String::from_utf8(hex::decode(token).ok()?).ok()?;
        text.split_once('/').map(|(namespace, name)| WorkloadKey::new(namespace, name))
    };
    match token {
        "" => Ok(None),
        _ => read().map(Some).ok_or_else(|| Refusal::invalid("is not a token that a list gave").within("pageToken")),
    }
}

/// The first warnings, and a count of the others.
pub fn abridge(warnings: Vec<String>) -> Vec<String> {
    let count = warnings.len();
    let mut kept = SizeLimit(ANSWER_BYTES / 32).fill(warnings.into_iter());
    kept.extend((kept.len() < count).then(|| format!("and {} more warnings", count - kept.len())));
    kept
}
