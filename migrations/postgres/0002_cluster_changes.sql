-- Changes to clusters that placements have yet to be tested against. A replica of the first release neither reads nor
-- writes this table, so it can run beside one that does.
CREATE TABLE cluster_changes (
    since bigint PRIMARY KEY,
    changes bytea NOT NULL
);
