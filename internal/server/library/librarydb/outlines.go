package librarydb

import (
	"slices"

	"k8s.io/utils/lru"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// A version's outline is its form, its migrations and its API. Those of all versions matter to every plan: they tell
// what is a password, what is unique, and how values move. The rest of a version may be megabytes.

func outlinePlace(ref v1.TemplateRef) string { return "outline " + ref.String() }

func sealOutline(codec *db.Codec, doc *v1.TemplateDocument) db.Sealed {
	spec := *doc.Node.Get("spec")
	spec.Items = slices.DeleteFunc(slices.Clone(spec.Items), func(item *v1.Node) bool {
		return !slices.Contains([]string{"version", "api", "parameters", "migrations"}, item.Key)
	})
	return codec.Seal(outlinePlace(doc.Ref()), v1.Locate(doc.Node.With("spec", &spec)))
}

// SaveOutline works out the outline of a stored version.
func SaveOutline(tx *db.Tx, ref v1.TemplateRef) error {
	doc, err := Template(tx, ref)
	if err != nil {
		return err
	}
	err = tx.Exec(`UPDATE templates SET sealed_outline = ?`+oneVersion, sealOutline(tx.Codec, doc), ref.Name, ref.Version)
	return db.Wrap(err, "store the outline of template %s", ref)
}

// Outlines keeps the outlines that have been decoded. They are shared, so nobody may change one.
type Outlines struct{ decoded *lru.Cache }

// NewOutlines returns an empty cache.
func NewOutlines() *Outlines {
	const size = 4096
	return &Outlines{lru.New(size)}
}

// Of returns the outlines of some versions, as templates that have nothing else.
func (o *Outlines) Of(tx *db.Tx, versions Versions) (map[v1.TemplateRef]*v1.TemplateDocument, error) {
	outlines := make(map[v1.TemplateRef]*v1.TemplateDocument, len(versions))
	for _, v := range versions {
		key := v.outline.Fingerprint()
		if known, ok := o.decoded.Get(key); ok {
			outlines[v.Ref] = known.(*v1.TemplateDocument)
			continue
		}
		outline, err := openTemplate(tx, outlinePlace(v.Ref), v.outline)
		if err != nil {
			return nil, err
		}
		o.decoded.Add(key, outline)
		outlines[v.Ref] = outline
	}
	return outlines, nil
}

// All returns those of every version that the workspace has ever had: what one has made a password stays a secret.
func (o *Outlines) All(tx *db.Tx) (map[v1.TemplateRef]*v1.TemplateDocument, error) {
	versions, err := ListVersions(tx)
	if err != nil {
		return nil, err
	}
	return o.Of(tx, versions)
}
