-- +goose Up
-- The one row through which replicas keep their homes alike. data is encrypted
-- with the store's key, and wrapped_key is that key, encrypted with the CA's.
CREATE TABLE fleet (
    id          INTEGER PRIMARY KEY CHECK (id = 1),
    version     BIGINT NOT NULL,
    wrapped_key BYTEA NOT NULL,
    data        BYTEA NOT NULL
);
