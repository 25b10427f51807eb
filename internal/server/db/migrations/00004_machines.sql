-- +goose Up

-- Policies, profiles and profiles' Secrets: what is stored as it was written.
CREATE TABLE documents (
    workspace       TEXT NOT NULL,
    kind            TEXT NOT NULL,
    name            TEXT NOT NULL,
    sealed_document BYTEA NOT NULL,
    PRIMARY KEY (kind, name, workspace)
);
INSERT INTO documents SELECT workspace, 'policy', name, sealed_document FROM policies;
DROP TABLE policies;

-- What clusters keep of their profiles. A spec names it by its digest.
CREATE TABLE profile_states (
    workspace    TEXT NOT NULL,
    digest       TEXT NOT NULL,
    sealed_state BYTEA NOT NULL,
    PRIMARY KEY (digest, workspace)
);

-- machines_since is when a task that changes them last ended.
ALTER TABLE clusters ADD COLUMN infrastructure TEXT NOT NULL DEFAULT 'Attached';
ALTER TABLE clusters ADD COLUMN machines_since BIGINT;

-- A cluster has a row from its first task on. Whoever holds the lease runs its tasks.
CREATE TABLE machines (
    cluster_id    TEXT PRIMARY KEY REFERENCES clusters (id),
    -- What lists show, and what the driver works from.
    sealed_status BYTEA,
    sealed_state  BYTEA,
    holder        TEXT NOT NULL DEFAULT '',
    leased_until  BIGINT NOT NULL DEFAULT 0,
    checked_at    BIGINT NOT NULL
);

CREATE TABLE tasks (
    cluster_id    TEXT NOT NULL REFERENCES clusters (id),
    number        BIGINT NOT NULL,
    kind          TEXT NOT NULL,
    sealed_task   BYTEA NOT NULL,
    created_at    BIGINT NOT NULL,
    ended_at      BIGINT,
    PRIMARY KEY (cluster_id, number)
);
CREATE INDEX tasks_to_run ON tasks (created_at) WHERE ended_at IS NULL;

-- A task's log, in pieces of some lines each.
CREATE TABLE task_logs (
    cluster_id   TEXT NOT NULL REFERENCES clusters (id),
    task         BIGINT NOT NULL,
    number       BIGINT NOT NULL,
    sealed_lines BYTEA NOT NULL,
    PRIMARY KEY (cluster_id, task, number)
);
