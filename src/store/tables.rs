//! The tables that a commit writes, and the rows bound for them.

use std::collections::BTreeMap;

use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    /// First, since a compare-and-swap starts with it.
    Head,
    Events,
    Clusters,
    Nodes,
    Taints,
    Placements,
    Pods,
    Objects,
    Decisions,
    PlacementDecisions,
    PodDecisions,
    Backlog,
    ClusterChanges,
    Heartbeats,
}

/// A row is the values of `key` and then those of `rest`.
pub struct Layout {
    pub name: &'static str,
    pub key: &'static str,
    pub rest: &'static str,
}

impl Layout {
    /// `source` is a query that gives the rows.
    pub fn insert(&self, source: &str) -> String {
        format!("INSERT INTO {} ({}, {}) {source}", self.name, self.key, self.rest)
    }

    pub fn upsert(&self, source: &str) -> String {
        let updates: Vec<_> = self.rest.split(", ").map(|column| format!("{column} = excluded.{column}")).collect();
        format!("{} ON CONFLICT ({}) DO UPDATE SET {}", self.insert(source), self.key, updates.join(", "))
    }
}

impl Table {
    pub fn layout(self) -> Layout {
        let (name, key, rest) = match self {
            Table::Head => (
                "head",
                "only_row",
                "format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, control",
            ),
            Table::Events => {
                ("events", "revision", "commit_id, time, logged_bytes, type, kind, namespace, name, event")
            }
            Table::Clusters => ("clusters", "name", "labels, revision, created, object"),
            Table::Nodes => ("nodes", "name", "labels, revision, created, object"),
            Table::Taints => ("taints", "kind, target, ordinal", "key, value, effect, time_added, until"),
            Table::Placements => ("placements", "namespace, name", "revision, created, object"),
            Table::Pods => ("pods", "namespace, name", "revision, created, object"),
            Table::Objects => ("objects", "kind, namespace, name", "revision, created, object"),
            Table::Decisions => ("decisions", "namespace, name", "kind, state, satisfied, reason, summary"),
            Table::PlacementDecisions => ("placement_decisions", "placement, namespace, cluster", "expires_at, tenure"),
            Table::PodDecisions => ("pod_decisions", "pod, namespace, node", "expires_at, tenure"),
            Table::Backlog => ("backlog", "namespace, name", "task"),
            Table::ClusterChanges => ("cluster_changes", "since", "changes"),
            Table::Heartbeats => ("heartbeats", "kind, target", "heard"),
        };
        Layout { name, key, rest }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// For a row that is known to be new, which saves looking for it.
    Insert,
    Upsert,
    /// Takes keys alone.
    Delete,
}

/// Rows of one width, end to end.
pub struct Block {
    pub width: usize,
    pub values: Vec<Value>,
}

/// What one round trip writes.
pub type Chunk = BTreeMap<(Table, Verb), Block>;

/// These keep a statement far inside its timeout, and are above what an ordinary batch needs.
const CHUNK_ROWS: usize = 10_000;
const CHUNK_BYTES: usize = 4 << 20;

/// What a commit writes. No key may appear twice, so the order of writing does not matter.
#[derive(Default)]
pub struct Rows {
    pub chunks: Vec<Chunk>,
    rows_left: usize,
    bytes_left: usize,
}

impl Rows {
    pub fn push(&mut self, table: Table, verb: Verb, row: impl IntoIterator<Item = Value>) {
        if self.rows_left == 0 || self.bytes_left == 0 {
            self.chunks.push(Chunk::new());
            self.rows_left = CHUNK_ROWS;
            self.bytes_left = CHUNK_BYTES;
        }
        let Some(chunk) = self.chunks.last_mut() else { return };
        let block = chunk.entry((table, verb)).or_insert(Block { width: 0, values: Vec::new() });
        let start = block.values.len();
        block.values.extend(row);
        self.bytes_left = self.bytes_left.saturating_sub(block.values[start..].iter().map(Value::size).sum());
        block.width = block.values.len() - start;
        self.rows_left -= 1;
    }

    /// Makes a row hold `rest`, or with `None` makes it absent.
    pub fn set<const K: usize, const R: usize>(
        &mut self,
        table: Table,
        key: [Value; K],
        existed: bool,
        rest: Option<[Value; R]>,
    ) {
        match (existed, rest) {
            (false, None) => {}
            (false, Some(rest)) => self.push(table, Verb::Insert, key.into_iter().chain(rest)),
            (true, Some(rest)) => self.push(table, Verb::Upsert, key.into_iter().chain(rest)),
            (true, None) => self.push(table, Verb::Delete, key),
        }
    }
}
