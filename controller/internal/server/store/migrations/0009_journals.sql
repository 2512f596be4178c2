-- +goose Up
-- The journal of a run that has not succeeded. Its id is that of the run's first job, and its holder the run's latest.
-- origin is an encoded Origin, encrypted.
CREATE TABLE journals (
    id     TEXT PRIMARY KEY,
    holder TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    origin BYTEA NOT NULL
);
CREATE INDEX journals_by_holder ON journals (holder);

-- Whole records, encrypted. start is how many bytes of records come before them.
CREATE TABLE journal_parts (
    journal_id TEXT NOT NULL REFERENCES journals ON DELETE CASCADE,
    start      BIGINT NOT NULL,
    data       BYTEA NOT NULL,
    PRIMARY KEY (journal_id, start)
);
