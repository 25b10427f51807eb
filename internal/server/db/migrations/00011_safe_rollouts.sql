-- +goose Up

-- sealed_excused lists the objects that were failing before a rollout. Where it is set, the
-- other three columns stand in for the cluster's own, and leave those objects out.
ALTER TABLE members ADD COLUMN sealed_excused BYTEA;
ALTER TABLE members ADD COLUMN ready BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE members ADD COLUMN since BIGINT;
ALTER TABLE members ADD COLUMN failing_since BIGINT;

-- The rollout in waves in which a cluster has failed, until it is ready again.
ALTER TABLE clusters ADD COLUMN failed_in TEXT NOT NULL DEFAULT '';
CREATE INDEX clusters_harmed ON clusters (failed_in) WHERE failed_in <> '';

ALTER TABLE plans ADD COLUMN sealed_rejection BYTEA;

ALTER TABLE workspaces ADD COLUMN frozen_until BIGINT;
ALTER TABLE workspaces ADD COLUMN frozen_by TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN freeze_reason TEXT NOT NULL DEFAULT '';
