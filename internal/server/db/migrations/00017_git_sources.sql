-- +goose Up

-- How far each Git source has come. Its document is in documents. Only the holder of its lease syncs it.
-- sealed_files has the file of each document that it has read.
CREATE TABLE git_sources (
    name         TEXT NOT NULL,
    workspace    TEXT NOT NULL,
    holder       TEXT NOT NULL,
    leased_until BIGINT NOT NULL,
    sealed_state BYTEA,
    sealed_files BYTEA,
    PRIMARY KEY (name, workspace)
);

-- A source's pull requests. One that is closed is kept for a while, since its merge may not have been planned yet.
CREATE TABLE pull_requests (
    source      TEXT NOT NULL,
    number      BIGINT NOT NULL,
    workspace   TEXT NOT NULL,
    closed_at   BIGINT,
    sealed_pull BYTEA NOT NULL,
    sealed_plan BYTEA,
    PRIMARY KEY (source, number, workspace)
);
