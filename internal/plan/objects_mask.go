package plan

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maskBoth hides a value on both sides if it is a secret on either, and marks the secrets that change.
func maskBoth(before, after *placedObject) (roots [2]*v1.Node) {
	var nodes [2]map[string]*v1.Node
	for side, object := range []*placedObject{before, after} {
		if object == nil {
			continue
		}
		roots[side] = revision.Masked(object.Object)
		nodes[side] = map[string]*v1.Node{}
		for pointer, node := range roots[side].Walk() {
			nodes[side][pointer] = node
		}
	}
	if before == nil || after == nil {
		return roots
	}
	hide := func(node *v1.Node, text string) { *node = *tree.Text(text).Named(node.Key) }
	for side, object := range []*placedObject{after, before} { // The same text may be marked on one side only.
		secrets := object.secretTexts()
		for _, node := range nodes[side] {
			if node.Kind == v1.StringNode && secrets[node.Text] {
				hide(node, "(hidden)")
			}
		}
	}
	for _, field := range diffFields(before.JSON, after.JSON, before.Hidden(), after.Hidden()) {
		old, now := nodes[0][field.from], nodes[1][field.Path]
		if field.Hidden && field.existed && field.exists && old != nil && now != nil {
			hide(old, "(hidden)")
			hide(now, "(hidden, changed)")
		}
	}
	return roots
}

func (p *placedObject) secretTexts() map[string]bool {
	texts := map[string]bool{}
	for pointer, node := range tree.From(p.JSON, v1.Position{}).Walk() {
		if node.Text != "" && p.hasSecretAt(pointer) {
			texts[node.Text] = true
		}
	}
	return texts
}

// hider returns what takes the secrets that no revision has marked out of a text.
func (q ObjectQuery) hider(revisions ...*revision.Revision) func(string) string {
	var held map[string]bool
	if q.Restricted {
		held = heldBySecrets(revisions)
	}
	return func(text string) string {
		flag, value, _ := strings.Cut(text, "=")
		if held[value] {
			return flag + "=(hidden)"
		}
		if held[text] {
			return "(hidden)"
		}
		if q.Redact != nil {
			text = q.Redact(text)
		}
		return v1.RedactURLs(text)
	}
}

// heldBySecrets returns the values of all Secrets, less the short ones, which are mostly names and ports.
func heldBySecrets(revisions []*revision.Revision) map[string]bool {
	const shortest = 6
	held := map[string]bool{}
	add := func(text string) { held[text] = len(text) >= shortest }
	for _, r := range revisions {
		for _, object := range revision.Objects(slices.Concat(r.Groups, r.Standby)) {
			if !object.Is("", "Secret") {
				continue
			}
			for _, value := range gjson.GetBytes(object.JSON, "stringData").ForEach {
				add(value.Str)
			}
			for _, value := range gjson.GetBytes(object.JSON, "data").ForEach {
				decoded, _ := base64.StdEncoding.DecodeString(value.Str) // It has been validated.
				add(value.Str)
				add(string(decoded))
			}
		}
	}
	return held
}
