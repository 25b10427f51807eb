package store

import (
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// Template is a published version.
type Template struct {
	*v1.TemplateDocument
	Author      string
	PublishedAt time.Time
	// An archived version is deleted, and only its number is kept from meaning anything else.
	Archived, Withdrawn bool
	// Clusters counts the clusters that run it.
	Clusters int
}

// Templates returns every version, the archived ones too, by name and number.
func (t *Tx) Templates() ([]Template, error) {
	var rows []struct {
		v1.TemplateRef
		Document            []byte `db:"sealed_document"`
		Author              string
		CreatedAt           moment `db:"created_at"`
		Archived, Withdrawn bool
		Clusters            int
	}
	err := t.list(&rows, `
		SELECT t.name, t.version, sealed_document, author, t.created_at, t.archived_at IS NOT NULL AS archived,
			t.withdrawn_at IS NOT NULL AS withdrawn, COALESCE(used.clusters, 0) AS clusters
		FROM templates t LEFT JOIN (
			SELECT template, template_version, COUNT(*) AS clusters
			FROM clusters c JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
			WHERE c.workspace = @workspace AND c.archived_at IS NULL GROUP BY template, template_version
		) used ON used.template = t.name AND used.template_version = t.version
		WHERE t.workspace = @workspace ORDER BY t.name, t.version`)
	templates := make([]Template, len(rows))
	for i, row := range rows {
		var located v1.LocatedNode
		err = errors.Join(err, t.unseal("template "+row.String(), row.Document, &located))
		templates[i] = Template{document.StoredTemplate(located), row.Author, row.CreatedAt.Time, row.Archived, row.Withdrawn, row.Clusters}
	}
	return templates, err
}

// Publish stores a version, or brings an archived one back as it was.
func (t *Tx) Publish(doc *v1.TemplateDocument, author string) error {
	ref := doc.Ref()
	return t.exec(`
		INSERT INTO templates (name, version, sealed_document, author, created_at, workspace) VALUES (?, ?, ?, ?, ?, @workspace)
		ON CONFLICT (name, version, workspace) DO UPDATE SET archived_at = NULL`,
		ref.Name, ref.Version, t.seal("template "+ref.String(), v1.Locate(doc.Node)), author, t.now())
}

// SetWithdrawn withdraws a version or restores it.
func (t *Tx) SetWithdrawn(ref v1.TemplateRef, withdrawn bool) error {
	var since *int64
	if withdrawn {
		since = new(t.now())
	}
	return t.exec(`UPDATE templates SET withdrawn_at = ? WHERE workspace = @workspace AND name = ? AND version = ?`, since, ref.Name, ref.Version)
}

// ArchiveTemplate takes a version out of use.
func (t *Tx) ArchiveTemplate(ref v1.TemplateRef) error {
	return t.exec(`UPDATE templates SET archived_at = ?, withdrawn_at = NULL WHERE workspace = @workspace AND name = ? AND version = ?`, t.now(), ref.Name, ref.Version)
}
