//! A position in the log, as the opaque text of a watch's cursor or a history's page token.

use crate::{
    model::{Refusal, Revision},
    store::Position,
};

const WORDS: usize = 4;

pub fn encode(Position { database, revision, commit }: Position) -> String {
    let (database, commit) = (database.cast_unsigned(), commit.cast_unsigned());
    let words: [u64; WORDS] = [database, revision.0, commit, checksum([database, revision.0, commit])];
    hex::encode(words.map(u64::to_be_bytes).as_flattened())
}

pub fn decode(text: &str) -> Result<Position, Refusal> {
    let mut bytes = [[0; 8]; WORDS];
    let is_hex = hex::decode_to_slice(text, bytes.as_flattened_mut()).is_ok();
    let [database, revision, commit, sum] = bytes.map(u64::from_be_bytes);
    if !is_hex || sum != checksum([database, revision, commit]) {
        return Err(Refusal::invalid("is not one that Berth gave out"));
    }
    Ok(Position { database: database.cast_signed(), revision: Revision(revision), commit: commit.cast_signed() })
}

/// Without it, a slip in the revision could name another event of the same commit, and changes would be skipped in
/// silence. Each step is one to one, so damage to a single word always shows.
fn checksum(words: [u64; WORDS - 1]) -> u64 {
    words.into_iter().fold(1, |sum, word| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn a_cursor_reads_back_and_any_damage_to_it_is_refused() {
        let mut random = StdRng::seed_from_u64(5);
        let strays = ['0', '7', 'a', 'f', 'g', ' ', '\0', '-', 'é', '😀'];
        for _ in 0..5000 {
            let position =
                Position { database: random.random(), revision: Revision(random.random()), commit: random.random() };
            let cursor = encode(position);
            assert_eq!(decode(&cursor).ok(), Some(position));

            let mut damaged: Vec<char> = cursor.chars().collect();
            let (at, stray) = (random.random_range(0..damaged.len()), strays[random.random_range(0..strays.len())]);
            match random.random_range(0..4) {
                0 => damaged[at] = stray,
                1 => damaged.insert(at, stray),
                2 => damaged.truncate(at),
                _ => damaged.swap(at, random.random_range(0..cursor.len())),
            }
            let damaged: String = damaged.into_iter().collect();
            assert_eq!(decode(&damaged).is_ok(), damaged == cursor, "{cursor} became {damaged:?}");
        }
        assert!(decode(&"0".repeat(64)).is_err());
    }
}
