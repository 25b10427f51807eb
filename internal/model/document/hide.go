package document

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
)

// A body is a program, so no part of it can be told to stay out of a Secret that it makes: the data may
// stand in a variable, a helper or a chart's values. A text that may make or change a Secret is hidden whole.

var (
	// secretKind matches the kind Secret, and a kind that is computed, escaped, tagged or an alias, at any depth.
	secretKind = regexp.MustCompile(`\bSecret(List)?\b|\bkind["']?\s*:\s*(?:[|>][-+]?\s*)?["']?(?:\w*(?:\{\{|\\)|[*!&]["!\w])`)
	// computedObject matches an action that starts a line and prints data, which may be an object of any kind.
	computedObject = regexp.MustCompile(`(?m)^\{\{.*\b(toYaml|toJson|toRawJson|toPrettyJson|b64dec|tpl)\b`)
	callsHelper    = regexp.MustCompile(`\b(include|template|tpl)\s+["$.(` + "`]")
)

// Hider returns what stands in place of a text that must not be shown.
type Hider func(text string) string

func (h Hider) text(text string) string {
	if text == "" {
		return ""
	}
	return h(text)
}

func mayHoldSecret(text string) bool {
	return secretKind.MatchString(text) || computedObject.MatchString(text) || redact.HasPassword(text)
}

// Template returns a copy of a spec without the texts that may spell out a secret. Helpers also serve
// the groups of clusters, and a driver's sections and module hold its credentials, so those always go.
func (h Hider) Template(spec v1.TemplateSpec) v1.TemplateSpec {
	helpersMakeSecret := false
	if spec.Helpers != nil {
		helpersMakeSecret = mayHoldSecret(spec.Helpers.Body) || separator.MatchString(spec.Helpers.Body)
		spec.Helpers = &v1.Body{Body: h.text(spec.Helpers.Body), File: spec.Helpers.File}
	}
	spec.Groups = h.groups(spec.Groups, helpersMakeSecret)
	spec.Infrastructure.Sections = slices.Clone(spec.Infrastructure.Sections)
	for i := range spec.Infrastructure.Sections {
		section := &spec.Infrastructure.Sections[i]
		section.Body.Body = h.text(section.Body.Body)
		section.Module = h.module(section.Module)
	}
	return spec
}

func (h Hider) module(module *v1.Module) *v1.Module {
	if module == nil || module.Files == nil {
		return module
	}
	hidden := *module
	hidden.Files = h.files(module.Files)
	return &hidden
}

func (h Hider) files(files map[string]string) map[string]string {
	hidden := maps.Clone(files)
	for path, text := range files {
		hidden[path] = h.text(text)
	}
	return hidden
}

// Cluster returns a copy of a spec without the groups' texts and the patches that may spell out a secret.
func (h Hider) Cluster(spec v1.ClusterSpec) v1.ClusterSpec {
	spec.Groups = h.groups(spec.Groups, true)
	spec.Patches = h.Patches(spec.Patches)
	return spec
}

func (h Hider) groups(groups []v1.Group, helpersMakeSecret bool) []v1.Group {
	manifests := Hider(func(body string) string {
		if mayHoldSecret(body) || !hasOnlyOtherKinds(body) || helpersMakeSecret && callsHelper.MatchString(body) {
			return h(body)
		}
		return body
	})
	groups = slices.Clone(groups)
	for i := range groups {
		group := &groups[i]
		if group.Chart != nil {
			group.Body.Body = h.text(group.Body.Body)
		} else {
			group.Body.Body = manifests.text(group.Body.Body)
		}
		group.Files = manifests.files(group.Files)
		if k := group.Kustomize; k != nil { // A generator or a replacement can put any of its files in a Secret.
			group.Kustomize = &v1.Kustomization{Dir: k.Dir, Files: h.files(k.Files), BinaryFiles: h.files(k.BinaryFiles), Links: k.Links}
		}
		if group.Chart != nil {
			group.Chart = new(*group.Chart)
			group.Chart.Archive = h.text(group.Chart.Archive)
		}
	}
	return groups
}

// Patches returns a copy of some patches without the texts that may spell out a secret.
func (h Hider) Patches(patches []v1.Patch) []v1.Patch {
	patches = slices.Clone(patches)
	for i, patch := range patches {
		if PatchMayHoldSecret(patch) {
			patches[i].Patch = h.text(patch.Patch)
		}
	}
	return patches
}

// Node returns a copy of some settings, which may be nil, without the contents of their files. Those are often keys and credentials.
func (h Hider) Node(settings *v1.NodeSettings) *v1.NodeSettings {
	if settings == nil {
		return nil
	}
	hidden := *settings
	hidden.Files = slices.Clone(settings.Files)
	for i, file := range hidden.Files {
		hidden.Files[i].Content = h.text(file.Content)
	}
	return &hidden
}

// PatchMayHoldSecret reports whether the patch may be for a Secret, or holds the password of a URL.
func PatchMayHoldSecret(p v1.Patch) bool {
	if mayHoldSecret(p.Patch) {
		return true
	}
	if p.Target == nil { // It names its own kind.
		return !hasOnlyOtherKinds(p.Patch)
	}
	matches, err := regexp.MatchString("^(?:"+cmp.Or(p.Target.Kind, ".*")+")$", "Secret")
	return matches || err != nil
}
