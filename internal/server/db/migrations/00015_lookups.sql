-- +goose Up

-- The APIs that a cluster serves. Clusters that serve the same have the same digest.
ALTER TABLE reports ADD COLUMN apis_digest TEXT NOT NULL DEFAULT '';
ALTER TABLE reports ADD COLUMN sealed_apis BYTEA;

-- A dry run that has lookups has no revision.
ALTER TABLE dry_runs ADD COLUMN sealed_lookups BYTEA;
