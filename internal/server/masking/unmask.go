package masking

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// Unmask puts the stored text in place of each masked one in some documents, and refuses those that stand for none.
// It looks only in the stored document of the same name. Forms do the same for the values of clusters and records.
// The installation's defaults, which may be nil, are what the default profile is shown filled in with.
func Unmask(ctx context.Context, database *db.DB, defaults *v1.ProfileDocument, documents ...*v1.Node) error {
	documents = slices.DeleteFunc(slices.Clone(documents), func(doc *v1.Node) bool { return len(maskedIn(doc))+len(maskedSecrets(doc)) == 0 })
	if len(documents) == 0 {
		return nil
	}
	var problems v1.Problems
	err := database.Read(ctx, auth.Read, func(tx *db.Tx) error {
		for _, doc := range documents {
			name := problem.Printable(doc.TextOf("kind") + " " + doc.TextOf("metadata", "name"))
			stored, err := storedSpecs(tx, doc, defaults)
			if err != nil {
				return fmt.Errorf("read the stored %s: %w", name, err)
			}
			specs := make([]*v1.Node, len(stored))
			for i, spec := range stored {
				specs[i] = tree.From(spec, v1.Position{})
			}
			problems.Merge(ViewOf(tx).unmaskDocument(doc, specs).In(name))
			problems.Merge(ViewOf(tx).unmaskSecrets(doc, specs).In(name))
		}
		return nil
	})
	if err == nil && problems != nil {
		return problems.Sorted()
	}
	return err
}

func (v View) unmaskDocument(doc *v1.Node, stored []*v1.Node) (problems v1.Problems) {
	for pointer, node := range maskedIn(doc) {
		text, found := v.textBehind(node.Text, pointer, stored)
		switch {
		case strings.Contains(node.Text, hiddenPrefix) && !mayBeHidden(pointer, node) && !profile.IsFileContent(pointer): // An error about it would quote the text.
			problems.Add(node.At, node.Key, "spec%s cannot take a hidden text; only a body, a patch, a chart's archive or a file's content can", pointer)
		case found:
			node.Text = text
		case node.Text == form.HiddenDefault:
			problems.Add(node.At, node.Key, "spec%s is hidden; give the password, or get the document again with the role author", pointer)
		case strings.Contains(node.Text, hiddenPrefix):
			problems.Add(node.At, node.Key, "spec%s is hidden, and there is no such stored text to keep; get the document again with the role author or reveal", pointer)
		default:
			problems.Add(node.At, node.Key, "spec%s: there is no stored password to keep for this URL; give it with its password", pointer)
		}
	}
	return problems
}

// maskedIn returns the masked texts of a document, by their pointers in its spec.
func maskedIn(doc *v1.Node) map[string]*v1.Node {
	kind, spec := doc.TextOf("kind"), doc.Get("spec").Without("records")
	if kind == "Cluster" {
		spec = spec.Without("values", "title")
	}
	if spec == nil || kind == "TemplateTest" {
		return nil
	}
	masked := map[string]*v1.Node{}
	for pointer, node := range spec.Walk() {
		text := node.Text
		if kind == "ClusterProfile" && profile.IsAddress(pointer) {
			text = redact.WithScheme(text)
		}
		if node.TextOf("format") == "password" && node.TextOf("default") == form.HiddenDefault {
			masked[pointer+"/default"] = node.Get("default")
		}
		if strings.Contains(text, hiddenPrefix) || !mayBeHidden(pointer, node) && v1.IsRedacted(text) {
			masked[pointer] = node
		}
	}
	return masked
}

// mayBeHidden reports whether a text is of those that are hidden whole.
func mayBeHidden(pointer string, node *v1.Node) bool {
	return node.Key == "body" || node.Key == "patch" || node.Key == "archive" || folderFile.MatchString(pointer)
}

// folderFile matches the pointer to a file of a module, or of a group's folder or kustomization.
var folderFile = regexp.MustCompile(`/module/files/|^/groups/\d+/(files|kustomize/(files|binaryFiles))/`)

// textBehind finds the stored text that a masked one stands for: that in the same place, or else the only one.
func (v View) textBehind(masked, pointer string, stored []*v1.Node) (text string, found bool) {
	stands := func(text string) bool { return v1.RedactURLs(text) == masked || redact.Address(text) == masked }
	if strings.Contains(masked, hiddenPrefix) {
		stands = func(text string) bool { return v.placeholder(text) == strings.TrimSpace(masked) }
	}
	var elsewhere []string
	for _, spec := range stored {
		for place, node := range spec.Walk() {
			switch {
			case node.Kind != v1.StringNode || node.Text != masked && !stands(node.Text):
			case place == pointer:
				return node.Text, true
			case !slices.Contains(elsewhere, node.Text):
				elsewhere = append(elsewhere, node.Text)
			}
		}
	}
	if len(elsewhere) != 1 {
		return "", false
	}
	return elsewhere[0], true
}

// storedSpecs returns the specs that a document may have been read from, the likeliest first.
func storedSpecs(tx *db.Tx, doc *v1.Node, defaults *v1.ProfileDocument) ([]any, error) {
	name := doc.TextOf("metadata", "name")
	switch doc.TextOf("kind") {
	case "Cluster":
		stored, err := db.Optional(clusterdb.Get(tx, name))
		if stored == nil {
			return nil, err
		}
		addons, err := clusterdb.Addons(tx, &stored.Row)
		spec := v1.ClusterSpec{Groups: stored.Spec.Groups, Patches: stored.Spec.Patches, Addons: map[string]v1.AddonSettings{}}
		for _, unit := range addons {
			spec.Addons[unit.Addon] = unit.Spec.Addon.Settings
		}
		return []any{spec}, err
	case "Addon":
		stored, err := librarydb.Addon(tx, name)
		if stored == nil {
			return nil, err
		}
		return []any{stored.Spec}, nil
	case "Template":
		number, _ := strconv.Atoi(doc.TextOf("spec", "version")) // Decoding reports a bad one.
		return versionsUpTo(tx, name, number)
	case "Catalog":
		stored, err := librarydb.GetCatalog(tx, name)
		if stored == nil {
			return nil, err
		}
		return []any{v1.CatalogSpec{Fields: stored.Fields}}, nil
	case "ClusterProfile":
		var specs []any
		stored, err := librarydb.Document(tx, v1.DocumentRef{Kind: v1.KindProfile, Name: name})
		if stored != nil {
			specs = append(specs, stored.Content())
		}
		if name == v1.DefaultProfile && defaults != nil {
			specs = append(specs, defaults.Spec)
		}
		return specs, err
	}
	return nil, nil
}

func versionsUpTo(tx *db.Tx, name string, number int) ([]any, error) {
	versions, err := librarydb.ListVersions(tx, name)
	if err != nil {
		return nil, err
	}
	var specs []any
	for _, v := range slices.Backward(versions) {
		if v.Ref.Version > number {
			continue
		}
		doc, err := librarydb.Template(tx, v.Ref)
		if err != nil {
			return nil, err
		}
		specs = append(specs, doc.Spec)
	}
	return specs, nil
}
