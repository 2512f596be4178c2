-- +goose Up
-- request is an encoded JobRequest, encrypted. tallied is 0 until an older job's results have been read from its events.
ALTER TABLE jobs ADD COLUMN request BYTEA;
ALTER TABLE jobs ADD COLUMN matched_no_host INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN tallied INTEGER NOT NULL DEFAULT 1;
UPDATE jobs SET tallied = 0 WHERE next_offset > 0;

-- How each host has done: an encoded HostResult, beside the parts of it that lists are filtered by.
CREATE TABLE host_results (
    job_id  TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    host    TEXT NOT NULL,
    agent   TEXT NOT NULL,
    outcome INTEGER NOT NULL,
    result  BYTEA NOT NULL,
    PRIMARY KEY (job_id, host)
);
