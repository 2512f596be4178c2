-- +goose Up

-- What was wrong on a host whose agent answered, as a JSON list.
ALTER TABLE hosts ADD COLUMN troubles TEXT NOT NULL DEFAULT '[]';
