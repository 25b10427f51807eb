package render

import (
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// The root of a body's data is described twice here: as a type, which bodies
// are checked against, and as the values of one cluster.

func builtInTypes() map[string]*engine.Type {
	text := &engine.Type{}
	open := func() *engine.Type { return &engine.Type{Fields: map[string]*engine.Type{}, Open: true} }
	return map[string]*engine.Type{
		"Cluster":     {Fields: map[string]*engine.Type{"Name": text, "Labels": open()}, Noun: "field", Owner: ".Cluster"},
		"ClusterName": text,
		"Profile":     open(),

		"dc_domain": text, "dc_caBundle": text, "dc_clusterUUID": text, "dc_sshPublicKey": text, "dc_sshPrivateKey": text,
	}
}

func (v *Version) rootType(catalogs map[string]*inventory.Catalog) *engine.Type {
	root := &engine.Type{Fields: builtInTypes(), Noun: "parameter", Owner: v.Document.Ref().String()}
	for _, p := range v.Schema.Params {
		root.Fields[p.Key] = paramType(p, catalogs)
	}
	for _, g := range v.Document.Spec.Generated {
		t := &engine.Type{Noun: "part", Owner: "the generated " + g.Kind + " " + g.Key}
		parts := partsOf(g.Kind)
		if len(parts) > 1 {
			t.Fields = map[string]*engine.Type{}
			for _, part := range parts {
				t.Fields[part] = &engine.Type{}
			}
		}
		root.Fields[g.Key] = t
	}
	return root
}

func paramType(p *form.Param, catalogs map[string]*inventory.Catalog) *engine.Type {
	t := &engine.Type{}
	catalog := catalogs[p.Catalog]
	switch {
	case p.Broken:
		return nil
	case p.IsObject():
		return &engine.Type{Fields: map[string]*engine.Type{}, Open: true}
	case catalog != nil:
		t = &engine.Type{Fields: map[string]*engine.Type{}, Noun: "field", Owner: "catalog " + p.Catalog}
		for _, field := range catalog.Schema.Params {
			t.Fields[field.Key] = paramType(field, nil)
		}
	case p.Options() != nil:
		var values []*v1.Node
		for _, option := range p.Options() {
			values = append(values, option.Value)
		}
		t = unionType(values, "the choices of "+p.Key)
	}
	if p.IsList() {
		return &engine.Type{Item: t}
	}
	return t
}

// unionType has every key that any of some maps has. For other values it is unknown.
func unionType(values []*v1.Node, owner string) *engine.Type {
	byKey := map[string][]*v1.Node{}
	for _, value := range values {
		if !value.Is(v1.MapNode) {
			return nil
		}
		for _, item := range value.Items {
			byKey[item.Key] = append(byKey[item.Key], item)
		}
	}
	t := &engine.Type{Fields: map[string]*engine.Type{}, Noun: "field", Owner: owner}
	for key, inner := range byKey {
		t.Fields[key] = unionType(inner, owner)
	}
	return t
}

// formData returns the cluster's name, labels and answers as a body sees them.
func (c *Cluster) formData() map[string]any {
	labels := make(map[string]any, len(c.Spec.Labels))
	for key, value := range c.Spec.Labels {
		labels[key] = value
	}
	data := map[string]any{
		"Cluster":     map[string]any{"Name": c.Spec.Cluster(), "Labels": labels},
		"ClusterName": c.Spec.Cluster(),
		"Profile":     c.profileData(),
	}
	answers := c.Spec.Vault.ResolveAll(c.Spec.Answers)
	for _, p := range c.Version.Schema.Params {
		answer, ok := answers.Active(p.Key)
		if ok {
			data[p.Key] = p.Data(answer, func(name string) any {
				catalog := c.fleet.Catalogs[p.Catalog]
				chosen := record(catalog, name, c.Prior.pins())
				chosen.Answers = c.Spec.Vault.ResolveAll(chosen.Answers)
				return catalog.Data(chosen)
			})
		}
	}
	return data
}

// data returns the whole root, made afresh because a body may change it.
func (c *Cluster) data() map[string]any {
	data := c.formData()
	for name, text := range c.variables() {
		key, part, nested := strings.Cut(name, ".")
		var value any = text
		if c.Version.isSecret(name) {
			value = form.Secret(text)
		}
		if !nested {
			data[key] = value
			continue
		}
		parts, ok := data[key].(map[string]any)
		if !ok {
			parts = map[string]any{}
			data[key] = parts
		}
		parts[part] = value
	}
	return data
}
