package sources

import (
	"cmp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/giturl"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// WebURL returns the web page of a source's repository.
func WebURL(spec v1.GitSourceSpec) string {
	return cmp.Or(strings.TrimSuffix(cmp.Or(spec.Forge, &v1.ForgeSpec{}).URL, "/"), giturl.WebPage(spec.URL))
}

// CommitURL returns the web page of a commit.
func CommitURL(spec v1.GitSourceSpec, sha string) string {
	return forge.CommitURL(linkStyle(spec), WebURL(spec), sha)
}

// linkStyle is GitHub's for a source that names no forge. Gitea and GitLab redirect those links to their own.
func linkStyle(spec v1.GitSourceSpec) v1.ForgeType {
	return cmp.Or(spec.Forge, &v1.ForgeSpec{Type: v1.ForgeGitHub}).Type
}

// noteFiles links what Git sources manage to its files.
func noteFiles(tx *db.Tx, found map[v1.DocumentRef]v1.ManagedDocument) error {
	all, err := librarydb.Sources(tx)
	if err != nil {
		return err
	}
	for _, source := range all {
		files, err := sourcedb.FilesOf(tx, source.Metadata.Name)
		if err != nil {
			return err
		}
		for ref, m := range found {
			if m.Source != source.Metadata.Name || files[ref.String()] == "" {
				continue
			}
			m.File = files[ref.String()]
			m.FileURL = forge.FileURL(linkStyle(source.Spec), WebURL(source.Spec), document.SourceRef(source.Spec), m.File)
			found[ref] = m
		}
	}
	return nil
}
