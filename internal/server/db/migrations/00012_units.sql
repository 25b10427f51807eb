-- +goose Up

-- A unit is what is released to a cluster as one piece, with its own history, health and open plan.
-- The unit of the cluster's own template has the cluster's ID and name. An add-on's has both with /ADDON after them.
-- One that only waits for its first release has the number 0, and one that the cluster does not get has no template.
CREATE TABLE units (
    id               TEXT PRIMARY KEY,
    cluster_id       TEXT NOT NULL REFERENCES clusters (id),
    addon            TEXT NOT NULL DEFAULT '',
    name             TEXT NOT NULL,
    -- Its newest release.
    epoch            BIGINT NOT NULL,
    number           BIGINT NOT NULL,
    plan             TEXT NOT NULL,
    revision         TEXT NOT NULL,
    template         TEXT NOT NULL,
    template_version BIGINT NOT NULL,
    released_at      BIGINT NOT NULL,
    has_grants       BOOLEAN NOT NULL,
    profile          TEXT NOT NULL DEFAULT '',
    flux_version     TEXT NOT NULL DEFAULT '',
    -- The cluster has settings of its own for the add-on.
    has_settings     BOOLEAN NOT NULL DEFAULT FALSE,
    -- What the agent has reported of that release.
    sync             TEXT NOT NULL DEFAULT 'Pending',
    health           TEXT NOT NULL DEFAULT 'Unknown',
    ready            BOOLEAN NOT NULL DEFAULT FALSE,
    taken_at         BIGINT,
    since            BIGINT,
    failing_since    BIGINT,
    -- The number of the release that the agent enforces, which is higher if the server has lost data.
    enforces         BIGINT NOT NULL DEFAULT 0,
    -- The rollout in waves in which it has failed, until it is ready again.
    failed_in        TEXT NOT NULL DEFAULT '',
    -- When its first certificate is due: NULL if it has none, and 0 until that is known. And when the server may next try.
    renew_at         BIGINT,
    renew_after      BIGINT NOT NULL DEFAULT 0,
    UNIQUE (cluster_id, addon)
);
INSERT INTO units (id, cluster_id, name, epoch, number, plan, revision, template, template_version, released_at, has_grants,
    sync, health, ready, taken_at, since, failing_since, failed_in, renew_at, renew_after)
SELECT c.id, c.id, c.name, r.epoch, r.number, r.plan, r.revision, r.template, r.template_version, r.created_at, TRUE,
    c.sync, c.health, c.ready, c.taken_at, c.since, c.failing_since, c.failed_in, c.renew_at, c.renew_after
FROM clusters c JOIN releases r ON r.cluster_id = c.id AND r.number = c.number;
CREATE INDEX units_by_name ON units (name);
CREATE INDEX units_by_addon ON units (addon) WHERE addon <> '';
CREATE INDEX units_by_template ON units (template, template_version);
CREATE INDEX units_by_profile ON units (profile);
CREATE INDEX units_by_flux ON units (flux_version) WHERE flux_version <> '';
CREATE INDEX units_to_renew ON units (renew_at) WHERE renew_at IS NOT NULL;
CREATE INDEX units_that_failed ON units (failed_in) WHERE failed_in <> '';

-- A cluster has a row from its agent's first call on.
CREATE TABLE heartbeats (
    cluster_id TEXT PRIMARY KEY REFERENCES clusters (id),
    seen_at    BIGINT NOT NULL
);
INSERT INTO heartbeats SELECT id, seen_at FROM clusters WHERE seen_at IS NOT NULL;

DROP INDEX clusters_to_renew;
DROP INDEX clusters_harmed;
ALTER TABLE clusters DROP COLUMN number;
ALTER TABLE clusters DROP COLUMN seen_at;
ALTER TABLE clusters DROP COLUMN ready;
ALTER TABLE clusters DROP COLUMN taken_at;
ALTER TABLE clusters DROP COLUMN since;
ALTER TABLE clusters DROP COLUMN failing_since;
ALTER TABLE clusters DROP COLUMN sync;
ALTER TABLE clusters DROP COLUMN health;
ALTER TABLE clusters DROP COLUMN renew_at;
ALTER TABLE clusters DROP COLUMN renew_after;
ALTER TABLE clusters DROP COLUMN failed_in;
ALTER TABLE clusters DROP COLUMN indexed;

