-- +goose Up
-- review is an encoded Review, and spec the RunSpec that applies the plan. Both are encrypted.
-- spec holds secrets, and is emptied once the plan is applied or has expired.
-- born is the PostgreSQL transaction that approved it, or 0. An approval that another one wrote comes from a backup.
CREATE TABLE plans (
    job_id         TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    digest         TEXT NOT NULL UNIQUE,
    review         BYTEA NOT NULL,
    spec           BYTEA,
    created        BIGINT NOT NULL,
    expires        BIGINT NOT NULL,
    other_approver INTEGER NOT NULL,
    approved_by    TEXT NOT NULL DEFAULT '',
    approved       BIGINT NOT NULL DEFAULT 0,
    born           BIGINT NOT NULL DEFAULT 0,
    apply_job_id   TEXT NOT NULL DEFAULT ''
);
