-- +goose Up
-- The digest of the spec that a request key was used for, encrypted with the store's key.
ALTER TABLE jobs ADD COLUMN request_digest BYTEA;
