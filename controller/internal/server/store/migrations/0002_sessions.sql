-- +goose Up
-- Sign-in links and browsers' sessions, by the hash of their secret. proof is encrypted.
CREATE TABLE sessions (
    hash    TEXT PRIMARY KEY,
    proof   BYTEA NOT NULL,
    expires BIGINT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires);
