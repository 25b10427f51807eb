-- Columns named sealed_* are compressed and encrypted; see package seal.
-- Times are milliseconds since 1970. Names are unique within a workspace.

-- +goose Up

CREATE TABLE installation (
    id                INTEGER PRIMARY KEY CHECK (id = 1),
    epoch             BIGINT NOT NULL,
    -- Digests outlive any one encryption key, so they have a key of their own.
    sealed_digest_key BYTEA NOT NULL
);

CREATE TABLE templates (
    workspace       TEXT NOT NULL DEFAULT 'default',
    name            TEXT NOT NULL,
    version         BIGINT NOT NULL,
    sealed_document BYTEA NOT NULL,
    author          TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    -- A deleted version keeps its row, so that its number never means anything else.
    archived_at     BIGINT,
    PRIMARY KEY (name, version, workspace)
);

CREATE TABLE catalogs (
    id                TEXT PRIMARY KEY,
    workspace         TEXT NOT NULL DEFAULT 'default',
    name              TEXT NOT NULL,
    -- The plan that last changed the catalog: the token for compare-and-swap.
    plan              TEXT NOT NULL,
    sealed_definition BYTEA NOT NULL,
    archived_at       BIGINT
);
CREATE UNIQUE INDEX catalogs_by_name ON catalogs (name, workspace) WHERE archived_at IS NULL;

CREATE TABLE records (
    catalog_id     TEXT NOT NULL REFERENCES catalogs (id),
    name           TEXT NOT NULL,
    position       BIGINT NOT NULL,
    sealed_answers BYTEA NOT NULL,
    PRIMARY KEY (catalog_id, name)
);

-- Revisions and their objects, named by keyed digests and shared between clusters.
CREATE TABLE blobs (
    digest         TEXT PRIMARY KEY,
    sealed_content BYTEA NOT NULL
);

CREATE TABLE clusters (
    id          TEXT PRIMARY KEY,
    workspace   TEXT NOT NULL DEFAULT 'default',
    name        TEXT NOT NULL,
    -- The number of its newest release, which holds its spec.
    number      BIGINT NOT NULL,
    paused      BOOLEAN NOT NULL DEFAULT FALSE,
    -- The UID of kube-system in the Kubernetes cluster that its agent first called from.
    site        TEXT NOT NULL DEFAULT '',
    seen_at     BIGINT,
    archived_at BIGINT
);
CREATE UNIQUE INDEX clusters_by_name ON clusters (name, workspace) WHERE archived_at IS NULL;

CREATE TABLE releases (
    cluster_id       TEXT NOT NULL REFERENCES clusters (id),
    number           BIGINT NOT NULL,
    epoch            BIGINT NOT NULL,
    plan             TEXT NOT NULL,
    revision         TEXT NOT NULL REFERENCES blobs (digest),
    template         TEXT NOT NULL,
    template_version BIGINT NOT NULL,
    sealed_spec      BYTEA NOT NULL,
    sealed_grants    BYTEA NOT NULL,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (cluster_id, number)
);

-- Only the latest report of each cluster is kept.
CREATE TABLE reports (
    cluster_id       TEXT PRIMARY KEY REFERENCES clusters (id),
    applied_revision TEXT NOT NULL,
    sealed_report    BYTEA NOT NULL,
    sealed_objects   BYTEA NOT NULL
);

CREATE TABLE plans (
    id             TEXT PRIMARY KEY,
    workspace      TEXT NOT NULL DEFAULT 'default',
    state          TEXT NOT NULL,
    author         TEXT NOT NULL,
    approver       TEXT NOT NULL DEFAULT '',
    sealed_summary BYTEA NOT NULL,
    -- The templates and catalogs that it brings. Cleared when the plan ends.
    sealed_content BYTEA,
    created_at     BIGINT NOT NULL,
    expires_at     BIGINT NOT NULL
);
CREATE INDEX plans_by_state ON plans (state, expires_at);

-- A plan holds the new specs: a cluster's own changes only when its part is released.
CREATE TABLE plan_parts (
    plan           TEXT NOT NULL REFERENCES plans (id),
    workspace      TEXT NOT NULL DEFAULT 'default',
    cluster        TEXT NOT NULL,
    state          TEXT NOT NULL CHECK (state IN ('proposed', 'open', 'released', 'dropped')),
    reason         TEXT NOT NULL DEFAULT '',
    sealed_content BYTEA,
    PRIMARY KEY (plan, cluster)
);
CREATE UNIQUE INDEX one_open_plan_for_a_cluster ON plan_parts (cluster, workspace) WHERE state = 'open';

-- Records and unique values: held by a released spec, reserved by an open part, or both.
CREATE TABLE claims (
    workspace TEXT NOT NULL DEFAULT 'default',
    kind      TEXT NOT NULL,
    scope     TEXT NOT NULL,
    name      TEXT NOT NULL,
    cluster   TEXT NOT NULL,
    forgotten BOOLEAN NOT NULL DEFAULT FALSE,
    exclusive BOOLEAN NOT NULL,
    held      BOOLEAN NOT NULL,
    reserved  BOOLEAN NOT NULL,
    PRIMARY KEY (cluster, forgotten, kind, scope, name, workspace)
);
CREATE UNIQUE INDEX nothing_is_given_out_twice ON claims (kind, scope, name, workspace) WHERE exclusive;

CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    cluster_id TEXT REFERENCES clusters (id),
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);
CREATE INDEX tokens_by_cluster ON tokens (cluster_id);
