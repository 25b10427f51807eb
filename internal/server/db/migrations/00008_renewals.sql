-- +goose Up

-- renew_at is when a cluster's first certificate is due: NULL if it has none, and 0 until that is worked out.
-- renew_after is when the server may next try.
ALTER TABLE clusters ADD COLUMN renew_at BIGINT DEFAULT 0;
ALTER TABLE clusters ADD COLUMN renew_after BIGINT NOT NULL DEFAULT 0;
CREATE INDEX clusters_to_renew ON clusters (renew_at) WHERE renew_at IS NOT NULL AND archived_at IS NULL;
