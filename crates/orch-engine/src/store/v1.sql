-- `number` orders the records, because a clock can jump.
CREATE TABLE records (
    number  INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    kind    TEXT NOT NULL,
    repo    TEXT,
    dir     TEXT,
    subject TEXT,
    title   TEXT NOT NULL,
    status  TEXT NOT NULL,
    outline TEXT NOT NULL DEFAULT '',
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL
) STRICT;

CREATE INDEX records_by_repo ON records (repo);
CREATE INDEX records_by_subject ON records (subject);

-- Apart from `records`, so that a listing never pages through them.
CREATE TABLE bodies (
    record TEXT PRIMARY KEY REFERENCES records (id) ON DELETE CASCADE,
    json   TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    record TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    json   TEXT NOT NULL,
    PRIMARY KEY (record, seq)
) STRICT;
