-- The tables of ../postgres, with times as microseconds since 1970. docs/storage.md describes them.

CREATE TABLE head (
    only_row integer PRIMARY KEY CHECK (only_row = 1),
    format integer NOT NULL,
    database_id integer NOT NULL,
    revision integer NOT NULL,
    commit_id integer NOT NULL,
    time integer NOT NULL,
    logged_bytes integer NOT NULL,
    turn integer NOT NULL,
    attended integer NOT NULL,
    resumed integer NOT NULL,
    control blob NOT NULL
) STRICT;

CREATE TABLE events (
    revision integer PRIMARY KEY,
    commit_id integer NOT NULL,
    time integer NOT NULL,
    logged_bytes integer NOT NULL,
    type text NOT NULL,
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    event blob NOT NULL
) STRICT;

CREATE INDEX events_by_workload ON events (name, namespace, revision) WHERE type = 'Decided';

CREATE TABLE clusters (
    name text PRIMARY KEY,
    labels text NOT NULL,
    revision integer NOT NULL,
    created integer NOT NULL,
    object blob NOT NULL
) STRICT;

CREATE TABLE nodes (
    name text PRIMARY KEY,
    labels text NOT NULL,
    revision integer NOT NULL,
    created integer NOT NULL,
    object blob NOT NULL
) STRICT;

CREATE TABLE taints (
    kind text,
    target text,
    ordinal integer,
    key text NOT NULL,
    value text NOT NULL,
    effect text NOT NULL,
    time_added integer NOT NULL,
    until integer,
    PRIMARY KEY (kind, target, ordinal)
) STRICT, WITHOUT ROWID;

CREATE TABLE placements (
    namespace text,
    name text,
    revision integer NOT NULL,
    created integer NOT NULL,
    object blob NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

CREATE TABLE pods (
    namespace text,
    name text,
    revision integer NOT NULL,
    created integer NOT NULL,
    object blob NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

CREATE TABLE objects (
    kind text,
    namespace text,
    name text,
    revision integer NOT NULL,
    created integer NOT NULL,
    object blob NOT NULL,
    PRIMARY KEY (kind, namespace, name)
) STRICT;

CREATE TABLE decisions (
    namespace text,
    name text,
    kind text NOT NULL,
    state text NOT NULL,
    satisfied integer NOT NULL,
    reason text NOT NULL,
    summary blob NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

CREATE TABLE placement_decisions (
    namespace text,
    placement text,
    cluster text,
    expires_at integer,
    tenure blob NOT NULL,
    PRIMARY KEY (placement, namespace, cluster)
) STRICT, WITHOUT ROWID;

CREATE TABLE pod_decisions (
    namespace text,
    pod text,
    node text,
    expires_at integer,
    tenure blob NOT NULL,
    PRIMARY KEY (pod, namespace, node)
) STRICT, WITHOUT ROWID;

CREATE TABLE backlog (
    namespace text,
    name text,
    task blob NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

CREATE TABLE heartbeats (
    kind text,
    target text,
    heard integer NOT NULL,
    PRIMARY KEY (kind, target)
) STRICT, WITHOUT ROWID;

INSERT INTO head SELECT 1, 1, random(), 0, random(), now, 0, 0, now, now, x''
FROM (SELECT CAST(unixepoch('subsec') * 1000000 AS integer) AS now);

-- Revision 0 has a row, so that a cursor from before the first write is checked like any other.
INSERT INTO events SELECT revision, commit_id, time, logged_bytes, 'Created', '', '', '', x'' FROM head;
