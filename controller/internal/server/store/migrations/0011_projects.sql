-- +goose Up
-- saved_job is PROJECT/JOB, and launched an encoded SavedJobRun, which holds no secret input.
ALTER TABLE jobs ADD COLUMN saved_job TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN launched BYTEA;
CREATE INDEX jobs_by_saved_job ON jobs (saved_job, created) WHERE saved_job <> '';

-- revision is the last good Revision, encrypted. It came from source, and its content is in blobs.
-- tried is the commit that need not be fetched again.
-- asked counts the requests for a sync; answered is the last that one has met, and afresh the last that wants all installed anew.
CREATE TABLE projects (
    name        TEXT PRIMARY KEY,
    source      TEXT NOT NULL DEFAULT '',
    revision_id TEXT NOT NULL DEFAULT '',
    revision    BYTEA,
    tried       TEXT NOT NULL DEFAULT '',
    checked     BIGINT NOT NULL DEFAULT 0,
    problem     TEXT NOT NULL DEFAULT '',
    unreachable INTEGER NOT NULL DEFAULT 0,
    asked       BIGINT NOT NULL DEFAULT 0,
    answered    BIGINT NOT NULL DEFAULT 0,
    afresh      BIGINT NOT NULL DEFAULT 0,
    syncer      TEXT NOT NULL DEFAULT '',
    lease_until BIGINT NOT NULL DEFAULT 0
);

-- repository is the address that the project had when the secret was set. It serves no other.
CREATE TABLE secrets (
    project    TEXT NOT NULL,
    name       TEXT NOT NULL,
    repository TEXT NOT NULL,
    sealed     BYTEA NOT NULL,
    set_at     BIGINT NOT NULL,
    set_by     TEXT NOT NULL,
    PRIMARY KEY (project, name)
);

-- The webhook deliveries that have come from a project's git host.
CREATE TABLE pushes (
    project  TEXT NOT NULL,
    delivery TEXT NOT NULL,
    received BIGINT NOT NULL,
    PRIMARY KEY (project, delivery)
);
