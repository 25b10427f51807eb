package library

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// A digest stands for a file only for callers who can read every file of the workspace's templates anyway.
// Others could use it to test a guess at a file that holds a secret.

// maxReferencedBytes bounds the files that one request refers to, as its size would if it had them.
const maxReferencedBytes = 256 << 20

// StoredFiles returns those of some files that the caller may send as references.
func (s *Service) StoredFiles(ctx context.Context, asked v1.FileDigests) (*v1.FileDigests, error) {
	return db.Query(ctx, s.DB, auth.Plan, func(tx *db.Tx) (*v1.FileDigests, error) {
		if !masking.ViewOf(tx).ReadsBodies() || len(asked.SHA256) == 0 {
			return &v1.FileDigests{SHA256: []string{}}, nil
		}
		stored, err := librarydb.StoredFiles(tx, asked.SHA256)
		return &v1.FileDigests{SHA256: stored}, err
	})
}

// ResolveFiles puts the file in place of each reference in some documents, which are then as if it had been sent.
func ResolveFiles(ctx context.Context, database *db.DB, documents []*v1.Node) error {
	var references []*v1.Node
	for _, doc := range documents {
		for _, file := range v1.TemplateFiles(doc) {
			if v1.ReferencedFile(file) != "" {
				references = append(references, file)
			}
		}
	}
	if references == nil {
		return nil
	}
	return database.Read(ctx, auth.Read, func(tx *db.Tx) error { return resolveFiles(tx, references) })
}

func resolveFiles(tx *db.Tx, references []*v1.Node) error {
	if !masking.ViewOf(tx).ReadsBodies() {
		return refusal.Forbidden("%s may not name a file by its digest; that requires the role author or reveal, so send the file itself", tx.Caller.Name)
	}
	texts, size := map[string]string{}, 0
	resolved := make([]string, len(references))
	for i, reference := range references {
		digest := v1.ReferencedFile(reference)
		if texts[digest] == "" {
			text, err := librarydb.File(tx, digest)
			if err != nil {
				return err
			}
			texts[digest] = text
		}
		resolved[i] = texts[digest]
		if resolved[i] == "" {
			return refusal.Conflict("no template in this workspace has a file with the SHA-256 %s; send the change again, with that file", problem.Quote(digest))
		}
		size += len(resolved[i])
		if size > maxReferencedBytes {
			return refusal.Invalid("the files that the request refers to exceed the limit of %d MiB", maxReferencedBytes>>20)
		}
	}
	for i, reference := range references {
		reference.Kind, reference.Text, reference.Items = v1.StringNode, resolved[i], nil
	}
	return nil
}
