-- One text serves SQLite and PostgreSQL. Times are microseconds since 1970, and 0 means not yet.

-- +goose Up
CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    owner        TEXT NOT NULL,
    serial       TEXT NOT NULL,
    proof        TEXT NOT NULL,
    request_key  TEXT NOT NULL,
    caller       TEXT NOT NULL,
    rule         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    title        TEXT NOT NULL,
    revision     TEXT NOT NULL,
    limits       TEXT NOT NULL,
    answer_wait  BIGINT NOT NULL,
    state        INTEGER NOT NULL,
    exit_code    INTEGER NOT NULL DEFAULT 0,
    cause        TEXT NOT NULL DEFAULT '',
    created      BIGINT NOT NULL,
    started      BIGINT NOT NULL DEFAULT 0,
    ended        BIGINT NOT NULL DEFAULT 0,
    runner       TEXT NOT NULL DEFAULT '',
    lease_until  BIGINT NOT NULL DEFAULT 0,
    cancelled_by TEXT NOT NULL DEFAULT '',
    next_offset  BIGINT NOT NULL DEFAULT 0,
    prompt_id    BIGINT NOT NULL DEFAULT 0,
    prompt       BYTEA,
    answer       BYTEA,
    answered_by  TEXT NOT NULL DEFAULT '',
    UNIQUE (owner, request_key)
);
CREATE INDEX jobs_by_age ON jobs (created, id);
CREATE INDEX jobs_by_state ON jobs (state, created);

-- Encrypted, and deleted when the job starts. born is the PostgreSQL transaction that wrote the row, or 0.
CREATE TABLE commands (
    job_id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    data   BYTEA NOT NULL,
    born   BIGINT NOT NULL
);

-- A row is a batch: an encoded WatchResponse.
CREATE TABLE events (
    job_id       TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    next_offset  BIGINT NOT NULL,
    first_offset BIGINT NOT NULL,
    data         BYTEA NOT NULL,
    PRIMARY KEY (job_id, next_offset)
);

CREATE TABLE job_hosts (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    host   TEXT NOT NULL,
    PRIMARY KEY (job_id, host)
);

-- What fetch collected: an encoded File, whose content is in the blobs that the job owns.
CREATE TABLE job_files (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    file   BYTEA NOT NULL,
    PRIMARY KEY (job_id, number)
);

-- The watchers who can answer a prompt.
CREATE TABLE attendants (
    job_id  TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id      TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (job_id, id)
);

CREATE TABLE host_locks (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    host   TEXT NOT NULL,
    held   INTEGER NOT NULL,
    PRIMARY KEY (job_id, host)
);
CREATE UNIQUE INDEX one_holder ON host_locks (host) WHERE held = 1;

-- Updating a row keeps other transactions that do so waiting.
CREATE TABLE mutexes (
    name  TEXT PRIMARY KEY,
    turns BIGINT NOT NULL
);
INSERT INTO mutexes VALUES ('host_locks', 0), ('hosts', 0);

-- Content by hash, apart for each owner, so that knowing a hash gives nobody the content.
-- hash is empty until all the parts have come.
CREATE TABLE blobs (
    id    TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    hash  TEXT NOT NULL,
    size  BIGINT NOT NULL,
    used  BIGINT NOT NULL
);
CREATE INDEX blobs_by_hash ON blobs (owner, hash);

CREATE TABLE blob_parts (
    blob_id TEXT NOT NULL REFERENCES blobs ON DELETE CASCADE,
    number  BIGINT NOT NULL,
    data    BYTEA NOT NULL,
    PRIMARY KEY (blob_id, number)
);

CREATE TABLE hosts (
    name      TEXT PRIMARY KEY,
    address   TEXT NOT NULL,
    port      INTEGER NOT NULL,
    labels    TEXT NOT NULL,
    joined    INTEGER NOT NULL,
    version   TEXT NOT NULL DEFAULT '',
    expires   BIGINT NOT NULL DEFAULT 0,
    last_seen BIGINT NOT NULL DEFAULT 0,
    problem   TEXT NOT NULL DEFAULT ''
);

CREATE TABLE tokens (
    hash     TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    address  TEXT NOT NULL,
    labels   TEXT NOT NULL,
    replaces INTEGER NOT NULL,
    expires  BIGINT NOT NULL,
    spent_by TEXT NOT NULL DEFAULT '',
    bundle   BYTEA
);
