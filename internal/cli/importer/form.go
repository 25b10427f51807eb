package importer

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maxItems is the limit of a parameter that is a list.
const maxItems = 100

// form collects the parameters of one template while its bodies are written.
type form struct {
	fleet      *Fleet
	parameters []*parameter
	keys       names
	// uses counts the places that read a parameter.
	uses int
}

// parameter is a field of a form, with the answer of each cluster that has one.
type parameter struct {
	key string
	place
	// settings are its properties, apart from the key and the title.
	settings *v1.Node
	answers  map[string]*v1.Node
	// secrets has the answers instead, if it is a password.
	secrets map[string]int
}

// add returns the key of a new parameter, or that of an earlier one with the same name and answers.
func (f *form) add(prefix string, p *parameter) string {
	f.uses++
	last := func(p *parameter) []string { return p.keys[max(0, len(p.keys)-1):] }
	for _, earlier := range f.parameters {
		sameAnswers := maps.EqualFunc(earlier.answers, p.answers, Equal) && maps.Equal(earlier.secrets, p.secrets)
		if sameAnswers && Equal(earlier.settings, p.settings) && (p.secrets != nil || slices.Equal(last(earlier), last(p))) {
			return earlier.key
		}
	}
	p.key = f.keys.take("", camelCase(prefix, p.keys, 2), camelCase(prefix, p.keys, 3))
	f.parameters = append(f.parameters, p)
	return p.key
}

// camelCase joins a prefix and the last of some keys.
func camelCase(prefix string, keys []string, count int) string {
	text := prefix + " " + words(placeholder.ReplaceAllString(strings.Join(keys[max(0, len(keys)-count):], " "), ""))
	parts := slices.Compact(strings.Fields(text))
	if len(parts) == 0 || parts[0][0] < 'a' {
		parts = slices.Insert(parts, 0, "value")
	}
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.ToUpper(parts[i][:1]) + parts[i][1:]
	}
	return strings.Join(parts, "")
}

// answer adds a parameter that holds the values themselves.
func (f *form) answer(at place, variants []variant) string {
	p := &parameter{place: at, answers: map[string]*v1.Node{}, settings: Map("type", "string")}
	switch variants[0].node.Kind {
	case v1.BoolNode:
		p.settings = Map("type", "boolean")
	case v1.NumberNode:
		p.settings = Map("type", "number")
	case v1.ListNode:
		p.settings = Map("type", "string", "minItems", 0, "maxItems", maxItems)
	}
	for _, v := range variants {
		p.answers[v.cluster] = v.node
	}
	return f.add("", p)
}

// toggle adds a parameter that is true for some clusters.
func (f *form) toggle(at place, present []variant) string {
	p := &parameter{place: at, answers: map[string]*v1.Node{}}
	p.settings = Map("type", "boolean", "default", &v1.Node{Kind: v1.BoolNode, Text: "false"})
	for _, v := range present {
		p.answers[v.cluster] = &v1.Node{Kind: v1.BoolNode, Text: "true"}
	}
	return f.add("with", p)
}

// choice adds a parameter that tells which group a cluster is in, by the name of the first.
func (f *form) choice(at place, groups [][]variant) string {
	p := &parameter{place: at, answers: map[string]*v1.Node{}}
	var choices []string
	for _, group := range groups {
		choices = append(choices, group[0].cluster)
		for _, v := range group {
			p.answers[v.cluster] = tree.Text(group[0].cluster)
		}
	}
	p.settings = Map("enum", choices)
	return f.add("", p)
}

// password adds a parameter for secret number i of each text.
func (f *form) password(at place, variants []variant, i int) string {
	p := &parameter{place: at, secrets: map[string]int{}, settings: Map("type", "string", "format", "password")}
	for _, v := range variants {
		_, secrets := f.fleet.split(v.node.Text)
		p.secrets[v.cluster] = secrets[i]
	}
	name := f.fleet.secrets[p.secrets[variants[0].cluster]].Name
	if name == "" {
		return f.add("", p)
	}
	p.place = place{title: name, keys: []string{name}}
	for _, earlier := range f.parameters {
		if earlier.title == name && earlier.secrets != nil && agree(earlier.secrets, p.secrets) {
			maps.Copy(earlier.secrets, p.secrets)
			f.uses++
			return earlier.key
		}
	}
	return f.add("", p)
}

// agree reports whether no cluster has another secret in one map than in the other.
func agree(a, b map[string]int) bool {
	for cluster, secret := range a {
		if other, has := b[cluster]; has && other != secret {
			return false
		}
	}
	return true
}

// declarations returns the parameters as a template lists them, given how many clusters it has.
func (f *form) declarations(clusters int) (fields []*v1.Node) {
	for _, p := range f.parameters {
		optional := len(p.answers)+len(p.secrets) < clusters && p.settings.Get("default") == nil
		field := Merge(Map("key", p.key, "title", f.fleet.unhide(p.title)), p.settings)
		fields = append(fields, Merge(field, Map("optional", optional)))
	}
	return fields
}

// readsAsCode reports whether a password was text that a chart may read as YAML or as a template.
func (f *form) readsAsCode() bool {
	for _, p := range f.parameters {
		for _, i := range p.secrets {
			value := f.fleet.secrets[i].identity
			isFile := strings.Contains(strings.TrimSpace(value), "\n") && !strings.HasPrefix(value, "-----BEGIN")
			if isFile || strings.Contains(value, "{{") {
				return true
			}
		}
	}
	return false
}