-- It changes whenever one of the cluster's add-ons or moves does, and is empty if it has never had any.
ALTER TABLE clusters ADD COLUMN addons_version TEXT NOT NULL DEFAULT '';
-- When its labels or its settings for an add-on last changed, which a plan of an add-on may have missed.
ALTER TABLE clusters ADD COLUMN addons_input_at BIGINT NOT NULL DEFAULT 0;
-- It counts the reasons to check that the cluster has what has been released for its labels.
ALTER TABLE clusters ADD COLUMN addons_due BIGINT NOT NULL DEFAULT 0;
CREATE INDEX clusters_to_catch_up ON clusters (workspace) WHERE addons_due > 0;

-- The objects that go from one unit of a cluster to another. unfinished tells that some are not yet with their new owner alone.
CREATE TABLE moves (
    cluster_id   TEXT PRIMARY KEY REFERENCES clusters (id),
    unfinished   BOOLEAN NOT NULL,
    sealed_moves BYTEA NOT NULL
);

-- An add-on's document before and after a plan. done tells that the change has reached all that the plan had,
-- and retired that this and all earlier ones no longer matter to what a cluster gets.
CREATE TABLE addon_changes (
    plan          TEXT NOT NULL REFERENCES plans (id),
    addon         TEXT NOT NULL,
    workspace     TEXT NOT NULL,
    number        BIGINT NOT NULL,
    planned_at    BIGINT NOT NULL,
    whole         BOOLEAN NOT NULL,
    emergency     BOOLEAN NOT NULL,
    done          BOOLEAN NOT NULL,
    retired       BOOLEAN NOT NULL DEFAULT FALSE,
    sealed_change BYTEA NOT NULL,
    PRIMARY KEY (plan, addon)
);
CREATE INDEX open_addon_changes ON addon_changes (workspace, addon) WHERE NOT retired;

-- A row lasts only as long as the request that waits for it.
ALTER TABLE dry_runs ADD COLUMN addon TEXT NOT NULL DEFAULT '';

-- A role may be for one add-on, and limited to some namespaces, between commas. So is a version that its holder publishes.
CREATE TABLE addon_bindings (
    workspace  TEXT NOT NULL,
    kind       TEXT NOT NULL CHECK (kind IN ('user', 'group')),
    subject    TEXT NOT NULL,
    role       TEXT NOT NULL,
    addon      TEXT NOT NULL DEFAULT '',
    namespaces TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (kind, subject, workspace, role, addon)
);
INSERT INTO addon_bindings (workspace, kind, subject, role) SELECT workspace, kind, subject, role FROM bindings;
DROP TABLE bindings;
ALTER TABLE addon_bindings RENAME TO bindings;
ALTER TABLE tokens ADD COLUMN addon TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN namespaces TEXT NOT NULL DEFAULT '';
ALTER TABLE templates ADD COLUMN namespaces TEXT NOT NULL DEFAULT '';

-- sealed_grants is NULL if there are none. object_keys has a short keyed digest of each object of an add-on, to tell which it cannot have.
CREATE TABLE unit_releases (
    unit_id          TEXT NOT NULL REFERENCES units (id),
    number           BIGINT NOT NULL,
    epoch            BIGINT NOT NULL,
    plan             TEXT NOT NULL,
    revision         TEXT NOT NULL REFERENCES blobs (digest),
    template         TEXT NOT NULL,
    template_version BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    sealed_grants    BYTEA,
    sealed_spec      BYTEA NOT NULL,
    object_keys      TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (unit_id, number)
);
INSERT INTO unit_releases
SELECT cluster_id, number, epoch, plan, revision, template, template_version, created_at, sealed_grants, sealed_spec, '' FROM releases;
DROP TABLE releases;
ALTER TABLE unit_releases RENAME TO releases;
CREATE INDEX releases_by_revision ON releases (revision);
CREATE INDEX releases_by_plan ON releases (plan);

