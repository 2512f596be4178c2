-- +goose Up

-- The relay through which the host that a token enrols is reached.
ALTER TABLE tokens ADD COLUMN via TEXT NOT NULL DEFAULT '';

-- Which replicas hold the tunnels of agents that dial out. A single server keeps none here.
CREATE TABLE tunnels (
    id      TEXT PRIMARY KEY,
    host    TEXT NOT NULL,
    replica TEXT NOT NULL,
    address TEXT NOT NULL,
    opened  BIGINT NOT NULL
);
CREATE INDEX tunnels_by_host ON tunnels (host);
