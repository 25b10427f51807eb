package render

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// readSources completes the Git sources among the documents, and notes what is wrong with them. Offline, no password is stored.
func (f *Fleet) readSources(set *document.Set) {
	stored := map[string]v1.GitSourceSpec{}
	for _, doc := range document.Only[*v1.GitSourceDocument](f.Stored.Documents) {
		stored[doc.Metadata.Name] = doc.Spec
	}
	for _, doc := range set.Sources {
		f.problems.Merge(doc.Problems)
		if f.env.Generate != nil {
			f.problems.Merge(document.KeepSourcePasswords(&doc.Spec, stored[doc.Metadata.Name]).In("source " + doc.Metadata.Name))
		}
	}
}
