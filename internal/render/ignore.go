package render

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/patch"
)

// ignoreRule is one path of a template's ignoreFields.
type ignoreRule struct {
	patch.Target
	path string
	at   v1.Position
}

// identityFields say which object a manifest is, so they cannot be left to others.
var identityFields = []string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}

func (v *Version) compileIgnoreRules() {
	for _, written := range v.Document.Spec.IgnoreFields {
		target, err := patch.NewTarget(written.Target)
		if err != nil {
			v.Problems.Add(written.At("target"), "ignoreFields", "ignoreFields: %v", err)
			continue
		}
		for _, path := range written.Paths {
			switch {
			case !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/"):
				v.Problems.Add(
					written.At("paths"),
					"ignoreFields",
					"ignoreFields: %s is not a JSON pointer to a field, such as /spec/replicas",
					problem.Quote(path),
				)
			case slices.ContainsFunc(identityFields, func(field string) bool { return tree.WithinPattern(field, path) }):
				v.Problems.Add(
					written.At("paths"),
					"ignoreFields",
					"ignoreFields: %s covers the object's kind or name, which cannot be ignored",
					problem.Quote(path),
				)
			}
			v.ignoreRules = append(v.ignoreRules, ignoreRule{Target: target, path: path, at: written.At()})
		}
	}
}

// ignoredIn returns the paths that the template's rules name in an object.
func (b *builder) ignoredIn(doc engine.Document, root *v1.Node) (paths []string) {
	for i, rule := range b.ignoreRules {
		if !b.selects(rule.Target, doc, root) {
			continue
		}
		spellings := []string{rule.path}
		if root.TextOf("apiVersion") == "v1" && root.TextOf("kind") == "Secret" {
			spellings = append(spellings, secretAliases(rule.path)...)
		}
		b.ignoreRuleUsed[i] = b.ignoreRuleUsed[i] || hasField(root, spellings)
		paths = append(paths, spellings...)
	}
	return paths
}

func hasField(root *v1.Node, patterns []string) bool {
	for pointer := range root.Walk() {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return tree.WithinPattern(pointer, pattern) }) {
			return true
		}
	}
	return false
}

// secretAliases returns a path into a Secret's data as one into its stringData, and the reverse. Both are the same keys.
func secretAliases(path string) []string {
	switch {
	case tree.Within(path, "/data"):
		return []string{"/stringData" + strings.TrimPrefix(path, "/data")}
	case tree.Within(path, "/stringData"):
		return []string{"/data" + strings.TrimPrefix(path, "/stringData")}
	}
	return nil
}

// checkIgnoreRules warns of a rule that is for no field, and refuses one that the cluster's agent would not follow.
func (c renderer) checkIgnoreRules() {
	if c.out.problems.Failed() {
		return
	}
	for i, rule := range c.out.ignoreRules {
		switch {
		case !c.out.ignoreRuleUsed[i]:
			c.out.problems.Warn(rule.at, "ignoreFields", "ignoreFields: no object that the target matches sets %s", problem.Quote(rule.path))
		case c.HasOlderAgent():
			c.out.problems.Add(rule.at, "ignoreFields", "the cluster's agent is too old for ignoreFields; upgrade it first")
		}
	}
}
