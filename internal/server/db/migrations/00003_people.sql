-- The workspace '' stands for the whole installation.

-- +goose Up

-- A deleted workspace keeps its row, so that nobody inherits what it held.
CREATE TABLE workspaces (
    name              TEXT PRIMARY KEY,
    title             TEXT NOT NULL DEFAULT '',
    separate_approver BOOLEAN NOT NULL DEFAULT FALSE,
    archived_at       BIGINT
);
INSERT INTO workspaces (name) VALUES ('default');

CREATE TABLE bindings (
    workspace TEXT NOT NULL,
    kind      TEXT NOT NULL CHECK (kind IN ('user', 'group')),
    subject   TEXT NOT NULL,
    role      TEXT NOT NULL,
    PRIMARY KEY (kind, subject, workspace, role)
);

-- role is now 'agent', 'session', or roles between commas. A session's come from bindings, by its name and its groups.
ALTER TABLE tokens ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN plan_only BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE tokens ADD COLUMN expires_at BIGINT;
ALTER TABLE tokens ADD COLUMN sealed_groups BYTEA;
UPDATE tokens SET workspace = 'default' WHERE cluster_id IS NOT NULL;

CREATE TABLE audit (
    id             BIGINT PRIMARY KEY,
    workspace      TEXT NOT NULL,
    created_at     BIGINT NOT NULL,
    actor          TEXT NOT NULL,
    address        TEXT NOT NULL,
    action         TEXT NOT NULL,
    kind           TEXT NOT NULL,
    name           TEXT NOT NULL,
    plan           TEXT NOT NULL,
    -- The names of the fields in sealed_changes, for searching.
    fields         TEXT NOT NULL,
    sealed_changes BYTEA NOT NULL
);
CREATE INDEX audit_by_workspace ON audit (workspace, id);
CREATE INDEX audit_by_name ON audit (name, id);

ALTER TABLE plans ADD COLUMN starter TEXT NOT NULL DEFAULT '';

-- After a restore, a cluster's agent gets nothing until an admin has seen the differences.
ALTER TABLE clusters ADD COLUMN held BOOLEAN NOT NULL DEFAULT FALSE;

-- What lists are filtered by. It comes from sealed columns, so the server fills it in where indexed is false.
ALTER TABLE clusters ADD COLUMN indexed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE clusters ADD COLUMN sync TEXT NOT NULL DEFAULT 'Pending';
ALTER TABLE clusters ADD COLUMN health TEXT NOT NULL DEFAULT 'Unknown';
CREATE TABLE labels (
    cluster_id TEXT NOT NULL REFERENCES clusters (id),
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (cluster_id, name)
);

-- When a plan last saved the blob. Pruning spares what is newer than its own look at who uses what.
ALTER TABLE blobs ADD COLUMN touched_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX releases_by_revision ON releases (revision);
CREATE INDEX releases_by_plan ON releases (plan, cluster_id);

-- What all replicas must share, such as the server's own CA.
CREATE TABLE secrets (
    name         TEXT PRIMARY KEY,
    sealed_value BYTEA NOT NULL
);
