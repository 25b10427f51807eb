-- +goose Up

-- The Kubernetes resource that a document comes from, and its source's name for the state that was applied.
ALTER TABLE marks ADD COLUMN resource TEXT NOT NULL DEFAULT '';
ALTER TABLE marks ADD COLUMN edition TEXT NOT NULL DEFAULT '';
