-- +goose Up

-- role may now be 'link', for the code of a sign-in link. That, and the session that it begins, have the hash of the token that made the link.
ALTER TABLE tokens ADD COLUMN parent TEXT NOT NULL DEFAULT '';