-- digest tells a report that says nothing new.
CREATE TABLE unit_reports (
    unit_id          TEXT PRIMARY KEY REFERENCES units (id),
    applied_revision TEXT NOT NULL,
    digest           TEXT NOT NULL,
    sealed_report    BYTEA NOT NULL,
    sealed_objects   BYTEA NOT NULL
);
INSERT INTO unit_reports SELECT cluster_id, applied_revision, '', sealed_report, sealed_objects FROM reports;
DROP TABLE reports;
ALTER TABLE unit_reports RENAME TO reports;

-- A part has its spec and its audit entry sealed as a release stores them, so that releasing only copies them.
CREATE TABLE unit_parts (
    plan           TEXT NOT NULL REFERENCES plans (id),
    workspace      TEXT NOT NULL,
    unit           TEXT NOT NULL,
    unit_id        TEXT NOT NULL DEFAULT '',
    state          TEXT NOT NULL CHECK (state IN ('proposed', 'open', 'released', 'dropped')),
    reason         TEXT NOT NULL DEFAULT '',
    flux_version   TEXT NOT NULL DEFAULT '',
    changed_fields TEXT NOT NULL DEFAULT '',
    sealed_content BYTEA,
    sealed_changes BYTEA,
    sealed_spec    BYTEA,
    PRIMARY KEY (plan, unit)
);
INSERT INTO unit_parts (plan, workspace, unit, state, reason, sealed_content)
SELECT plan, workspace, cluster, state, reason, sealed_content FROM plan_parts;
DROP TABLE plan_parts;
ALTER TABLE unit_parts RENAME TO plan_parts;
CREATE UNIQUE INDEX one_open_plan_for_a_unit ON plan_parts (unit, workspace) WHERE state = 'open';
-- These two hold the same rows. Their conditions are spelled differently, so that a query can use only the one that it names.
CREATE INDEX live_parts_by_unit ON plan_parts (unit, workspace) WHERE state IN ('proposed', 'open');
CREATE INDEX live_parts_by_plan ON plan_parts (plan, unit) WHERE state || '' IN ('proposed', 'open');

-- What is left to do, chunk by chunk, of starting, approving or ending a plan.
CREATE TABLE plan_work (
    plan       TEXT PRIMARY KEY REFERENCES plans (id),
    workspace  TEXT NOT NULL,
    phase      TEXT NOT NULL,
    done_up_to TEXT NOT NULL,
    -- It changes whenever the plan's state or content does.
    version    TEXT NOT NULL,
    -- The older plans that it takes clusters from, between spaces.
    replaces   TEXT NOT NULL,
    actor      TEXT NOT NULL,
    address    TEXT NOT NULL,
    touched_at BIGINT NOT NULL
);

-- condition is what the last judgement has found, and due_at when the member is to be judged again.
CREATE TABLE unit_members (
    plan           TEXT NOT NULL REFERENCES rollouts (plan),
    unit_id        TEXT NOT NULL REFERENCES units (id),
    name           TEXT NOT NULL,
    wave           BIGINT NOT NULL,
    stage          TEXT NOT NULL,
    condition      TEXT NOT NULL DEFAULT '',
    due_at         BIGINT,
    revision       TEXT NOT NULL,
    released_at    BIGINT,
    ready          BOOLEAN NOT NULL DEFAULT FALSE,
    since          BIGINT,
    failing_since  BIGINT,
    sealed_reason  BYTEA,
    sealed_before  BYTEA,
    sealed_excused BYTEA,
    PRIMARY KEY (plan, unit_id)
);
INSERT INTO unit_members
SELECT m.plan, m.cluster_id, c.name, m.wave, m.stage, '', CASE WHEN r.ended_at IS NULL THEN 1 END, m.revision, m.released_at,
    m.ready, m.since, m.failing_since, m.sealed_reason, m.sealed_before, m.sealed_excused
