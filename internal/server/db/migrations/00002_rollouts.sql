-- +goose Up

-- A withdrawn version serves the clusters that run it, and takes no others.
ALTER TABLE templates ADD COLUMN withdrawn_at BIGINT;
ALTER TABLE records ADD COLUMN archived_at BIGINT;
-- A claim that has left the cluster's spec is held until the cluster has let go of it.
ALTER TABLE claims ADD COLUMN leaving BOOLEAN NOT NULL DEFAULT FALSE;
-- Why a plan was made and how it is to spread.
ALTER TABLE plans ADD COLUMN sealed_intent BYTEA;

-- What the agent has said of the newest release, in the clear, so that a rollout can judge thousands at a glance.
ALTER TABLE clusters ADD COLUMN ready BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE clusters ADD COLUMN taken_at BIGINT;
ALTER TABLE clusters ADD COLUMN since BIGINT;
ALTER TABLE clusters ADD COLUMN failing_since BIGINT;
ALTER TABLE clusters ADD COLUMN paused_within BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE policies (
    workspace       TEXT NOT NULL DEFAULT 'default',
    name            TEXT NOT NULL,
    sealed_document BYTEA NOT NULL,
    PRIMARY KEY (name, workspace)
);

CREATE TABLE rollouts (
    plan            TEXT PRIMARY KEY REFERENCES plans (id),
    workspace       TEXT NOT NULL DEFAULT 'default',
    -- Orders rollouts that start within a millisecond.
    number          BIGINT NOT NULL,
    sealed_terms    BYTEA NOT NULL,
    sealed_progress BYTEA NOT NULL,
    started_at      BIGINT NOT NULL,
    ended_at        BIGINT,
    -- When its next step is due. Jobs only act on this, so a lost or repeated job does no harm.
    due_at          BIGINT,
    -- A large rollout rests after a step. timer_at is the last time that a job was scheduled for.
    rested_at       BIGINT NOT NULL DEFAULT 0,
    timer_at        BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX rollouts_by_number ON rollouts (number);
CREATE INDEX rollouts_by_due ON rollouts (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE members (
    plan          TEXT NOT NULL REFERENCES rollouts (plan),
    cluster_id    TEXT NOT NULL REFERENCES clusters (id),
    wave          BIGINT NOT NULL,
    stage         TEXT NOT NULL,
    sealed_reason BYTEA,
    -- What the plan gives the cluster.
    revision      TEXT NOT NULL,
    released_at   BIGINT,
    -- The way back. It is null for a cluster that this rollout has not released.
    sealed_before BYTEA,
    PRIMARY KEY (plan, cluster_id)
);
CREATE INDEX members_by_cluster ON members (cluster_id);

-- The documents that a source manages, with their settings as it last applied them.
CREATE TABLE marks (
    workspace       TEXT NOT NULL DEFAULT 'default',
    kind            TEXT NOT NULL,
    name            TEXT NOT NULL,
    source          TEXT NOT NULL,
    sealed_settings BYTEA NOT NULL,
    PRIMARY KEY (kind, name, workspace)
);

-- Revisions that agents are asked to try. A row lasts as long as the request that waits for it.
CREATE TABLE dry_runs (
    id            TEXT NOT NULL,
    cluster_id    TEXT NOT NULL REFERENCES clusters (id),
    revision      TEXT NOT NULL,
    expires_at    BIGINT NOT NULL,
    sealed_result BYTEA,
    PRIMARY KEY (cluster_id, id)
);
CREATE INDEX dry_runs_by_id ON dry_runs (id);
