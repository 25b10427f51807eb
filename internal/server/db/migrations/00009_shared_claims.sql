-- +goose Up
-- Finds the clusters that share a value which another claims as unique.
CREATE INDEX shared_claims ON claims (kind, scope, name, workspace) WHERE NOT exclusive;
