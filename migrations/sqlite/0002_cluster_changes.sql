-- Changes to clusters that placements have yet to be tested against.
CREATE TABLE cluster_changes (
    since integer PRIMARY KEY,
    changes blob NOT NULL
) STRICT;
