package librarydb

import (
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// The large files of a version are also blobs, which are read without decoding a document. The versions of one
// workspace share them. Two workspaces never do, so neither can wait for the other's lock on one.

// fileBlob names the blob of a file by its SHA-256. The key keeps whoever reads the database from testing for a file.
func fileBlob(codec *db.Codec, workspace, sha256 string) string {
	return codec.Key().Digest([]byte("file " + workspace + " " + sha256))
}

func sealFiles(codec *db.Codec, workspace string, doc *v1.TemplateDocument) db.Blobs {
	sealed := db.Blobs{}
	for _, file := range v1.LargeTemplateFiles(doc.Node) {
		digest := fileBlob(codec, workspace, v1.FileDigest(file.Text))
		sealed[digest] = codec.SealBlob(digest, []byte(file.Text))
	}
	return sealed
}

func saveFiles(tx *db.Tx, ref v1.TemplateRef, sealed db.Blobs) error {
	if err := tx.SaveBlobs(sealed); err != nil {
		return err
	}
	var rows [][]any
	for digest := range sealed {
		rows = append(rows, []any{ref.Name, ref.Version, digest})
	}
	err := tx.ExecEach(`INSERT INTO template_files (name, version, digest, workspace) VALUES (?, ?, ?, @workspace) ON CONFLICT DO NOTHING`, rows)
	return db.Wrap(err, "store the files of template %s", ref)
}

// SaveFiles stores the large files of a version that has been published without them.
func SaveFiles(tx *db.Tx, ref v1.TemplateRef) error {
	doc, err := Template(tx, ref)
	if err != nil {
		return err
	}
	return saveFiles(tx, ref, sealFiles(tx.Codec, tx.Workspace, doc))
}

// StoredFiles returns those of some SHA-256 digests whose files a version in the workspace has.
func StoredFiles(tx *db.Tx, digests []string) ([]string, error) {
	byBlob := make(map[string]string, len(digests))
	for _, digest := range digests {
		byBlob[fileBlob(tx.Codec, tx.Workspace, digest)] = digest
	}
	var found []string
	err := tx.Select(&found, `SELECT DISTINCT digest FROM template_files WHERE workspace = @workspace AND digest IN (@list)`,
		slices.Collect(maps.Keys(byBlob)))
	if err != nil {
		return nil, fmt.Errorf("look for files: %w", err)
	}
	stored := make([]string, len(found))
	for i, blob := range found {
		stored[i] = byBlob[blob]
	}
	slices.Sort(stored)
	return stored, nil
}

// File returns the text that has a SHA-256, or "" if no version in the workspace has it.
func File(tx *db.Tx, digest string) (string, error) {
	stored, err := StoredFiles(tx, []string{digest})
	if err != nil || len(stored) == 0 {
		return "", err
	}
	blob := fileBlob(tx.Codec, tx.Workspace, digest)
	blobs, err := tx.Blobs([]string{blob})
	return string(blobs[blob]), err
}

// FileBlobs returns the blobs that the versions of all workspaces need.
func FileBlobs(tx *db.Tx) ([]string, error) {
	var digests []string
	err := tx.Select(&digests, `SELECT DISTINCT digest FROM template_files`)
	return digests, db.Wrap(err, "list the files of templates")
}
