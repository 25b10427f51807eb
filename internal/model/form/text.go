package form

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

var reference = regexp.MustCompile(`\{\{\s*((?:\.[\pL\pN_/-]+)+)\s*\}\}`)

// Text is a setting that may name values of the form, as in "{{ .site }}" or
// "api.{{ .zone.domain }}". It has no functions: it is read before any body is.
type Text string

// ParseText checks that a text names only what the schema offers and may be shown. Those fields then keep no marked value secret.
func (s *Schema) ParseText(written string) (Text, error) {
	if strings.Contains(reference.ReplaceAllString(written, ""), "{{") {
		return "", errors.New("only references such as {{ .key }} and {{ .key.field }} can stand here")
	}
	for _, key := range Text(written).Keys() {
		p := s.byKey[key]
		switch {
		case key == "Cluster" || key == "ClusterName":
		case p == nil:
			return "", fmt.Errorf("no %s %q%s", s.noun, key, problem.Suggest(key, s.Keys()))
		case p.IsSecret():
			return "", fmt.Errorf("%s is a password, which would be shown here", key)
		default:
			p.isPublic = true
		}
	}
	return Text(written), nil
}

// Paths returns the steps of each reference.
func (t Text) Paths() (paths [][]string) {
	for _, match := range reference.FindAllStringSubmatch(string(t), -1) {
		paths = append(paths, strings.Split(match[1], ".")[1:])
	}
	return paths
}

// Keys returns the first step of each reference.
func (t Text) Keys() (keys []string) {
	for _, path := range t.Paths() {
		keys = append(keys, path[0])
	}
	return keys
}

// Expand fills in the references from the root of a template's data. It
// reports false if one of them is not set, or is not a scalar that may be shown.
func (t Text) Expand(root map[string]any) (string, bool) {
	complete := true
	return reference.ReplaceAllStringFunc(string(t), func(match string) string {
		text, ok := spell(valueAt(root, Text(match).Paths()[0]))
		complete = complete && ok
		return text
	}), complete
}

// ReadsSecret reports whether a reference leads to a secret in the root of a template's data.
func (t Text) ReadsSecret(root map[string]any) bool {
	return slices.ContainsFunc(t.Paths(), func(path []string) bool {
		_, isSecret := valueAt(root, path).(Secret)
		return isSecret
	})
}

func valueAt(value any, path []string) any {
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}
