-- +goose Up

-- The paths of Vault that a workspace may read, between spaces.
ALTER TABLE workspaces ADD COLUMN vault_paths TEXT NOT NULL DEFAULT '';

-- What the polls have found at each path that clusters use, and the plans that they have raised for it.
-- A write names the version that it has read, so that of two replicas only one acts on a change.
CREATE TABLE vault_secrets (
    workspace    TEXT NOT NULL,
    path         TEXT NOT NULL,
    version      BIGINT NOT NULL,
    sealed_state BYTEA NOT NULL,
    PRIMARY KEY (workspace, path)
);
