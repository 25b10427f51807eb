package flux

import (
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

// A password is text, while Flux reads "false" or "5432" from a Secret as a boolean or a number.

// keepTypes marks the secrets in an object that Flux does not read as text. substituted is what the object was read from.
func (v *variables) keepTypes(object *v1.Node, substituted string) {
	holdsOnlyText := slices.Contains([]string{"Secret", "ConfigMap"}, object.TextOf("kind"))
	if holdsOnlyText || !importer.HasPlaceholder(substituted) {
		return
	}
	// A secret is outside quotes where a digit in its place is read as a number.
	probes, _ := repository.Parse("", []byte(importer.ReplacePlaceholders(substituted, "0"))) // It fails only for secrets in keys.
	isBare := map[string]bool{}
	for _, probe := range probes {
		for pointer, node := range probe.Walk() {
			isBare[pointer] = node.Kind == v1.NumberNode
		}
	}
	for pointer, node := range object.Walk() {
		if !importer.IsPlaceholder(node.Text) {
			continue
		}
		node.Text = importer.AsText(node.Text)
		value, known := v.Reveal(node.Text)
		switch {
		case !isBare[pointer]:
		case !known:
			v.listUnknownType(node.At, importer.Subject(object))
		case isTyped(value):
			node.Text = importer.AsYAML(node.Text)
		}
	}
}

// isTyped reports whether a variable's value is YAML for something other than text or null.
func isTyped(value string) bool {
	documents, err := repository.Parse("", []byte("value: "+strings.ReplaceAll(value, "\n", "")))
	if err != nil || len(documents) != 1 {
		return false
	}
	read := documents[0].Get("value")
	return !read.Absent() && read.Kind != v1.StringNode
}

// typedForTarget returns the placeholder of a secret that goes to a targetPath, which Flux reads as Helm's --set does.
func (c *cluster) typedForTarget(release *object, entry *v1.Node) string {
	value, known := c.Reveal(entry.Text)
	if !known {
		c.listUnknownType(entry.At, release.id.String())
		return entry.Text
	}
	values, _ := strvals.Parse("value=" + value) // What it refuses stays text.
	switch values["value"].(type) {
	case bool, int64:
		return importer.AsYAML(entry.Text)
	}
	return entry.Text
}

func (c *cluster) listUnknownType(at v1.Position, subject string) {
	c.List(c.name, importer.Note{Position: at, Effect: importer.Dropped, Subject: subject,
		Message: "this secret is not known, and is written as text; if it is a number or a boolean, add | fromYaml | toJson in the template"})
}
