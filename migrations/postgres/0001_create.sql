-- docs/storage.md describes these tables. Berth reads the bytea columns, which hold protobuf messages; most of the
-- others repeat parts of them for people. Names sort bytewise, which is the cheapest way to index them.

CREATE TABLE head (
    only_row boolean PRIMARY KEY CHECK (only_row),
    format bigint NOT NULL,
    database_id bigint NOT NULL,
    revision bigint NOT NULL,
    commit_id bigint NOT NULL,
    time timestamptz NOT NULL,
    logged_bytes bigint NOT NULL,
    turn bigint NOT NULL,
    attended timestamptz NOT NULL,
    resumed timestamptz NOT NULL,
    control bytea NOT NULL
);

CREATE TABLE events (
    revision bigint PRIMARY KEY,
    commit_id bigint NOT NULL,
    time timestamptz NOT NULL,
    logged_bytes bigint NOT NULL,
    type text NOT NULL,
    kind text NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    event bytea NOT NULL
);

CREATE INDEX events_by_workload ON events (name, namespace, revision) WHERE type = 'Decided';

CREATE TABLE clusters (
    name text COLLATE "C" PRIMARY KEY,
    labels text NOT NULL,
    revision bigint NOT NULL,
    created bigint NOT NULL,
    object bytea NOT NULL
);

CREATE TABLE nodes (LIKE clusters INCLUDING ALL);

CREATE TABLE taints (
    kind text COLLATE "C",
    target text COLLATE "C",
    ordinal bigint,
    key text NOT NULL,
    value text NOT NULL,
    effect text NOT NULL,
    time_added timestamptz NOT NULL,
    until timestamptz,
    PRIMARY KEY (kind, target, ordinal)
);

CREATE TABLE placements (
    namespace text COLLATE "C",
    name text COLLATE "C",
    revision bigint NOT NULL,
    created bigint NOT NULL,
    object bytea NOT NULL,
    PRIMARY KEY (namespace, name)
);

CREATE TABLE pods (LIKE placements INCLUDING ALL);

CREATE TABLE objects (
    kind text COLLATE "C",
    namespace text COLLATE "C",
    name text COLLATE "C",
    revision bigint NOT NULL,
    created bigint NOT NULL,
    object bytea NOT NULL,
    PRIMARY KEY (kind, namespace, name)
);

CREATE TABLE decisions (
    namespace text COLLATE "C",
    name text COLLATE "C",
    kind text NOT NULL,
    state text NOT NULL,
    satisfied boolean NOT NULL,
    reason text NOT NULL,
    summary bytea NOT NULL,
    PRIMARY KEY (namespace, name)
);

CREATE TABLE placement_decisions (
    namespace text COLLATE "C",
    placement text COLLATE "C",
    cluster text COLLATE "C",
    expires_at timestamptz,
    tenure bytea NOT NULL,
    PRIMARY KEY (placement, namespace, cluster)
);

CREATE TABLE pod_decisions (
    namespace text COLLATE "C",
    pod text COLLATE "C",
    node text COLLATE "C",
    expires_at timestamptz,
    tenure bytea NOT NULL,
    PRIMARY KEY (pod, namespace, node)
);

CREATE TABLE backlog (
    namespace text COLLATE "C",
    name text COLLATE "C",
    task bytea NOT NULL,
    PRIMARY KEY (namespace, name)
);

-- Half of each page is left free, so that a heartbeat rewrites its row in place and touches no index.
CREATE TABLE heartbeats (
    kind text COLLATE "C",
    target text COLLATE "C",
    heard timestamptz NOT NULL,
    PRIMARY KEY (kind, target)
) WITH (fillfactor = 50);

INSERT INTO head VALUES (
    true, 1, hashtextextended(gen_random_uuid()::text, 0), 0, hashtextextended(gen_random_uuid()::text, 0),
    now(), 0, 0, now(), now(), ''
);

-- Revision 0 has a row, so that a cursor from before the first write is checked like any other.
INSERT INTO events SELECT revision, commit_id, time, logged_bytes, 'Created', '', '', '', '' FROM head;
