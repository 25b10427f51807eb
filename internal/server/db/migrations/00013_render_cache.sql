-- +goose Up

-- What rendering has found out, under the digest of all that it follows from. Any row may be deleted at any time.
CREATE TABLE render_cache (
    digest       TEXT NOT NULL,
    workspace    TEXT NOT NULL,
    sealed_entry BYTEA NOT NULL,
    stored_at    BIGINT NOT NULL,
    PRIMARY KEY (digest, workspace)
);
