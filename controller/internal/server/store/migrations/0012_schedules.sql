-- +goose Up
-- Where each schedule stands. What it runs is in its project. line is the cron line and zone that gave due.
CREATE TABLE schedules (
    name        TEXT PRIMARY KEY,
    line        TEXT NOT NULL,
    due         BIGINT NOT NULL,
    last_due    BIGINT NOT NULL DEFAULT 0,
    last_job_id TEXT NOT NULL DEFAULT '',
    skipped     BIGINT NOT NULL DEFAULT 0,
    skip_cause  TEXT NOT NULL DEFAULT ''
);

-- The launched jobs that are over, and have yet to be read for drift and notifications.
CREATE TABLE ended_jobs (
    job_id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE
);
INSERT INTO mutexes VALUES ('follow_ups', 0);

-- record is an encoded HostDrift, and notes is JSON that only the server sees. A row outlasts its job.
CREATE TABLE drift (
    schedule  TEXT NOT NULL,
    host      TEXT NOT NULL,
    saved_job TEXT NOT NULL,
    state     INTEGER NOT NULL,
    record    BYTEA NOT NULL,
    notes     TEXT NOT NULL,
    PRIMARY KEY (schedule, host)
);
CREATE INDEX drift_by_job ON drift (saved_job);

-- The series of jobs whose last one failed, so that the next success is a recovery.
CREATE TABLE failing (
    series TEXT PRIMARY KEY
);

-- What has yet to reach a notification's webhook. A replica that is sending it sets busy_until.
CREATE TABLE deliveries (
    id           TEXT PRIMARY KEY,
    notification TEXT NOT NULL,
    body         BYTEA NOT NULL,
    created      BIGINT NOT NULL,
    busy_until   BIGINT NOT NULL DEFAULT 0
);
