-- +goose Up

-- The large files of each version that is not deleted, so that a client need not send them again.
CREATE TABLE template_files (
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    version   BIGINT NOT NULL,
    digest    TEXT NOT NULL REFERENCES blobs (digest),
    PRIMARY KEY (digest, workspace, name, version)
);
CREATE INDEX template_files_by_version ON template_files (name, version, workspace);

INSERT INTO conversions SELECT DISTINCT 'files', workspace, name FROM templates;
