package flux

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

// variables are those of a Kustomization's postBuild. One from a Secret holds a placeholder.
type variables struct {
	*cluster
	of     *object
	values map[string]string
	// absent is a Secret or a ConfigMap that must be in the cluster, and is not in the repository. absentAt names it.
	absent   *id
	absentAt v1.Position
	// overridable has, for each value, such a source that comes after the value's own.
	overridable map[string]id
}

func (c *cluster) variables(k *object) *variables {
	v := &variables{cluster: c, of: k, values: map[string]string{}, overridable: map[string]id{}}
	for _, ref := range k.Items("spec", "postBuild", "substituteFrom") {
		wanted := referenceIn(ref, k.id)
		optional := ref.Bool("optional")
		found := c.objects[wanted]
		switch {
		case found != nil:
			for _, entry := range entriesOf(found) {
				v.values[entry.Key] = strings.ReplaceAll(c.textOf(found, entry, entry.Key), "\n", "")
				delete(v.overridable, entry.Key)
			}
		case optional:
			c.listOptional(k, ref, wanted)
		default:
			v.absent = &wanted
			v.absentAt = ref.At()
			for name := range v.values {
				v.overridable[name] = wanted
			}
			c.List(c.name, importer.Note{Position: ref.At(), Effect: importer.Dropped, Subject: k.id.String(), Field: ref.Path,
				Message: wanted.String() + " is not in the repository, so its variables are not known"})
		}
	}
	for _, variable := range k.Take("spec", "postBuild", "substitute").Children() {
		v.values[variable.Key] = strings.ReplaceAll(variable.Text, "\n", "")
		delete(v.overridable, variable.Key)
		if importer.LooksSecret(variable) {
			origin := importer.Origin{Position: variable.At, Name: variable.Key, Description: "the variable " + variable.Key + " of " + k.id.String()}
			v.values[variable.Key] = c.Hide(origin, variable.Text)
		}
	}
	return v
}

func (c *cluster) listOptional(o *object, ref importer.Fields, wanted id) {
	c.List(c.name, importer.Note{Position: ref.At(), Effect: importer.Dropped, Subject: o.id.String(), Field: ref.Path,
		Message: "the optional " + wanted.String() + " is not in the repository; if the cluster has it, add its values"})
}

// entriesOf returns the data of a ConfigMap or a Secret, decoded.
func entriesOf(o *object) (entries []*v1.Node) {
	for _, entry := range o.Node.Get("data").Children() {
		decoded, err := base64.StdEncoding.DecodeString(entry.Text)
		if o.kind == "Secret" && err == nil {
			entry = &v1.Node{Kind: v1.StringNode, Key: entry.Key, Text: string(decoded), At: entry.At}
		}
		entries = append(entries, entry)
	}
	return append(entries, o.Node.Get("stringData").Children()...)
}

// textOf returns the text of an entry, or a placeholder if that is a secret. variable is the name that it goes by, or "".
func (c *cluster) textOf(o *object, entry *v1.Node, variable string) string {
	origin := importer.Origin{Position: entry.At, Description: "data." + entry.Key + " of " + o.id.String()}
	if o.kind == "Secret" {
		origin = importer.SecretOrigin(entry.At, o.namespace, o.name, entry.Key, true)
	} else if !importer.LooksSecret(entry) {
		return entry.Text
	}
	origin.Name = variable
	return c.Hide(origin, entry.Text)
}

// substitute replaces the variables in an object as Flux does: in its YAML text, which is then read again.
func (v *variables) substitute(node *v1.Node) (*v1.Node, error) {
	const key = annotationPrefix + "substitute"
	disabled := node.TextOf("metadata", "labels", key) == "disabled" || node.TextOf("metadata", "annotations", key) == "disabled"
	encoded := node.AppendJSON(nil)
	if disabled || len(v.values) == 0 && v.absent == nil || !strings.Contains(string(encoded), "$") {
		return node, nil
	}
	failure := fmt.Errorf("%s: the variables in %s cannot be substituted; flux envsubst tells why", node.At, importer.Subject(node))
	text, err := yaml.JSONToYAML(encoded)
	if err != nil {
		return nil, failure
	}
	substituted, err := envsubst.Eval(string(text), func(name string) (string, bool) { return v.lookUp(name, node), true })
	if err != nil {
		return nil, failure // The library's errors quote the text.
	}
	documents, err := repository.Parse(node.At.File, []byte(substituted))
	if err != nil || len(documents) != 1 {
		return nil, failure
	}
	placeLike(documents[0], node, node.At)
	v.keepTypes(documents[0], substituted)
	return documents[0], nil
}

func (v *variables) lookUp(name string, in *v1.Node) string {
	value, known := v.values[name]
	later, isOverridable := v.overridable[name]
	switch {
	case isOverridable:
		at, _ := usage(in, regexp.QuoteMeta("${"+name))
		v.of.doubts = append(v.of.doubts, doubt{at: at,
			message: later.String() + " is not in the repository, and may override ${" + name + "}; if it does, write its value"})
	case known:
	case v.absent == nil:
		at, isBare := usage(in, `\$\{`+regexp.QuoteMeta(name)+`\}`)
		if isBare {
			v.List(v.name, importer.Note{Position: at, Effect: importer.Dropped, Subject: importer.Subject(in),
				Message: "${" + name + "} has no value, and is empty as in Flux"})
		}
	case v.absent.kind == "Secret":
		origin := importer.SecretOrigin(v.absentAt, v.absent.namespace, v.absent.name, name, true)
		origin.Name = name
		value = v.HideUnknown(origin, v.name)
	default:
		value = "${" + name + "}"
		at, _ := usage(in, regexp.QuoteMeta("${"+name))
		v.of.doubts = append(v.of.doubts, doubt{at: at,
			message: value + " is from " + v.absent.String() + ", which is not in the repository; write its value"})
	}
	if importer.HasPlaceholder(value) {
		at, isComputed := usage(in, `\$\{(?:#`+regexp.QuoteMeta(name)+`\}|`+regexp.QuoteMeta(name)+`(?:[#%/^,]|:[^=-]))`)
		if isComputed {
			v.of.doubts = append(v.of.doubts, doubt{at: at,
				message: "this computes with " + name + ", which is a secret; write that with the template's functions"})
		}
	}
	return value
}

// usage returns the position of the first text in an object that matches a pattern.
func usage(object *v1.Node, pattern string) (at v1.Position, found bool) {
	expression := regexp.MustCompile(pattern)
	for _, node := range object.Walk() {
		if expression.MatchString(node.Text) {
			return node.At, true
		}
	}
	return object.At, false
}

// placeLike gives a tree the positions and the order of keys of the one that it was made from.
func placeLike(node, model *v1.Node, parent v1.Position) {
	if model == nil {
		node.Place(parent)
		return
	}
	node.At = model.At
	importer.OrderLike(node, model)
	for i, item := range node.Items {
		counterpart := model.Get(item.Key)
		if model.Kind == v1.ListNode && i < len(model.Items) {
			counterpart = model.Items[i]
		}
		placeLike(item, counterpart, node.At)
	}
}
