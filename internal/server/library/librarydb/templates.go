// Package librarydb stores what clusters are made from: templates, catalogs, profiles, policies, Secrets and releases of Flux.
package librarydb

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Version is a published version of a template. Its content never changes.
type Version struct {
	Ref         v1.TemplateRef
	Author      string
	PublishedAt time.Time
	// An archived version is deleted, and only its number is kept from meaning anything else.
	Archived, Withdrawn bool
	// ConfinedTo are the only namespaces whose objects it may hold, unless there are none.
	ConfinedTo []string
	outline    db.Sealed
}

// Versions are by name and number.
type Versions []Version

// ListVersions returns those of some templates, or with no name of all. The archived ones are among them.
func ListVersions(tx *db.Tx, names ...string) (Versions, error) {
	var where db.Where
	if names != nil {
		where.Add(`name IN (@list)`, names)
	}
	var rows []struct {
		Name, Author, Namespaces string
		Version                  int
		Created                  db.Time
		Archived, Withdrawn      bool
		Outline                  db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT name, version, author, created_at AS created, archived_at IS NOT NULL AS archived, withdrawn_at IS NOT NULL AS withdrawn,
			namespaces, sealed_outline AS outline
		FROM templates WHERE workspace = @workspace AND `+where.String()+` ORDER BY name, version`, where.Args...)
	versions := make(Versions, len(rows))
	for i, row := range rows {
		versions[i] = Version{
			Ref:    v1.TemplateRef{Name: row.Name, Version: row.Version},
			Author: row.Author, PublishedAt: row.Created.Time, Archived: row.Archived, Withdrawn: row.Withdrawn, outline: row.Outline,
		}
		if row.Namespaces != "" {
			versions[i].ConfinedTo = strings.Split(row.Namespaces, ",")
		}
	}
	return versions, db.Wrap(err, "list the templates")
}

// Find returns one version, which may be archived; or nil.
func (all Versions) Find(ref v1.TemplateRef) *Version {
	if i := slices.IndexFunc(all, func(v Version) bool { return v.Ref == ref }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Has reports whether a version is published and not deleted.
func (all Versions) Has(ref v1.TemplateRef) bool {
	v := all.Find(ref)
	return v != nil && !v.Archived
}

// NoVersion refuses a request for a version that does not exist.
func NoVersion(ref v1.TemplateRef) error {
	return refusal.NotFound("no version %d of template %q; see slipway get templates", ref.Version, ref.Name)
}

// Template returns the whole of a version.
func Template(tx *db.Tx, ref v1.TemplateRef) (*v1.TemplateDocument, error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_document FROM template_bodies WHERE workspace = @workspace AND name = ? AND version = ?`, ref.Name, ref.Version)
	if err != nil {
		return nil, fmt.Errorf("read template %s: %w", ref, err)
	}
	return openTemplate(tx, "template "+ref.String(), sealed)
}

func openTemplate(tx *db.Tx, place string, sealed db.Sealed) (*v1.TemplateDocument, error) {
	var located v1.LocatedNode
	if err := tx.Unseal(place, sealed, &located); err != nil {
		return nil, err
	}
	return document.StoredTemplate(located), nil
}

// NewVersion is one that is ready to be stored.
type NewVersion struct {
	Template          *v1.TemplateDocument
	outline, document db.Sealed
	files             db.Blobs
}

// SealVersion does the slow part of publishing.
func SealVersion(codec *db.Codec, workspace string, doc *v1.TemplateDocument) NewVersion {
	return NewVersion{
		Template: doc,
		outline:  sealOutline(codec, doc),
		document: codec.Seal("template "+doc.Ref().String(), v1.Locate(doc.Node)),
		files:    sealFiles(codec, workspace, doc),
	}
}

// Publish stores a version, or brings an archived one back as it was.
func Publish(tx *db.Tx, v NewVersion, author string, confinedTo []string) error {
	ref := v.Template.Ref()
	err := tx.Exec(`
		INSERT INTO templates (name, version, author, namespaces, sealed_outline, created_at, workspace) VALUES (?, ?, ?, ?, ?, @now, @workspace)
		ON CONFLICT (name, version, workspace) DO UPDATE SET archived_at = NULL`, ref.Name, ref.Version, author, strings.Join(confinedTo, ","), v.outline)
	if err != nil {
		return fmt.Errorf("publish template %s: %w", ref, err)
	}
	err = tx.Exec(`INSERT INTO template_bodies (name, version, sealed_document, workspace) VALUES (?, ?, ?, @workspace) ON CONFLICT DO NOTHING`,
		ref.Name, ref.Version, v.document)
	if err != nil {
		return fmt.Errorf("publish template %s: %w", ref, err)
	}
	return saveFiles(tx, ref, v.files)
}

const oneVersion = ` WHERE workspace = @workspace AND name = ? AND version = ?`

// SetWithdrawn withdraws a version or restores it.
func SetWithdrawn(tx *db.Tx, ref v1.TemplateRef, withdrawn bool) error {
	var since db.Time
	if withdrawn {
		since = db.At(tx.Now)
	}
	return db.Wrap(tx.Exec(`UPDATE templates SET withdrawn_at = ?`+oneVersion, since, ref.Name, ref.Version), "withdraw or restore template %s", ref)
}

// ArchiveVersion takes a version out of use.
func ArchiveVersion(tx *db.Tx, ref v1.TemplateRef) error {
	err := tx.Exec(`UPDATE templates SET archived_at = @now, withdrawn_at = NULL`+oneVersion, ref.Name, ref.Version)
	if err != nil {
		return fmt.Errorf("delete template %s: %w", ref, err)
	}
	err = tx.Exec(`DELETE FROM template_files`+oneVersion, ref.Name, ref.Version)
	return db.Wrap(err, "delete the files of template %s", ref)
}
