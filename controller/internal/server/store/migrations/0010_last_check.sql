-- +goose Up

-- When the server last called on a host, whether or not it answered.
ALTER TABLE hosts ADD COLUMN last_check BIGINT NOT NULL DEFAULT 0;
UPDATE hosts SET last_check = last_seen WHERE problem = '';