FROM members m JOIN clusters c ON c.id = m.cluster_id JOIN rollouts r ON r.plan = m.plan;
DROP TABLE members;
ALTER TABLE unit_members RENAME TO members;
CREATE INDEX members_by_unit ON members (unit_id);
CREATE INDEX members_by_group ON members (plan, wave, stage, condition, name);
CREATE INDEX members_to_judge ON members (plan, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE member_counts (
    plan      TEXT NOT NULL REFERENCES rollouts (plan),
    wave      BIGINT NOT NULL,
    stage     TEXT NOT NULL,
    condition TEXT NOT NULL,
    members   BIGINT NOT NULL,
    PRIMARY KEY (plan, wave, stage, condition)
);
INSERT INTO member_counts SELECT plan, wave, stage, condition, COUNT(*) FROM members GROUP BY plan, wave, stage, condition;

ALTER TABLE rollouts DROP COLUMN rested_at;
ALTER TABLE rollouts ADD COLUMN completed BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX incomplete_rollouts ON rollouts (workspace) WHERE NOT completed;

-- The records that a plan has changed, for its undo.
CREATE TABLE rollout_edits (
    plan         TEXT PRIMARY KEY REFERENCES rollouts (plan),
    sealed_edits BYTEA NOT NULL
);

-- A claim is borrowed if another unit of the same cluster had it first, as while an object moves.
CREATE TABLE unit_claims (
    workspace TEXT NOT NULL,
    kind      TEXT NOT NULL,
    scope     TEXT NOT NULL,
    name      TEXT NOT NULL,
    unit      TEXT NOT NULL,
    borrowed  BOOLEAN NOT NULL DEFAULT FALSE,
    forgotten BOOLEAN NOT NULL DEFAULT FALSE,
    exclusive BOOLEAN NOT NULL,
    held      BOOLEAN NOT NULL,
    reserved  BOOLEAN NOT NULL,
    leaving   BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (unit, workspace, forgotten, kind, scope, name)
);
INSERT INTO unit_claims SELECT workspace, kind, scope, name, cluster, FALSE, forgotten, exclusive, held, reserved, leaving FROM claims;
DROP TABLE claims;
ALTER TABLE unit_claims RENAME TO claims;
CREATE UNIQUE INDEX nothing_is_given_out_twice ON claims (name, scope, kind, workspace) WHERE exclusive AND NOT borrowed;
CREATE INDEX exclusive_claims ON claims (name, scope, kind, workspace) WHERE exclusive;
CREATE INDEX shared_claims ON claims (name, scope, kind, workspace) WHERE NOT exclusive;
CREATE INDEX leaving_claims ON claims (workspace, unit) WHERE leaving;

-- A version's outline is its form, its migrations and its API. A plan reads every outline, and only the bodies that it renders.
CREATE TABLE template_bodies (
    workspace       TEXT NOT NULL,
    name            TEXT NOT NULL,
    version         BIGINT NOT NULL,
    sealed_document BYTEA NOT NULL,
    PRIMARY KEY (name, version, workspace)
);
INSERT INTO template_bodies SELECT workspace, name, version, sealed_document FROM templates;
ALTER TABLE templates DROP COLUMN sealed_document;
ALTER TABLE templates ADD COLUMN sealed_outline BYTEA;

-- The keyed digest of each unique value that a record has or has had. An edit finds its rivals here.
CREATE TABLE record_values (
    catalog_id TEXT NOT NULL REFERENCES catalogs (id),
    digest     TEXT NOT NULL,
    record     TEXT NOT NULL,
    PRIMARY KEY (catalog_id, digest, record)
);
CREATE INDEX records_in_order ON records (catalog_id, position);
CREATE INDEX marks_by_source ON marks (workspace, source);

-- An entry is sealed before it has an ID, under this name.
ALTER TABLE audit ADD COLUMN seal_name TEXT NOT NULL DEFAULT '';
UPDATE audit SET seal_name = CAST(id AS TEXT);

-- What SQL cannot convert, as it is sealed. The server does that before it serves.
CREATE TABLE conversions (
    kind      TEXT NOT NULL,
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    PRIMARY KEY (kind, workspace, name)
);
INSERT INTO conversions SELECT DISTINCT 'template', workspace, name FROM templates;
INSERT INTO conversions SELECT 'catalog', workspace, id FROM catalogs;
INSERT INTO conversions SELECT 'cluster', workspace, id FROM clusters WHERE archived_at IS NULL;
INSERT INTO conversions SELECT 'plan', workspace, id FROM plans WHERE state IN ('Proposed', 'WaitingForApproval', 'RollingOut');
INSERT INTO conversions SELECT 'rollout', workspace, plan FROM rollouts;
