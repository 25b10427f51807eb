-- +goose Up

-- The last runs of each cluster's chart tests. One that has not ended by expires_at has lost its agent.
-- sealed_tests is what the agent is to run, until it has claimed that.
CREATE TABLE chart_tests (
    cluster_id   TEXT NOT NULL REFERENCES clusters (id),
    id           TEXT NOT NULL,
    state        TEXT NOT NULL,
    expires_at   BIGINT NOT NULL,
    sealed_run   BYTEA NOT NULL,
    sealed_tests BYTEA,
    PRIMARY KEY (cluster_id, id)
);
