package document

import (
	"encoding/json"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// StoredDocuments returns the set's add-ons, policies, profiles and Secrets.
func (s *Set) StoredDocuments() []v1.StoredDocument {
	all := appendStored(nil, s.Addons)
	all = appendStored(all, s.Policies)
	all = appendStored(all, s.Profiles)
	all = appendStored(all, s.Secrets)
	return appendStored(all, s.Sources)
}

func appendStored[D v1.StoredDocument](all []v1.StoredDocument, some []D) []v1.StoredDocument {
	for _, doc := range some {
		all = append(all, doc)
	}
	return all
}

// Only returns the documents of one kind.
func Only[D v1.StoredDocument](all []v1.StoredDocument) (some []D) {
	for _, doc := range all {
		typed, ok := doc.(D)
		if ok {
			some = append(some, typed)
		}
	}
	return some
}

// SameStored reports whether two documents of a kind say the same. Either may be nil.
func SameStored(a, b v1.StoredDocument) bool {
	if a == nil || b == nil {
		return a == b
	}
	return Same(a.Head().Metadata, b.Head().Metadata) && Same(a.Content(), b.Content())
}

// AnyStored holds a stored document of any kind in JSON.
type AnyStored struct{ v1.StoredDocument }

// MarshalJSON writes the document itself.
func (a AnyStored) MarshalJSON() ([]byte, error) { return json.Marshal(a.StoredDocument) }

// UnmarshalJSON reads a document that was checked before it was stored.
func (a *AnyStored) UnmarshalJSON(text []byte) error {
	var header *v1.Header
	if err := json.Unmarshal(text, &header); err != nil || header == nil {
		return err
	}
	info, known := v1.LookupKind(header.Kind)
	if known {
		a.StoredDocument, known = info.New().(v1.StoredDocument)
	}
	if !known {
		return fmt.Errorf("%q is not a kind that is stored whole", header.Kind)
	}
	return json.Unmarshal(text, a.StoredDocument)
}
