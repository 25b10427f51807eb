-- +goose Up

-- The base manifests of Flux, which instances are expanded from.
CREATE TABLE flux_releases (
    workspace    TEXT NOT NULL,
    version      TEXT NOT NULL,
    digest       TEXT NOT NULL,
    sealed_files BYTEA NOT NULL,
    author       TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    PRIMARY KEY (version, workspace)
);
