package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// unmask puts the stored text in place of each masked one in some documents, and refuses those that stand for none.
// It looks only in the stored document of the same name. Forms do the same for the values of clusters and records.
func (f *Fleet) unmask(ctx context.Context, documents ...*v1.Node) error {
	documents = slices.DeleteFunc(slices.Clone(documents), func(doc *v1.Node) bool { return len(maskedIn(doc)) == 0 })
	if len(documents) == 0 {
		return nil
	}
	var problems v1.Problems
	err := f.read(ctx, auth.Read, func(tx *store.Tx) error {
		for _, doc := range documents {
			name := problem.Printable(doc.TextOf("kind") + " " + doc.TextOf("metadata", "name"))
			stored, err := f.storedSpecs(tx, doc)
			if err != nil {
				return fmt.Errorf("read the stored %s: %w", name, err)
			}
			problems.Merge(f.unmaskDocument(doc, stored).In(name))
		}
		return nil
	})
	if err == nil && problems != nil {
		return problems.Sorted()
	}
	return err
}

func (f *Fleet) unmaskDocument(doc *v1.Node, stored []*v1.Node) (problems v1.Problems) {
	for pointer, node := range maskedIn(doc) {
		text, found := f.textBehind(node.Text, pointer, stored)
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
	return node.Key == "body" || node.Key == "patch" || node.Key == "archive" || strings.Contains(pointer, "/module/files/")
}

// textBehind finds the stored text that a masked one stands for: that in the same place, or else the only one.
func (f *Fleet) textBehind(masked, pointer string, stored []*v1.Node) (text string, found bool) {
	stands := func(text string) bool { return v1.RedactURLs(text) == masked || redact.Address(text) == masked }
	if strings.Contains(masked, hiddenPrefix) {
		stands = func(text string) bool { return f.placeholder(text) == strings.TrimSpace(masked) }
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
func (f *Fleet) storedSpecs(tx *store.Tx, doc *v1.Node) (specs []*v1.Node, err error) {
	add := func(spec any) { specs = append(specs, tree.From(spec, v1.Position{})) }
	name := doc.TextOf("metadata", "name")
	switch doc.TextOf("kind") {
	case "Cluster":
		stored, err := tx.Cluster(name)
		if errors.Is(err, store.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		add(v1.ClusterSpec{Groups: stored.Spec.Groups, Patches: stored.Spec.Patches})
	case "Template":
		versions, err := tx.Templates()
		if err != nil {
			return nil, err
		}
		number, _ := strconv.Atoi(doc.TextOf("spec", "version")) // Decoding reports a bad one.
		for _, t := range slices.Backward(versions) {
			if t.Metadata.Name == name && t.Spec.Version <= number {
				add(t.Spec)
			}
		}
	case "Catalog":
		stored, err := catalogNamed(tx, name)
		if stored == nil {
			return nil, err
		}
		add(v1.CatalogSpec{Fields: stored.Fields})
	case "ClusterProfile":
		documents, err := tx.Documents()
		if err != nil {
			return nil, err
		}
		if stored := plan.FindDocument((v1.DocumentRef{Kind: v1.KindProfile, Name: name}), documents); stored != nil {
			add(stored.Content())
		}
		if defaults := f.Config.Profiles.Defaults; name == v1.DefaultProfile && defaults != nil { // It is shown filled in.
			add(defaults.Spec)
		}
	}
	return specs, nil
}
