-- +goose Up

-- Whether the cluster got releases that a restore has lost: 'no', 'yes', or 'unknown' until its agent calls.
ALTER TABLE clusters ADD COLUMN lost_releases TEXT NOT NULL DEFAULT 'no';
UPDATE clusters SET lost_releases = 'unknown' WHERE held;
